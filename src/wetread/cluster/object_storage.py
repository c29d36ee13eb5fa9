"""Access files at URLs such as s3://bucket/key, through pyarrow's file systems."""

import functools
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow
from pyarrow import fs

from wetread.errors import InputError, WetreadError
from wetread.imaging.file_type import MAX_FILE_BYTES
from wetread.imaging.studies.directory_walk import is_system_file

FileState = tuple[int, int | None]
"""A file's size in bytes and its modification time in nanoseconds."""

_COPY_BUFFER_BYTES = 2**23
_MAX_CONCURRENT_REQUESTS = 32

_get_file_system = functools.cache(fs.FileSystem.from_uri)


def list_files(url: str) -> dict[str, FileState]:
    """Return the state of the file at `url`, or of each file under it, by URL and in directory walk order.

    Raises:
        InputError: `url` does not exist or is unreachable.
    """
    with _resolve_url(url) as (file_system, path):
        info = file_system.get_file_info(path)
        if info.type == fs.FileType.NotFound:
            raise FileNotFoundError(path)
        if info.type != fs.FileType.Directory:
            return {url: (info.size, info.mtime_ns)}
        entries = file_system.get_file_info(fs.FileSelector(path, recursive=True))
    states = {
        tuple(entry.path.removeprefix(path).strip("/").split("/")): (entry.size, entry.mtime_ns)
        for entry in entries
        if entry.is_file
    }
    return {
        "/".join([url.rstrip("/"), *parts]): states[parts]
        for parts in sorted(states)
        if not any(map(is_system_file, parts))
    }


def get_file_states(urls: Iterable[str]) -> dict[str, FileState]:
    """Return the merged `list_files` of `urls`, omitting those that are unreachable."""

    def list_reachable_files(url: str) -> dict[str, FileState]:
        try:
            return list_files(url)
        except InputError:  # the error is reported when the study is read
            return {}

    states: dict[str, FileState] = {}
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        for listing in pool.map(list_reachable_files, urls):
            states.update(listing)
    return states


def download_file(url: str, target: Path, max_bytes: int | None = None) -> bool:
    """Copy the file at `url`, or its first `max_bytes`, to `target`.

    Returns:
        Whether the whole file was copied.

    Raises:
        InputError: The file is missing, unreachable or larger than `MAX_FILE_BYTES`.
    """
    with (
        _resolve_url(url) as (file_system, path),
        file_system.open_input_file(path) as source,
        target.open("wb") as copy,
    ):
        if source.size() > MAX_FILE_BYTES:
            raise InputError(url, f"too large: the limit for a file is {MAX_FILE_BYTES >> 30} GiB")
        if max_bytes:
            copy.write(source.read(max_bytes))
        else:
            shutil.copyfileobj(source, copy, _COPY_BUFFER_BYTES)
        return bool(copy.tell() == source.size())


def read_prefix(url: str, byte_count: int) -> bytes | None:
    """Return the first `byte_count` bytes of the file at `url`, or None if it does not exist."""
    with _resolve_url(url) as (file_system, path):
        if file_system.get_file_info(path).type == fs.FileType.NotFound:
            return None
        with file_system.open_input_file(path) as source:
            return bytes(source.read(byte_count))


def upload_file(source: Path, url: str) -> None:
    """Copy the local file `source` to `url`."""
    with _resolve_url(url) as (file_system, path):
        fs.copy_files(str(source), path, destination_filesystem=file_system)


@contextmanager
def _resolve_url(url: str) -> Iterator[tuple[fs.FileSystem, str]]:
    """Yield the file system and the literal path in it, and convert I/O errors to `InputError`."""
    scheme, _, location = url.partition("://")
    host, _, key = location.partition("/")
    if ":" in host.rpartition("@")[0]:
        raise WetreadError("a password in a URL would be copied into each record; use environment variables")
    try:
        file_system, root = _get_file_system(f"{scheme}://{host}/")
        yield file_system, f"{root.rstrip('/')}/{key}".rstrip("/")
    except FileNotFoundError:
        raise InputError(url, "no such file or directory") from None
    except (OSError, ImportError, ValueError, pyarrow.ArrowException) as error:
        raise InputError(url, str(error)) from None
