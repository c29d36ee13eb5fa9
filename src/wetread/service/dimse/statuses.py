"""The status codes of DICOM storage, which DIMSE and STOW-RS share."""

from pynetdicom.status import code_to_category

from wetread.service.remote.errors import RejectedError, RemoteError

SUCCESS = 0x0000
PROCESSING_FAILURE = 0x0110
DUPLICATE_INSTANCE = 0x0111
RESOURCE_LIMITATION = 0x0213
OUT_OF_RESOURCES = 0xA700
DATASET_MISMATCH = 0xA900
CANNOT_UNDERSTAND = 0xC000

_TRANSIENT_FAILURES = {PROCESSING_FAILURE, RESOURCE_LIMITATION, *range(OUT_OF_RESOURCES, 0xA800)}


def check_storage_status(status: int, peer_name: str, object_name: str) -> None:
    """Raise an exception unless `status` means that the peer has the object.

    Args:
        status: A C-STORE status or a STOW-RS failure reason.
        peer_name: The peer, for the message.
        object_name: The object, for the message.

    Raises:
        RemoteError: The failure is transient.
        RejectedError: The failure is permanent.
    """
    if status == DUPLICATE_INSTANCE or code_to_category(status) in ("Success", "Warning"):
        return
    if status in _TRANSIENT_FAILURES:
        raise RemoteError(f"{peer_name} could not store the {object_name} (status 0x{status:04X})")
    raise RejectedError(f"{peer_name} refused the {object_name} (status 0x{status:04X})")
