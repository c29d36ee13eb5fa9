"""List the files under a directory in a deterministic order."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from wetread.utils.atomic_write import PARTIAL_SUFFIX

_SYSTEM_FILE_NAMES = {
    # macOS
    *(".ds_store", "__macosx", ".localized", "icon\r", ".fseventsd", ".spotlight-v100", ".trashes"),
    *(".temporaryitems", ".documentrevisions-v100", ".appledouble", ".apdisk"),
    # Windows
    *("desktop.ini", "thumbs.db", "ehthumbs.db", "$recycle.bin", "system volume information"),
    # Synology and git
    *("@eadir", ".git"),
}


class _DirectoryEntry(NamedTuple):
    path: str
    real_path: str
    is_directory: bool


def is_system_file(name: str) -> bool:
    """Return whether a file or directory `name` belongs to the operating system, or is a partial result."""
    if name.lower() in _SYSTEM_FILE_NAMES:
        return True
    return name.startswith("._") or name.endswith((PARTIAL_SUFFIX, ":Zone.Identifier"))


def walk_directory(directory: str, visited: set[str]) -> Iterator[tuple[str, str]]:
    """List the files at any depth in name order, following links and skipping system files.

    Args:
        directory: The directory to list.
        visited: The real paths of the directories that must not be entered. Each one entered is added.

    Yields:
        Each file's path and real path. A directory that cannot be listed is yielded as a file.
    """
    stack = [_DirectoryEntry(directory, os.path.realpath(directory), is_directory=True)]
    while stack:
        path, real_path, is_directory = stack.pop()
        if not is_directory:
            yield path, real_path
        elif real_path not in visited:
            visited.add(real_path)
            try:
                stack += sorted(_iter_entries(path, real_path), reverse=True)
            except OSError:
                yield path, real_path


def _iter_entries(directory: str, real_directory: str) -> Iterator[_DirectoryEntry]:
    with os.scandir(directory) as entries:
        for entry in entries:
            if is_system_file(entry.name):
                continue
            if entry.is_symlink():
                yield _DirectoryEntry(entry.path, os.path.realpath(entry), os.path.isdir(entry))  # noqa: PTH112 (never raises)
            else:
                yield _DirectoryEntry(
                    entry.path, real_directory.rstrip(os.sep) + os.sep + entry.name, entry.is_dir()
                )
