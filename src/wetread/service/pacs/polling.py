"""Poll a PACS beside the service, so that studies which were never pushed are read too."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta

from wetread.errors import WetreadError
from wetread.service.dimse.options import DEFAULT_MAX_BYTES
from wetread.service.dimse.thread_errors import suppress_association_tracebacks
from wetread.service.logs import log_exception, suppress_dicom_logging
from wetread.service.pacs.options import PollingOptions
from wetread.service.pacs.puller import StudyPuller
from wetread.service.storage.store import Store

_START_DELAY_SECONDS = 0.5  # The service prints its address before any warning.
_STOP_TIMEOUT_SECONDS = 2.0

_logger = logging.getLogger(__name__)


@contextmanager
def run_polling(store: Store, options: PollingOptions, max_bytes: int = DEFAULT_MAX_BYTES) -> Iterator[None]:
    """Poll at once, and then every `options.interval` seconds, until the block ends.

    Args:
        store: Where the studies go. They are live, and their results are delivered.
        options: The PACS. For C-MOVE, the DICOM receiver must be running.
        max_bytes: The size limit of an object.

    Raises:
        InputError: A certificate cannot be loaded.
    """
    puller = StudyPuller(store, options, max_bytes, deliver=True, archived=False)
    if puller.log.get_cursor() is None:  # The PACS may be down for days before the first complete poll.
        puller.log.set_cursor(date.today())
    thread = threading.Thread(target=_poll_until_stopped, args=(puller, options), name="polling", daemon=True)
    with suppress_dicom_logging(), suppress_association_tracebacks():
        thread.start()
        try:
            yield
        finally:
            puller.stop()
            thread.join(_STOP_TIMEOUT_SECONDS)


def _poll_until_stopped(puller: StudyPuller, options: PollingOptions) -> None:
    delay = min(_START_DELAY_SECONDS, options.interval)
    while not puller.stop_requested.wait(delay):
        delay = options.interval
        try:
            _poll_once(puller, options)
        except Exception as error:
            if puller.stop_requested.is_set():
                return
            if isinstance(error, WetreadError):
                _logger.warning("Polling the PACS failed, and will be retried: %s", error)
            else:
                log_exception("polling the PACS", error)


def _poll_once(puller: StudyPuller, options: PollingOptions) -> None:
    today = date.today()
    first_day = min(today, puller.log.get_cursor() or today) - timedelta(days=options.lookback_days)
    result = puller.pull(first_day, today + timedelta(days=1))  # A modality's time zone may be ahead.
    if result.retrieved_count:
        _logger.info("Polling retrieved %d studies", result.retrieved_count)
    if not result.failed_count and not puller.stop_requested.is_set():
        puller.log.set_cursor(today)
