"""Copy the studies of a date range from a PACS into the store."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from wetread.service.errors import BusyError
from wetread.service.pacs.dicomweb_source import DicomwebSource
from wetread.service.pacs.dimse_source import DimseSource
from wetread.service.pacs.options import PacsOptions
from wetread.service.pacs.source import PacsSource, QueryMatch
from wetread.service.remote.addresses import is_url
from wetread.service.remote.errors import RemoteError, UnreachableError
from wetread.service.storage.pull_log import PullLog
from wetread.service.storage.store import Store

MAX_WAITING_STUDIES = 64
"""Retrieval pauses while this many studies are unread, so that a new study is not queued behind a backlog."""

WAIT_INTERVAL_SECONDS = 0.2

_MAX_CONSECUTIVE_FAILURES = 10

_logger = logging.getLogger(__name__)


@dataclass
class PullResult:
    """The numbers of matching studies, by outcome.

    Attributes:
        retrieved_count: Those that had a new or changed series.
        skipped_count: Those that an earlier run had retrieved, or that have no series of the modalities.
        failed_count: Those that the PACS did not send. The next run tries them again.
    """

    retrieved_count: int = 0
    skipped_count: int = 0
    failed_count: int = 0


class StudyPuller:
    """Retrieves each series once, and again if its number of instances changes.

    Args:
        store: Where the studies go.
        options: The PACS.
        max_bytes: The size limit of an object.
        deliver: Whether the studies' results are queued for the destinations.
        archived: Whether the studies stay off the live worklist.
    """

    def __init__(
        self, store: Store, options: PacsOptions, max_bytes: int, *, deliver: bool, archived: bool
    ) -> None:
        source_type = DicomwebSource if is_url(options.address) else DimseSource
        self._source: PacsSource = source_type(options, max_bytes)
        self._store = store
        self._deliver = deliver
        self._archived = archived
        self._retrieval_interval = 60 / options.rate if options.rate else 0
        self._next_retrieval_time = 0.0
        self.stop_requested = threading.Event()
        # Each mode has its own log, so that polling still makes a backfilled study live.
        self.log = PullLog(store.database, f"{options.address} archived={archived} deliver={deliver}")

    def pull(
        self, first_day: date, last_day: date, on_progress: Callable[[PullResult], None] | None = None
    ) -> PullResult:
        """Retrieve the studies from `first_day` to `last_day`, inclusive.

        Args:
            first_day: The first study date.
            last_day: The last study date.
            on_progress: Called with the counts after each study.

        Returns:
            The counts.

        Raises:
            RemoteError: A study query failed, or the connection failed for ten studies in a row.
            StorageError: The store cannot be written.
        """
        result = PullResult()
        consecutive_failure_count = 0
        try:
            for study in self._source.find_studies(first_day, last_day):
                if self.stop_requested.is_set():
                    break
                try:
                    if self._pull_study(study):
                        result.retrieved_count += 1
                    else:
                        result.skipped_count += 1
                    consecutive_failure_count = 0
                except (RemoteError, BusyError) as error:
                    # Studies that the PACS cannot send must not block those after them, but an outage ends
                    # the run.
                    if isinstance(error, UnreachableError):
                        consecutive_failure_count += 1
                    if consecutive_failure_count >= _MAX_CONSECUTIVE_FAILURES or self.stop_requested.is_set():
                        raise
                    result.failed_count += 1
                    _logger.warning("A study was not retrieved: %s", error)
                if on_progress:
                    on_progress(result)
        finally:
            self._source.disconnect()
        return result

    def stop(self) -> None:
        """Interrupt `pull` and close the connections. Any thread may call this."""
        self.stop_requested.set()
        self._source.close()

    def _pull_study(self, study: QueryMatch) -> bool:
        """Return whether anything was retrieved."""
        if self.log.is_pulled(*study):
            return False
        new_series = [
            match for match in self._source.find_series(study.uid) if not self.log.is_pulled(*match)
        ]
        if new_series:
            self._wait_for_capacity()
            files = [
                ("image from the PACS", file)
                for series in new_series
                for file in self._source.retrieve_series(study.uid, series.uid)
            ]
            # A study's images are added together, so that it is read once.
            self._store.add_files(files, deliver=self._deliver, archived=self._archived)
        self.log.mark_pulled(dict([study, *new_series]))
        return bool(new_series)

    def _wait_for_capacity(self) -> None:
        self.stop_requested.wait(self._next_retrieval_time - time.monotonic())
        while self._store.count_waiting() >= min(MAX_WAITING_STUDIES, self._store.max_queue):
            if self.stop_requested.wait(WAIT_INTERVAL_SECONDS):
                break
        self._next_retrieval_time = time.monotonic() + self._retrieval_interval
