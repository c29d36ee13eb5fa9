"""Send a result's DICOM objects by C-STORE or STOW-RS."""

import io
import json
import logging
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pydicom import Dataset, uid
from pynetdicom import build_context

from wetread.formats import sr
from wetread.formats.clinical.presentation_state import create_presentation_states
from wetread.formats.clinical.secondary_capture import create_secondary_captures
from wetread.service.delivery.destination import Destination, DicomObjectKind
from wetread.service.delivery.sender import HttpSender, OutgoingDocument, Sender
from wetread.service.dimse.client import DimseClient
from wetread.service.dimse.statuses import check_storage_status
from wetread.service.remote.errors import RejectedError, RemoteError
from wetread.service.remote.multipart import DICOM_JSON_TYPE, encode_multipart


class _ObjectType(NamedTuple):
    sop_class_uid: str
    name: str


_OBJECT_TYPES: dict[DicomObjectKind, _ObjectType] = {
    "sr": _ObjectType(uid.ComprehensiveSRStorage, "SR"),
    "sc": _ObjectType(uid.SecondaryCaptureImageStorage, "Secondary Capture"),
    "pr": _ObjectType(uid.GrayscaleSoftcopyPresentationStateStorage, "presentation state"),
}
_TRANSFER_SYNTAXES: list[str] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]

_logger = logging.getLogger(__name__)


class DimseSender(Sender):
    """Sends by C-STORE, and keeps its association open while more documents are due."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._kinds = destination.objects or tuple(_OBJECT_TYPES)
        self._required_kinds = destination.objects or ("sr",)
        sop_class_uids = [_OBJECT_TYPES[kind].sop_class_uid for kind in self._kinds]
        self._client = DimseClient(
            destination, [build_context(c, _TRANSFER_SYNTAXES) for c in sop_class_uids]
        )
        self._logged_kinds: set[DicomObjectKind] = set()

    def send(self, document: OutgoingDocument) -> None:
        """Store each object whose SOP class the node accepts."""
        for kind in self._required_kinds:
            object_type = _OBJECT_TYPES[kind]
            association = self._client.get_association(object_type.sop_class_uid, f"{object_type.name}s")
        accepted_kinds = [kind for kind in self._kinds if self._check_accepted(kind)]
        for object_name, dataset in _create_objects(document, accepted_kinds):
            try:
                status = association.send_c_store(dataset).get("Status")
            except RuntimeError:  # The association has ended.
                status = None
            if status is None:
                raise self._client.create_disconnection_error()
            check_storage_status(status, self._client.node.ae_title, object_name)

    def disconnect(self) -> None:
        """Release the association."""
        self._client.release()

    def close(self) -> None:
        """Shut down the association's socket."""
        self._client.abort()

    def _check_accepted(self, kind: DicomObjectKind) -> bool:
        sop_class_uid, name = _OBJECT_TYPES[kind]
        is_accepted = self._client.is_accepted(sop_class_uid)
        if not is_accepted and kind not in self._logged_kinds:
            self._logged_kinds.add(kind)
            _logger.warning(
                "Destination %s does not accept %ss, so it gets none", self.destination.name, name
            )
        return is_accepted


class StowSender(HttpSender):
    """Sends by DICOMweb STOW-RS, one request an object, so that a failure names its object."""

    def send(self, document: OutgoingDocument) -> None:
        """Store each configured object."""
        for object_name, dataset in _create_objects(document, self.destination.objects or _OBJECT_TYPES):
            buffer = io.BytesIO()
            dataset.save_as(buffer, enforce_file_format=True)
            content_type, body = encode_multipart([buffer.getvalue()])
            headers = {"Content-Type": content_type, "Accept": DICOM_JSON_TYPE}
            try:
                with self.client.request("POST", "studies", headers, body=body) as response:
                    response_body = response.read()
            except RejectedError as error:
                raise RejectedError(f"{error} to the {object_name}") from None
            for reason in _parse_failure_reasons(response_body):
                check_storage_status(reason, "the server", object_name)


def _parse_failure_reasons(response_body: bytes) -> list[int]:
    try:
        result = Dataset.from_json(json.loads(response_body or "{}"))
        return [int(item.FailureReason) for item in result.get("FailedSOPSequence", ())]
    except (ValueError, TypeError, AttributeError, KeyError):
        raise RemoteError("the server's answer is not a STOW-RS response in DICOM JSON") from None


def _create_objects(
    document: OutgoingDocument, kinds: Collection[DicomObjectKind]
) -> Iterator[tuple[str, Dataset]]:
    """The SR is first, so that a failure to draw cannot hold it back."""
    if "sr" in kinds:
        yield _OBJECT_TYPES["sr"].name, sr.create_sr(document.content)
    if document.reading is None:
        return
    if "sc" in kinds:
        for dataset in create_secondary_captures(document.content, document.reading, document.source_paths):
            yield _OBJECT_TYPES["sc"].name, dataset
    if "pr" in kinds:
        for dataset in create_presentation_states(document.content, document.reading, document.source_paths):
            yield _OBJECT_TYPES["pr"].name, dataset
