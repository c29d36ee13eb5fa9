"""Exceptions for invalid calls and inputs. Each message is one line that names the cause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class WetreadError(Exception):
    """An invalid call or input. Commands print the message without a traceback."""


class InputError(WetreadError):
    """A file or directory that cannot be used.

    Attributes:
        source: The path or name of the input.
        cause: Why it cannot be used, on one line.
    """

    def __init__(self, source: str | os.PathLike[str], cause: str) -> None:
        super().__init__(os.fspath(source), cause)
        self.source = os.fspath(source)
        self.cause = " ".join(cause.split())

    @classmethod
    def from_os_error(cls, source: str | os.PathLike[str], error: OSError) -> Self:
        """Create an error for `source` whose cause is the operating system's message for `error`."""
        return cls(source, error.strerror or str(error))

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


class RefusedError(InputError):
    """A valid file that the call does not accept, such as a multi-frame series in place of one image."""


class MissingExtraError(WetreadError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra. In the clone, run: pip install ".[{extra}]"')


@contextmanager
def require_extra(feature: str, extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency.

    Args:
        feature: What needs the dependency, as the subject of a sentence.
        extra: The name of the extra that installs it.

    Raises:
        MissingExtraError: A module that the block imports is not installed.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(feature, extra) from error
