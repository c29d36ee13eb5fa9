"""The interface between the puller and a query/retrieve protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from pydicom import Dataset

from wetread.service.pacs.options import PacsOptions
from wetread.service.remote.errors import RemoteError

STUDY_KEYWORDS = ("StudyInstanceUID", "NumberOfStudyRelatedInstances")
SERIES_KEYWORDS = ("SeriesInstanceUID", "NumberOfSeriesRelatedInstances", "Modality")

_SECONDS_PER_DAY = 24 * 3600


class QueryMatch(NamedTuple):
    """A study or a series. `instance_count` is None if the PACS does not report it."""

    uid: str
    instance_count: int | None


class PacsSource(ABC):
    """Queries one PACS and retrieves from it, in one thread. A failure raises `RemoteError`.

    C-FIND has no paging, and a PACS may silently limit the matches of a query, even across the pages of
    QIDO-RS. So a study query with `page_size` matches is repeated for each half of its range: first by date,
    and within one day by time.
    """

    def __init__(self, options: PacsOptions, max_bytes: int) -> None:
        self.options = options
        self.max_bytes = max_bytes
        self._truncated_dates: set[str] = set()

    def find_studies(self, first_day: date, last_day: date) -> Iterator[QueryMatch]:
        """Yield each study of these dates that has one of the modalities, once."""
        seen_uids = {""}
        self._truncated_dates.clear()
        for modality in self.options.modalities:  # Not every PACS matches a list of modalities.
            for dataset in self._query_date_range(first_day, last_day, modality):
                match = _parse_match(dataset, *STUDY_KEYWORDS)
                if match.uid not in seen_uids:
                    seen_uids.add(match.uid)
                    yield match
        if self._truncated_dates:
            raise RemoteError(
                f"the PACS may have withheld studies of {', '.join(sorted(self._truncated_dates))}:"
                f" Study Time does not divide them into pages of {self.options.page_size};"
                " raise its limit and the page size"
            )

    def find_series(self, study_uid: str) -> list[QueryMatch]:
        """Return the series of a study that have one of the modalities, each with its instance count."""
        matches = []
        for dataset in self.query_series(study_uid):
            uid, instance_count = _parse_match(dataset, *SERIES_KEYWORDS[:2])
            if uid and dataset.get("Modality") in self.options.modalities:
                matches.append(QueryMatch(uid, instance_count or self.count_instances(study_uid, uid)))
        return matches

    @abstractmethod
    def query_studies(self, keys: dict[str, str], limit: int | None) -> tuple[list[Dataset], bool]:
        """Return `STUDY_KEYWORDS` of the studies that match `keys`, and whether the PACS reported no more.

        The query may end early once it has `limit` matches.
        """

    @abstractmethod
    def query_series(self, study_uid: str) -> list[Dataset]:
        """Return `SERIES_KEYWORDS` of every series of a study."""

    @abstractmethod
    def count_instances(self, study_uid: str, series_uid: str) -> int:
        """Return the number of instances in a series."""

    @abstractmethod
    def retrieve_series(self, study_uid: str, series_uid: str) -> list[bytes]:
        """Return the files of a series, except those that went to the receiver by C-MOVE."""

    def disconnect(self) -> None:  # noqa: B027
        """Close a connection that was kept for further requests. The next request opens a new one."""

    @abstractmethod
    def close(self) -> None:
        """Make the current request and all later ones fail. Any thread may call this."""

    def _query_date_range(self, first_day: date, last_day: date, modality: str) -> Iterator[Dataset]:
        date_range = "-".join(
            day.isoformat().replace("-", "") for day in dict.fromkeys([first_day, last_day])
        )
        keys = {"StudyDate": date_range, "ModalitiesInStudy": modality}
        if first_day == last_day:
            yield from self._query_day(keys)
            return
        matches, is_complete = self.query_studies(keys, self.options.page_size)
        if is_complete and len(matches) < self.options.page_size:
            yield from matches
        else:
            middle_day = first_day + (last_day - first_day) // 2
            yield from self._query_date_range(first_day, middle_day, modality)
            yield from self._query_date_range(middle_day + timedelta(days=1), last_day, modality)

    def _query_day(self, keys: dict[str, str]) -> Iterator[Dataset]:
        matches, is_complete = self.query_studies(keys, None)
        yield from matches  # Only this query is sure to match a study that has no time.
        if not is_complete or len(matches) >= self.options.page_size:
            yield from self._bisect_time_range(keys, 0, _SECONDS_PER_DAY, matches)

    def _bisect_time_range(
        self, keys: dict[str, str], start_second: int, end_second: int, matches: list[Dataset]
    ) -> Iterator[Dataset]:
        """Query both halves of a range, whose end is exclusive and whose own `matches` may be truncated."""
        middle_second = (start_second + end_second) // 2
        halves = [(start_second, middle_second), (middle_second, end_second)]
        results = []
        if start_second < middle_second:
            for start, end in halves:
                time_range = f"{_format_time(start)}-{_format_time(end - 1)}.999999"
                results.append(self.query_studies(keys | {"StudyTime": time_range}, None))
        if all(_get_study_uids(half_matches) == _get_study_uids(matches) for half_matches, _ in results):
            # The PACS ignores Study Time, or the studies share one second.
            if len(matches) <= self.options.page_size:
                self._truncated_dates.add(keys["StudyDate"])
            return
        for (start, end), (half_matches, is_complete) in zip(halves, results, strict=True):
            yield from half_matches
            if not is_complete or len(half_matches) >= self.options.page_size:
                yield from self._bisect_time_range(keys, start, end, half_matches)


def _get_study_uids(matches: list[Dataset]) -> set[str]:
    return {str(match.get("StudyInstanceUID")) for match in matches}


def _format_time(second_of_day: int) -> str:
    return f"{second_of_day // 3600:02}{second_of_day // 60 % 60:02}{second_of_day % 60:02}"


def _parse_match(dataset: Dataset, uid_keyword: str, count_keyword: str) -> QueryMatch:
    try:
        instance_count = int(dataset.get(count_keyword, ""))
    except (TypeError, ValueError):
        instance_count = None
    return QueryMatch(str(dataset.get(uid_keyword) or ""), instance_count)
