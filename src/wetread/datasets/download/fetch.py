"""Download an open data set from its publisher."""

import os
import re
from pathlib import Path

from wetread.datasets.download.extraction import ARCHIVE_SUFFIXES, extract_archive
from wetread.datasets.download.sources import MANUAL_DOWNLOADS, OPEN_DATASETS, RemoteFile
from wetread.datasets.download.transfer import DownloadError, compute_md5, download_file
from wetread.errors import InputError, WetreadError
from wetread.utils.progress import ProgressReporter

_STATE_DIRECTORY_NAME = ".wetread-fetch"
_HTTP_URL_PATTERN = re.compile(r"https?://[\w-]{1,63}(\.[\w-]{1,63})*(:\d{1,5})?(/[!-~]*)?", re.A)


def fetch_data(
    name: str, folder: str | os.PathLike[str], *, mirror: str | None = None, quiet: bool = False
) -> Path:
    """Download and extract an open data set for `read_dataset`. A second call resumes an interrupted one.

    Args:
        name: `iu-xray`, `nih` or `rocov2`.
        folder: The output directory. No file in it is overwritten.
        mirror: The URL of a directory that holds the publisher's files under their own names.
        quiet: Show no progress.

    Returns:
        The output directory.

    Raises:
        WetreadError: If the set is unknown or needs an agreement, `mirror` is invalid, or a download fails.
        InputError: If the directory cannot be written, or holds a damaged archive.
    """
    name, directory = name.lower().replace("_", "-"), Path(folder)
    if name in MANUAL_DOWNLOADS:
        raise WetreadError(f"{name} {MANUAL_DOWNLOADS[name]}")
    if name not in OPEN_DATASETS:
        raise WetreadError(
            f'there is no data set "{name}". The open ones are {", ".join(OPEN_DATASETS)}; '
            f"for {', '.join(MANUAL_DOWNLOADS)}, this says where to get them"
        )
    if mirror is not None and not _HTTP_URL_PATTERN.fullmatch(mirror):
        raise WetreadError(f'mirror must be a URL that starts with http:// or https://; got "{mirror}"')
    if directory.exists() and not directory.is_dir():
        raise InputError(directory, "is a file; name a directory for the data set")

    source, progress = OPEN_DATASETS[name], ProgressReporter(quiet)
    progress.log(source.credit)
    (directory / _STATE_DIRECTORY_NAME).mkdir(parents=True, exist_ok=True)
    for number, file in enumerate(source.files, 1):
        progress.log(f"{number} of {len(source.files)}: {file.name}")
        url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
        fetch = _fetch_archive if file.name.endswith(ARCHIVE_SUFFIXES) else _fetch_file
        try:
            fetch(file, url, directory, progress)
        except DownloadError as error:
            raise DownloadError(
                f"{error}. Fetch again to resume, or first save {file.name} "
                f"from {source.page_url} into {directory}"
            ) from None
    progress.log(f"{name} is in {directory}. {source.remark}".strip())
    return directory


def _fetch_file(file: RemoteFile, url: str, directory: Path, progress: ProgressReporter) -> None:
    target = directory / file.name
    if not target.exists():
        download_path = directory / _STATE_DIRECTORY_NAME / file.name
        download_file(url, download_path, file.md5, progress)
        download_path.replace(target)


def _fetch_archive(file: RemoteFile, url: str, directory: Path, progress: ProgressReporter) -> None:
    """A copy of the archive that the user saved into `directory` is used instead, and kept."""
    state_directory = directory / _STATE_DIRECTORY_NAME
    user_copy, download_path = directory / file.name, state_directory / file.name
    done_marker, staging_directory = state_directory / f"{file.name}.done", state_directory / "unpacking"
    if done_marker.exists():
        return
    if user_copy.exists():
        if file.md5 and compute_md5(user_copy) != file.md5:
            raise InputError(user_copy, "does not have the publisher's checksum; remove it, and fetch again")
        extract_archive(user_copy, directory, staging_directory, progress)
    else:
        if not download_path.exists():
            download_file(url, download_path, file.md5, progress)
        try:
            extract_archive(download_path, directory, staging_directory, progress)
        except InputError as error:
            if error.source != str(download_path):
                raise
            download_path.unlink()
            raise DownloadError(f"{url} {error.cause}") from None
    done_marker.touch()
    download_path.unlink(missing_ok=True)
