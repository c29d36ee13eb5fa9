"""Label a long stream of reports on every core. The labeler is pure Python, so this needs processes."""

import multiprocessing
import signal
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path

from wetread.formats.tabular.labels import LabeledReport
from wetread.language.labeler import Labeler
from wetread.utils.parallel import get_cpu_count, map_in_threads

SERIAL_REPORT_COUNT = 2000  # labeling this many takes about as long as starting the processes
BATCH_SIZE = 200
MAX_PROCESS_COUNT = 8  # the parent process reads and writes for all of them

_get_worker_labeler = cache(Labeler)


def label_reports(reports: Iterable[tuple[str, str]], phrases: Path | None) -> Iterator[LabeledReport]:
    """Label reports in order. Worker processes import the main script, which must be safe to import.

    Args:
        reports: Pairs of ID and text.
        phrases: A TOML file of additional phrases.

    Yields:
        Each report with its labels.
    """
    remaining = iter(reports)
    process_count = min(get_cpu_count(), MAX_PROCESS_COUNT)
    labeler = Labeler(phrases)
    for report_id, text in islice(remaining, SERIAL_REPORT_COUNT if process_count > 1 else None):
        yield LabeledReport(report_id, text, labeler.label(text))
    batches = iter(lambda: list(islice(remaining, BATCH_SIZE)), [])
    if (first_batch := next(batches, None)) is None:
        return
    context = multiprocessing.get_context("spawn")
    with context.Pool(process_count, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        results = map_in_threads(
            lambda batch: pool.apply(_label_batch, (batch, phrases)), chain([first_batch], batches)
        )
        yield from chain.from_iterable(results)


def _label_batch(reports: Sequence[tuple[str, str]], phrases: Path | None) -> list[LabeledReport]:
    labeler = _get_worker_labeler(phrases)
    return [LabeledReport(report_id, text, labeler.label(text)) for report_id, text in reports]
