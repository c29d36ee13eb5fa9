"""Keep the exceptions of pynetdicom's threads, which quote attribute values, out of the logs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider

_logger = logging.getLogger(__name__)


@contextmanager
def suppress_association_tracebacks() -> Iterator[None]:
    """Log only the type of an exception that ends one of pynetdicom's threads."""
    previous_hook = threading.excepthook

    def handle_exception(arguments: threading.ExceptHookArgs) -> None:
        if isinstance(arguments.thread, Association | DULServiceProvider):
            error_type = arguments.exc_type.__name__
            _logger.warning("A DICOM association ended on an invalid message (%s)", error_type)
        else:
            previous_hook(arguments)

    threading.excepthook = handle_exception
    try:
        yield
    finally:
        threading.excepthook = previous_hook
