"""Suppress the decoders' warnings about nonconformant files while any thread is decoding."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_saved_filters = ExitStack()
_active_count = 0


@contextmanager
def suppress_decoder_warnings() -> Iterator[None]:
    """Ignore the warnings of Pillow and pydicom.

    Warning filters are global, so the first thread to enter sets them and the last to leave restores them.
    """
    global _active_count
    with _lock:
        if _active_count == 0:
            _saved_filters.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module=r"(PIL|pydicom)\.")
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            if _active_count == 0:
                _saved_filters.close()
