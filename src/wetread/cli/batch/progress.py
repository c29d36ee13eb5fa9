"""Progress output and the exit status of a batch."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from wetread.records.base import Status
from wetread.utils.progress import ProgressReporter

if TYPE_CHECKING:
    from wetread.imaging import Study

# Without a terminal there are no bars, so a line is logged at these intervals.
_FILE_LOG_INTERVAL = 10_000
_STUDY_LOG_INTERVAL = 1000


class BatchProgress:
    """Counts scanned files and readings, and logs the reason for each study that was not read.

    Args:
        unit: What is counted, in the plural: "studies" or "figures".
        writes_to_stdout: Whether the results go to standard output.
        output_has_reasons: Whether the output format shows why a study was not read.
    """

    def __init__(self, unit: str, *, writes_to_stdout: bool, output_has_reasons: bool) -> None:
        self.reporter = ProgressReporter()
        self.bars = self.reporter.create_bars(has_total=True)
        self._unit = unit
        self._shares_terminal = writes_to_stdout and sys.stdout.isatty() and self.reporter.is_terminal
        self._logs_reasons = not (output_has_reasons and self._shares_terminal)
        self._status_counts: Counter[str] = Counter()
        self._file_count = 0
        self._non_image_count = 0
        self._scan_task = self.bars.add_task("files scanned", total=None, visible=False)
        self._read_task = self.bars.add_task(unit, total=None)

    @property
    def exit_code(self) -> int:
        """0 if every study was read, else 1."""
        return 0 if self._status_counts[Status.OK] == self._status_counts.total() else 1

    def count_file(self, is_image: bool) -> None:
        """Count one file whose header was scanned."""
        self._file_count += 1
        if not is_image:
            self._non_image_count += 1
        self.bars.update(self._scan_task, completed=self._file_count, visible=True)
        if self._file_count % _FILE_LOG_INTERVAL == 0 and not self.reporter.is_terminal:
            self.reporter.log(f"{self._file_count:,} files scanned")

    def track_total(self, studies: Iterable["Study"]) -> Iterator["Study"]:
        """Yield `studies` unchanged, and set the bar's total as soon as it is known.

        It is known for a list, and from the first study with a UID: those follow the directory scan.
        """
        remaining = iter(studies)
        for index, study in enumerate(remaining):
            if isinstance(studies, list) or study.id not in study.images:
                buffered = [study, *remaining]
                self.bars.update(self._read_task, total=index + len(buffered))
                yield from buffered
            else:
                yield study

    def count_reading(self, status: str, reason: str | None) -> None:
        """Count one reading by its `status`, and log its `reason` if it has one."""
        if self._shares_terminal and self.bars.live.is_started:
            self.bars.stop()  # the bars would overwrite the results
        self._status_counts[status] += 1
        if reason and self._logs_reasons:
            self.reporter.log(f"{status}: {reason}")
        self.bars.advance(self._read_task)
        total = self._status_counts.total()
        if total % _STUDY_LOG_INTERVAL == 0 and not self.reporter.is_terminal:
            self.reporter.log(f"{total:,} {self._unit} so far")

    def log_summary(self) -> None:
        """Log the count of each status, if there was more than one study."""
        counts = self._status_counts
        if counts.total() <= 1:
            return
        summary = (
            f"{counts.total()} {self._unit}: {counts[Status.OK]} read, {counts[Status.REFUSED]} refused, "
            f"{counts[Status.ERROR]} unreadable"
        )
        if self._non_image_count:
            summary += f"; non-image DICOM files skipped: {self._non_image_count}"
        self.reporter.log(summary)
