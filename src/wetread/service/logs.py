"""Logging that keeps patient data out of the log."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from wetread.imaging.codecs.warning_filter import suppress_decoder_warnings

_DICOM_LOGGER_NAMES = ("highdicom", "httpx2", "pydicom", "pynetdicom")

_logger = logging.getLogger(__name__)


@contextmanager
def suppress_dicom_logging() -> Iterator[None]:
    """Silence the DICOM and HTTP client libraries, which quote UIDs and tag values at every log level."""
    with suppress_decoder_warnings(), ExitStack() as stack:
        for logger in map(logging.getLogger, _DICOM_LOGGER_NAMES):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


def log_exception(operation: str, error: BaseException) -> None:
    """Log an exception's type and traceback, but not its message, which may quote patient data.

    Args:
        operation: What failed, such as "reading a study".
        error: The exception.
    """
    formatted_traceback = "".join(traceback.format_tb(error.__traceback__))
    _logger.error("%s while %s\n%s", type(error).__name__, operation, formatted_traceback)
