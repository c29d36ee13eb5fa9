"""Find the studies of an archive: this process lists the files, and the cluster scans their headers."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from wetread.cluster.executor import map_on_cluster
from wetread.cluster.object_storage import download_file, list_files
from wetread.cluster.temporary_directory import create_temporary_directory
from wetread.errors import InputError
from wetread.imaging.file_type import is_dicom
from wetread.imaging.studies.directory_walk import walk_directory
from wetread.imaging.studies.grouping import (
    FileScan,
    Study,
    find_images,
    group_studies,
    is_remote_path,
    scan_file,
)

_MAX_CHUNK_SIZE = 500
_HEADER_BYTES = 2**16  # a remote file is downloaded completely only if its header is longer


def find_studies(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    on_scan: Callable[[FileScan], object] | None = None,
) -> list[Study]:
    """Find the same studies as `wetread.imaging.find_studies`, scanning the headers on the cluster.

    Args:
        paths: Files, directories, or URLs such as s3://bucket/path.
        on_scan: Called with the result for each scanned file.

    Raises:
        InputError: A URL is unreachable or has no images.
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    sources = [os.fspath(path) for path in paths]
    local_sources = [source for source in sources if not is_remote_path(source)]
    remote_files = {url: list_files(url) for url in filter(is_remote_path, sources)}
    visited: set[str] = set()
    local_files = [file for source in local_sources for file, _ in walk_directory(source, visited)]
    files = list(dict.fromkeys(chain(local_files, *remote_files.values())))

    scans = {}
    results = map_on_cluster(partial(_scan_files, Path.cwd()), files, _MAX_CHUNK_SIZE, lambda _: FileScan())
    for file, scan in zip(files, results, strict=True):
        scans[file] = scan
        if on_scan:
            on_scan(scan)

    study_uids = dict(find_images(local_sources, lambda path: scans.get(path) or scan_file(path)))
    for url, listing in remote_files.items():
        images = [file for file in listing if scans[file].is_image or file == url]
        if not images:
            raise InputError(url, "the directory contains no images")
        study_uids |= {file: scans[file].uid for file in images}
    return list(group_studies(study_uids.items()))


def _scan_files(working_directory: Path, files: Sequence[str]) -> list[FileScan]:
    with create_temporary_directory() as directory:
        return [
            _scan_remote_file(file, directory / "file")
            if is_remote_path(file)
            else scan_file(str(working_directory / file))
            for file in files
        ]


def _scan_remote_file(url: str, local_path: Path) -> FileScan:
    try:
        is_complete = download_file(url, local_path, _HEADER_BYTES)
        if not is_complete and is_dicom(str(local_path)) and scan_file(str(local_path)) == FileScan():
            download_file(url, local_path)
    except InputError:  # the error is reported when the study is read
        return FileScan()
    return scan_file(str(local_path))
