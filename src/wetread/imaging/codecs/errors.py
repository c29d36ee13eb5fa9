"""Translate the exceptions of parsers and codecs to `InputError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from wetread.errors import InputError
from wetread.imaging.codecs.warning_filter import suppress_decoder_warnings

_MAX_DETAIL_LENGTH = 160


@contextmanager
def translate_decoder_errors(name: str) -> Iterator[None]:
    """Suppress decoder warnings, and raise any exception as an `InputError` about the image `name`."""
    try:
        with suppress_decoder_warnings():
            yield
    except InputError:
        raise
    except Exception as error:  # on damaged bytes, parsers and codecs raise exceptions of every class
        raise InputError(name, _describe_error(error)) from error


def _describe_error(error: Exception) -> str:
    detail = str(error)[:_MAX_DETAIL_LENGTH] or repr(error)
    if (
        isinstance(error, MemoryError)
        or "of memory" in detail.lower()
        or "insufficient memory" in detail.lower()
    ):
        return "not enough memory to decode it; free some memory and try again"
    if isinstance(error, ImportError):
        return f"its decoder could not be loaded ({detail})"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"damaged or truncated ({detail})"
