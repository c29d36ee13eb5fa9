"""Query by QIDO-RS, and retrieve by WADO-RS."""

import json
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from pydicom import Dataset
from pydicom.tag import Tag

from wetread.service.pacs.options import PacsOptions
from wetread.service.pacs.source import SERIES_KEYWORDS, STUDY_KEYWORDS, PacsSource
from wetread.service.remote.errors import RemoteError
from wetread.service.remote.http import HttpClient
from wetread.service.remote.multipart import DICOM_JSON_TYPE, DICOM_MULTIPART_TYPE, decode_multipart

_PARTIAL_CONTENT = 206
_MAX_OBJECTS_IN_MEMORY = 4  # A series may be this many times the size limit of an object.


class DicomwebSource(PacsSource):
    """A PACS at a DICOMweb URL."""

    def __init__(self, options: PacsOptions, max_bytes: int) -> None:
        super().__init__(options, max_bytes)
        self._client = HttpClient(options)

    def query_studies(self, keys: dict[str, str], limit: int | None) -> tuple[list[Dataset], bool]:
        """Search for studies."""
        return self._search("studies", keys, STUDY_KEYWORDS, limit), True

    def query_series(self, study_uid: str) -> list[Dataset]:
        """Search for a study's series."""
        return self._search(f"studies/{_quote_uid(study_uid)}/series", {}, SERIES_KEYWORDS)

    def count_instances(self, study_uid: str, series_uid: str) -> int:
        """Search for a series' instances."""
        return len(
            self._search(f"{_get_series_path(study_uid, series_uid)}/instances", {}, ["SOPInstanceUID"])
        )

    def retrieve_series(self, study_uid: str, series_uid: str) -> list[bytes]:
        """Retrieve a series in the transfer syntaxes that it is stored in."""
        headers = {"Accept": f"{DICOM_MULTIPART_TYPE}; transfer-syntax=*"}
        max_body_bytes = _MAX_OBJECTS_IN_MEMORY * self.max_bytes
        body = bytearray()
        with self._client.request("GET", _get_series_path(study_uid, series_uid), headers) as response:
            if response.status_code == _PARTIAL_CONTENT:
                raise RemoteError("the server did not send the whole series (HTTP 206)")
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > max_body_bytes:
                    raise RemoteError(f"a series is larger than the limit of {max_body_bytes} bytes")
        try:
            return decode_multipart(response.headers.get("Content-Type", ""), bytes(body))
        except ValueError as error:
            raise RemoteError(f"the server's answer is not a WADO-RS response: {error}") from None

    def close(self) -> None:
        """Close the client."""
        self._client.close()

    def _search(
        self, path: str, keys: Mapping[str, str], keywords: Sequence[str], limit: int | None = None
    ) -> list[Dataset]:
        """Return the matches of every page, or of enough for `limit`. The first keyword identifies a match.

        A server may return a shorter page than requested, or ignore `offset`, so paging ends with the first
        page that has no new match.
        """
        matches: dict[str, Dataset] = {}
        offset = 0
        while True:
            query: dict[str, str | int] = {
                **keys,
                "includefield": keywords[-1],
                "limit": self.options.page_size,
                "offset": offset,
            }
            with self._client.request("GET", path, {"Accept": DICOM_JSON_TYPE}, query=query) as response:
                page = _parse_page(response.read(), keywords)
            previous_count = len(matches)
            matches |= {str(dataset.get(keywords[0])): dataset for dataset in page}
            if len(matches) == previous_count or (limit is not None and len(matches) >= limit):
                return list(matches.values())
            offset += len(page)


def _parse_page(body: bytes, keywords: Sequence[str]) -> list[Dataset]:
    """Only `keywords` are parsed, so an invalid value of another attribute does no harm."""
    tags = [f"{Tag(keyword):08X}" for keyword in keywords]
    try:
        items = json.loads(body or "[]")
        if not isinstance(items, list):
            raise TypeError
        return [Dataset.from_json({tag: item[tag] for tag in tags if tag in item}) for item in items]
    except (ValueError, TypeError, KeyError):
        raise RemoteError("the server's answer is not a QIDO-RS response in DICOM JSON") from None


def _get_series_path(study_uid: str, series_uid: str) -> str:
    return f"studies/{_quote_uid(study_uid)}/series/{_quote_uid(series_uid)}"


def _quote_uid(uid: str) -> str:
    if not uid.strip("."):
        raise RemoteError("the server returned a UID that consists of periods")
    return quote(uid, safe="")
