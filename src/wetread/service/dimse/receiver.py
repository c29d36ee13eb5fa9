"""The Verification and Storage SCP. A success status means that the object is in the store."""

import io
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, build_context, evt
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]

from wetread.errors import WetreadError
from wetread.formats.clinical.text import to_long_string
from wetread.imaging.dicom.pixel_data import DECODABLE_SYNTAXES
from wetread.service.dimse.connection_pool import shutdown_socket
from wetread.service.dimse.options import DicomOptions
from wetread.service.dimse.server import DimseServer
from wetread.service.dimse.statuses import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, PROCESSING_FAILURE, SUCCESS
from wetread.service.dimse.thread_errors import suppress_association_tracebacks
from wetread.service.errors import BusyError, StorageError
from wetread.service.logs import log_exception, suppress_dicom_logging
from wetread.service.storage.store import Store

_PREFERRED_PDU_BYTES = 2**17
_MAX_COMMAND_BYTES = 2**16
# The result, source and reason of an A-ASSOCIATE-RJ.
_CALLING_TITLE_NOT_RECOGNIZED = (1, 1, 3)
_LOCAL_LIMIT_EXCEEDED = (2, 3, 2)

_logger = logging.getLogger(__name__)


@contextmanager
def run_receiver(
    store: Store, options: DicomOptions, *, deliver: bool = True, archived: bool = False
) -> Iterator[int]:
    """Receive DICOM objects until the block ends.

    Args:
        store: Where the objects go.
        options: Where to listen, and who may call.
        deliver: Whether the results of the received studies are queued for the destinations.
        archived: Whether the received studies stay off the live worklist.

    Yields:
        The port.

    Raises:
        WetreadError: The port cannot be opened.
    """
    entity = AE(options.ae_title)
    entity.add_supported_context(Verification)  # The other contexts are chosen for each association.
    entity.maximum_pdu_size = _PREFERRED_PDU_BYTES
    entity.maximum_associations = 2**16  # DimseServer enforces the real limit.
    entity.acse_timeout = entity.network_timeout = options.idle
    try:
        server = entity.make_server((options.host, options.port), server_class=DimseServer, options=options)
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise WetreadError(f"cannot listen for DICOM on {options.host}:{options.port}: {cause}") from None
    assert isinstance(server, DimseServer)
    server.bind(evt.EVT_REQUESTED, _handle_association_request, [server, options])
    server.bind(evt.EVT_PDU_RECV, _enforce_message_limits, [server, options])
    server.bind(evt.EVT_C_STORE, _handle_c_store, [server, options, store, deliver, archived])
    with suppress_dicom_logging(), suppress_association_tracebacks():
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.stop()


class _DiscardingBuffer(io.BytesIO):
    """Replaces the buffer of an object that has exceeded the size limit."""

    def write(self, data: Any) -> int:
        return len(data)


def _handle_association_request(event: evt.Event, server: DimseServer, options: DicomOptions) -> None:
    """Reject the request, or set its contexts. After an exception here, no storage context is accepted."""
    association = event.assoc
    connection = server.get_connection(association)
    request: Any = association.requestor.primitive
    ae_title = request.calling_ae_title.strip()
    if not any(caller.matches(ae_title, connection.address) for caller in options.allowed_callers):
        _logger.warning("Refused %s@%s: it matches no --allow-caller", ae_title, connection.address)
        rejection = _CALLING_TITLE_NOT_RECOGNIZED
    elif not server.admit_association(connection):
        _logger.warning("Refused %s@%s for now: all associations are busy", ae_title, connection.address)
        rejection = _LOCAL_LIMIT_EXCEEDED
    else:
        proposals = request.presentation_context_definition_list
        association.acceptor.supported_contexts = _select_contexts(proposals)
        return
    association.acse.send_reject(*rejection)
    association.kill()  # This waits until the rejection has been sent.


def _select_contexts(proposals: Sequence[PresentationContext]) -> list[PresentationContext]:
    """Return the contexts to support, and reduce each proposal to the transfer syntax that is accepted.

    That is its first decodable syntax, since a caller lists first what it need not convert. A proposal with
    none is rejected if another one of the same SOP class has one. Otherwise it is accepted, so that the
    study arrives and is flagged.
    """
    offered_syntaxes: dict[str, list[str]] = {}
    for proposal in proposals:
        sop_class_uid, syntaxes = str(proposal.abstract_syntax), proposal.transfer_syntax
        if syntaxes and uid_to_service_class(sop_class_uid) in (
            StorageServiceClass,
            VerificationServiceClass,
        ):
            proposal.transfer_syntax = _prefer_decodable(syntaxes)[:1]
            offered_syntaxes.setdefault(sop_class_uid, []).extend(proposal.transfer_syntax)
    return [build_context(uid, _prefer_decodable(syntaxes)) for uid, syntaxes in offered_syntaxes.items()]


def _prefer_decodable(syntaxes: Sequence[Any]) -> list[Any]:
    return [syntax for syntax in syntaxes if syntax in DECODABLE_SYNTAXES] or list(syntaxes)


def _enforce_message_limits(event: evt.Event, server: DimseServer, options: DicomOptions) -> None:
    """Stop buffering an oversized object. The caller gets a failure status at its end, and can continue."""
    if message := event.assoc.dimse.message:
        if message.data_set and message.data_set.tell() > options.max_bytes:
            message.data_set = _DiscardingBuffer()
        if message.encoded_command_set.tell() > _MAX_COMMAND_BYTES:
            shutdown_socket(server.get_connection(event.assoc).socket)


def _handle_c_store(
    event: evt.Event, server: DimseServer, options: DicomOptions, store: Store, deliver: bool, archived: bool
) -> Dataset | int:
    connection = server.get_connection(event.assoc)
    ae_title = event.assoc.requestor.ae_title
    caller = f"{ae_title}@{connection.address}"
    buffer = event.request.DataSet  # type: ignore[union-attr]
    size = buffer.seek(0, io.SEEK_END) if buffer else 0
    if isinstance(buffer, _DiscardingBuffer) or size > options.max_bytes:
        return _refuse_object(
            CANNOT_UNDERSTAND, f"larger than the limit of {options.max_bytes} bytes", caller
        )
    if not size:
        return _refuse_object(CANNOT_UNDERSTAND, "the data set is empty", caller)
    connection.is_storing = True
    try:
        # The store applies a rejection note and keeps only source images, so returned results cannot loop.
        files = [(f"image from {ae_title}", event.encoded_dataset())]
        store.add_files(files, settle=options.settle, deliver=deliver, archived=archived)
    except (BusyError, StorageError) as error:
        return _refuse_object(OUT_OF_RESOURCES, str(error), caller)
    except Exception as error:
        log_exception("storing an image", error)
        return _refuse_object(PROCESSING_FAILURE, "internal error; see the service's log", caller)
    finally:
        connection.record_activity()
        connection.is_storing = False
    return SUCCESS


def _refuse_object(status: int, cause: str, caller: str) -> Dataset:
    _logger.warning("Refused an image from %s: %s", caller, cause)
    response = Dataset()
    response.Status = status
    response.ErrorComment = to_long_string(cause.encode("ascii", "replace").decode())
    return response
