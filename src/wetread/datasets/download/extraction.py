"""Extract a downloaded archive safely."""

import gzip
import os
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO

from wetread.datasets.readers.archives import translate_archive_errors
from wetread.errors import InputError
from wetread.imaging.file_type import MAX_FILE_BYTES
from wetread.utils.progress import ProgressReporter

ARCHIVE_SUFFIXES = (".zip", ".tgz", ".tar.gz")

_RESERVED_DISK_BYTES = 2**26
# Each member that is not a directory, with its content if it is a regular file.
_Members = Generator[tuple[tarfile.TarInfo, IO[bytes] | None], None, None]


def extract_archive(
    archive: Path, output_directory: Path, staging_directory: Path, progress: ProgressReporter
) -> None:
    """Extract a zip or gzipped tar archive completely or not at all. No existing file is overwritten.

    Args:
        archive: The archive.
        output_directory: Receives the files once all are extracted.
        staging_directory: Holds them until then, and is then removed.
        progress: Shows the progress.

    Raises:
        InputError: If the archive is damaged, if a member is a link, a device or outside the directory, or if
            the disk is full.
    """
    try:
        for name in _stage_members(archive, staging_directory, progress):
            target = output_directory / name
            if not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(staging_directory / name, target)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _stage_members(archive: Path, staging_directory: Path, progress: ProgressReporter) -> list[Path]:
    """Return the members' paths relative to `staging_directory`."""
    names = []
    staging_directory.mkdir(parents=True, exist_ok=True)
    root = staging_directory.resolve()
    members = _iter_zip_members(archive) if archive.suffix == ".zip" else _iter_tar_members(archive)
    with (
        translate_archive_errors(archive),
        closing(members),
        progress.track_task(f"{archive.name} (files)") as advance,
    ):
        for member, content in members:
            prefix = f'is not extracted: its member "{member.name}"'
            if content is None:
                raise InputError(archive, f"{prefix} is a link or a device")
            try:
                path = (root / tarfile.data_filter(member, str(root)).name).resolve()
            except tarfile.FilterError:
                raise InputError(archive, f"{prefix} would be outside the directory") from None
            if member.size > MAX_FILE_BYTES:
                raise InputError(archive, f"{prefix} is too large for an image or a report")
            if member.size + _RESERVED_DISK_BYTES > shutil.disk_usage(root).free:
                raise InputError(
                    staging_directory, "the disk is full; free some space, and fetch again to resume"
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            names.append(path.relative_to(root))
            advance()
    return names


def _iter_zip_members(archive: Path) -> _Members:
    with zipfile.ZipFile(archive) as zip_file:
        for entry in zip_file.infolist():
            if entry.is_dir():
                continue
            member = tarfile.TarInfo(entry.filename.replace("\\", "/"))
            member.size = entry.file_size
            is_regular_file = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG)
            with zip_file.open(entry) as content:
                yield member, content if is_regular_file else None


def _iter_tar_members(archive: Path) -> _Members:
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar_file:
        for member in tar_file:
            if not member.isdir():
                yield member, tar_file.extractfile(member) if member.isfile() else None
        while stream.read(2**20):  # gzip verifies its checksum only at the end of the stream
            pass
