"""Query by C-FIND, and retrieve by C-GET or C-MOVE, in the Study Root information model."""

from collections.abc import Sequence
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import build_context, build_role, evt
from pynetdicom.status import code_to_category

from wetread.imaging.dicom.pixel_data import DECODABLE_SYNTAXES
from wetread.service.dimse.client import DimseClient
from wetread.service.dimse.statuses import CANNOT_UNDERSTAND, SUCCESS
from wetread.service.pacs.options import PacsOptions
from wetread.service.pacs.source import SERIES_KEYWORDS, STUDY_KEYWORDS, PacsSource
from wetread.service.remote.errors import RejectedError, RemoteError

_FIND_MODEL = "1.2.840.10008.5.1.4.1.2.2.1"
_MOVE_MODEL = "1.2.840.10008.5.1.4.1.2.2.2"
_GET_MODEL = "1.2.840.10008.5.1.4.1.2.2.3"
_RADIOGRAPH_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
)
_MOVE_DESTINATION_UNKNOWN = 0xA801
_TRUNCATION_STATUSES = (0xA700, 0xFE00)  # Out of resources, and matching terminated.
_MESSAGE_ID = 1


class DimseSource(PacsSource):
    """A PACS at `AE@HOST:PORT`."""

    def __init__(self, options: PacsOptions, max_bytes: int) -> None:
        super().__init__(options, max_bytes)
        self._received_files: list[bytes] = []
        contexts, roles = [build_context(_FIND_MODEL)], []
        if options.retrieve == "move":
            contexts.append(build_context(_MOVE_MODEL))
        else:
            contexts.append(build_context(_GET_MODEL))
            # One context for each syntax lets the PACS send what it stores. If it converts, it takes the
            # first, which is therefore uncompressed.
            syntaxes = sorted(DECODABLE_SYNTAXES, key=lambda s: (s != uid.ExplicitVRLittleEndian, s))
            for sop_class_uid in _RADIOGRAPH_CLASSES:
                contexts += [build_context(sop_class_uid, syntax) for syntax in syntaxes]
                roles.append(build_role(sop_class_uid, scp_role=True))
        self._client = DimseClient(options, contexts, roles, self._handle_c_store)
        self._ae_title = self._client.node.ae_title

    def query_studies(self, keys: dict[str, str], limit: int | None) -> tuple[list[Dataset], bool]:
        """Query at the STUDY level."""
        return self._find("STUDY", keys, STUDY_KEYWORDS, limit)

    def query_series(self, study_uid: str) -> list[Dataset]:
        """Query at the SERIES level."""
        return self._find("SERIES", {"StudyInstanceUID": study_uid}, SERIES_KEYWORDS)[0]

    def count_instances(self, study_uid: str, series_uid: str) -> int:
        """Query at the IMAGE level."""
        keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
        return len(self._find("IMAGE", keys, ["SOPInstanceUID"])[0])

    def retrieve_series(self, study_uid: str, series_uid: str) -> list[bytes]:
        """Send a C-GET or a C-MOVE at the SERIES level."""
        identifier = _create_identifier(
            "SERIES", {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
        )
        self._received_files = []
        try:
            if self.options.retrieve == "move":
                association = self._client.get_association(_MOVE_MODEL, "C-MOVE; try C-GET")
                responses = list(association.send_c_move(identifier, self.options.ae_title, _MOVE_MODEL))
            else:
                association = self._client.get_association(_GET_MODEL, "C-GET; try C-MOVE")
                responses = list(association.send_c_get(identifier, _GET_MODEL))
        except RuntimeError:  # The association has ended.
            responses = []
        final_response = responses[-1][0] if responses else Dataset()
        status = self._get_status(final_response)
        if status == _MOVE_DESTINATION_UNKNOWN:
            raise RejectedError(
                f"{self._ae_title} does not know the C-MOVE destination {self.options.ae_title}"
            )
        failure_count = final_response.get("NumberOfFailedSuboperations")
        if failure_count or code_to_category(status) not in ("Success", "Warning"):
            raise RemoteError(f"{self._ae_title} did not send the whole series (status 0x{status:04X})")
        return self._received_files

    def disconnect(self) -> None:
        """Release the association."""
        self._client.release()

    def close(self) -> None:
        """Shut down the association's socket."""
        self._client.abort()

    def _find(
        self, level: str, keys: dict[str, str], return_keywords: Sequence[str], limit: int | None = None
    ) -> tuple[list[Dataset], bool]:
        """Return the matches, and whether they are complete. The query is canceled at `limit` matches."""
        identifier = _create_identifier(level, dict.fromkeys(return_keywords) | keys)
        association = self._client.get_association(_FIND_MODEL, "Study Root C-FIND")
        matches, response = [], Dataset()
        try:
            for response, match in association.send_c_find(identifier, _FIND_MODEL, _MESSAGE_ID):  # noqa: B007
                if match is not None:
                    matches.append(match)
                    if len(matches) == limit:
                        association.send_c_cancel(_MESSAGE_ID, query_model=_FIND_MODEL)
        except RuntimeError:  # The association has ended.
            response = Dataset()
        if limit is not None and len(matches) >= limit:
            self._client.release()  # Some nodes fail on a C-CANCEL that arrives after their last response.
            return matches, False
        status = self._get_status(response)
        if status != SUCCESS and not (level == "STUDY" and matches and status in _TRUNCATION_STATUSES):
            raise RemoteError(f"{self._ae_title} could not answer a {level} query (status 0x{status:04X})")
        return matches, status == SUCCESS

    def _get_status(self, response: Dataset) -> int:
        if "Status" not in response:
            raise self._client.create_disconnection_error()
        return int(response.Status)

    def _handle_c_store(self, event: evt.Event) -> int:
        file = event.encoded_dataset()
        if len(file) > self.max_bytes:
            return CANNOT_UNDERSTAND
        self._received_files.append(file)
        return SUCCESS


def _create_identifier(level: str, keys: dict[str, Any]) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(identifier, keyword, value)
    return identifier
