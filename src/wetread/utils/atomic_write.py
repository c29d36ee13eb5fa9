"""Atomic writes: a file or directory is written under a temporary name and then renamed."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wetread.errors import InputError

PARTIAL_SUFFIX = ".wetread-partial"  # suffix of every path that is still being written
_MAX_STEM_LENGTH = 40  # keeps a temporary name under the 255-byte limit of file systems


@contextmanager
def write_file_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Replace a file only if the block exits without an exception.

    Args:
        path: The target. A symbolic link is followed, and an existing file keeps its permissions.

    Yields:
        The temporary path to write to.
    """
    target = Path(path).resolve()
    temporary = _make_temporary_path(target)
    try:
        if target.exists():
            temporary.touch(0o600)  # the target may be private, and its mode is copied only at the end
        yield temporary
        _sync_file(temporary)
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def write_directory_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Create a directory's content only if the block exits without an exception.

    Args:
        path: The target, which must not exist or be empty.

    Yields:
        The temporary directory to fill.

    Raises:
        InputError: `path` is a file or a directory with content.
    """
    target = Path(path).resolve()
    check_empty_directory(target)
    # A mount point or the working directory cannot be replaced, so the entries are moved into it.
    # `Path.is_mount` raises NotImplementedError on Windows before Python 3.12.
    moves_entries = os.path.ismount(target) or target == Path.cwd()
    temporary = _make_temporary_path(target / (target.name or "root") if moves_entries else target)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        for file in filter(Path.is_file, temporary.rglob("*")):
            _sync_file(file)
        if moves_entries:
            for entry in list(temporary.iterdir()):
                entry.rename(target / entry.name)
        else:
            check_empty_directory(target)
            if target.exists():
                target.rmdir()
            temporary.rename(target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def check_empty_directory(path: Path) -> None:
    """Check that `write_directory_atomically` can write `path`.

    Raises:
        InputError: `path` is a file, or a directory with entries other than partial writes.
    """
    if not path.exists():
        return
    if not path.is_dir() or any(not entry.name.endswith(PARTIAL_SUFFIX) for entry in path.iterdir()):
        raise InputError(path, "already exists and is not empty; specify a new or empty directory")


def _make_temporary_path(target: Path) -> Path:
    return target.with_name(f".{target.name[:_MAX_STEM_LENGTH]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def _sync_file(path: Path) -> None:
    """Flush to disk, so that a power failure after the rename cannot leave an empty file."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
