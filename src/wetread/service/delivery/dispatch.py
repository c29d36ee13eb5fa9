"""Decide what a destination must be sent to bring it up to date with a study, and send that."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from wetread.formats.clinical.content import DocumentContent, build_content, build_withdrawal
from wetread.formats.clinical.source_metadata import SourceMetadata
from wetread.records.base import ModelIdentity
from wetread.service.delivery.sender import OutgoingDocument, Sender
from wetread.service.errors import ConflictError
from wetread.service.remote.errors import RejectedError, RemoteError
from wetread.service.storage.deliveries import NO_DOCUMENT, DeliveryQueue, DeliveryTask
from wetread.service.storage.study import StoredStudy


@dataclass(frozen=True)
class _SentDocument:
    """What is needed to withdraw a document after its images have changed. It is stored as JSON."""

    uid: str
    is_signed: bool
    sources: SourceMetadata
    model: ModelIdentity


_SENT_DOCUMENT_ADAPTER: TypeAdapter[_SentDocument | None] = TypeAdapter(_SentDocument | None)


def dispatch_task(task: DeliveryTask, sender: Sender, queue: DeliveryQueue) -> None:
    """Withdraw the document that was last sent if it has become invalid, then send the current one.

    Args:
        task: The queue's entry.
        sender: The sender of its destination.
        queue: Where the sent document is recorded.

    Raises:
        RemoteError: The destination did not confirm a document, or there is none to send.
        InputError: The study's images cannot share a document.
    """
    document, conflict = None, None
    try:
        document = _build_document(task.study)
    except ConflictError as error:
        conflict = error
    content = document.content if document else None
    previous = _load_previous_document(task, content)
    if previous and _is_invalidated(previous, content):
        # A RIS files the withdrawal where it filed the report. A PACS has made the correction itself, and
        # an object with the old demographics would undo it.
        is_pacs = sender.destination.kind in ("dicom", "dicomweb")
        sources = content.sources if content and is_pacs else previous.sources
        sender.send(OutgoingDocument(build_withdrawal(task.study.id, sources, previous.model, previous.uid)))
        queue.record_document(task, NO_DOCUMENT)
    if document is None:
        if task.study.images:
            raise RejectedError(f"no document was written: {conflict}")
        return
    content = document.content
    if content.reviewer or sender.destination.rule != "signed":
        # This is recorded first, since the destination may store a document and fail to confirm it.
        sent = _SentDocument(content.uid, content.reviewer is not None, content.sources, content.model)
        queue.record_document(task, _SENT_DOCUMENT_ADAPTER.dump_json(sent).decode())
        sender.send(document)


def _build_document(study: StoredStudy) -> OutgoingDocument:
    reading, source_paths, review = study.get_document_inputs()
    content = build_content(reading, source_paths, review)
    if not all(path.exists() for path in source_paths):  # The content may then lack the patient.
        raise RemoteError("no document was written: an image is missing")
    return OutgoingDocument(content, reading, source_paths)


def _load_previous_document(task: DeliveryTask, content: DocumentContent | None) -> _SentDocument | None:
    if task.last_document is not None:
        return _SENT_DOCUMENT_ADAPTER.validate_json(task.last_document)
    # Store version 1 did not record what it sent, but it sent every review.
    review = task.study.retracted_review
    if review and review.document_uid and content:
        return _SentDocument(review.document_uid, True, content.sources, content.model)
    return None


def _is_invalidated(previous: _SentDocument, current: DocumentContent | None) -> bool:
    """A later draft or review of the same patient supersedes a draft. Only an amendment does a review."""
    if current is None:
        return True
    if (previous.sources.patient_id, previous.sources.issuer) != (
        current.sources.patient_id,
        current.sources.issuer,
    ):
        return True
    return previous.is_signed and previous.uid not in (current.uid, *current.predecessor_uids)
