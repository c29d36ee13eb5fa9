"""Download one file, and resume an interrupted transfer."""

import errno
import hashlib
import math
import re
import time
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from wetread.errors import InputError, WetreadError
from wetread.utils.progress import ProgressReporter

_MEGABYTE = 10**6
_TIMEOUT_SECONDS = 60
_RETRY_DELAYS_SECONDS = (1, 5, 20)
_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)
_RETRYABLE_STATUSES = (408, 416, 429, 500, 502, 503, 504)


class DownloadError(WetreadError):
    """A file that its server did not send completely and correctly."""


def download_file(url: str, target: Path, md5: str | None, progress: ProgressReporter) -> None:
    """Download a file, with retries. The retry count restarts whenever an attempt makes progress.

    Args:
        url: The file's URL.
        target: Is written once the file is complete. Until then the bytes are in `target.part`.
        md5: The publisher's checksum, if there is one.
        progress: Shows the progress.

    Raises:
        DownloadError: If the retries are exhausted, or the checksum differs.
        InputError: If the file cannot be written.
    """
    partial_path = target.with_name(f"{target.name}.part")
    validator_path = target.with_name(f"{target.name}.version")
    failure_count = max_size = 0
    while True:
        try:
            _request_remainder(url, partial_path, validator_path, progress)
            break
        except (OSError, HTTPException) as error:
            if isinstance(error, OSError) and error.errno in _DISK_ERRNOS:
                raise InputError.from_os_error(partial_path, error) from None
            status = error.code if isinstance(error, HTTPError) else None
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                partial_path.unlink(missing_ok=True)  # it is at least as long as the server's file
            if _get_file_size(partial_path) > max_size:
                failure_count, max_size = 0, _get_file_size(partial_path)
            reason = getattr(error, "reason", error)
            if failure_count == len(_RETRY_DELAYS_SECONDS) or status not in (None, *_RETRYABLE_STATUSES):
                raise DownloadError(f"{url} cannot be downloaded: {reason}") from None
            progress.log(f"{target.name}: {reason}; trying again")
            time.sleep(_RETRY_DELAYS_SECONDS[failure_count])
            failure_count += 1
    validator_path.unlink(missing_ok=True)
    if md5 and compute_md5(partial_path) != md5:
        partial_path.unlink()
        raise DownloadError(f"{url} gave a file that does not have the publisher's checksum")
    partial_path.replace(target)


def compute_md5(path: Path) -> str:
    """Return a file's MD5 checksum in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _request_remainder(
    url: str, partial_path: Path, validator_path: Path, progress: ProgressReporter
) -> None:
    """Append the rest of the file to `partial_path`. `validator_path` holds its ETag or modification time."""
    headers = {"User-Agent": "wetread"}
    offset = _get_file_size(partial_path)
    if offset:
        headers["Range"] = f"bytes={offset}-"
        if _get_file_size(validator_path):  # if the file has changed, the server then sends all of it
            headers["If-Range"] = validator_path.read_text(encoding="latin-1")
    response: HTTPResponse
    with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as response:
        if response.headers.get_content_type() == "text/html":
            raise DownloadError(f"{url} gave a web page, not the file")
        if response.status == HTTPStatus.PARTIAL_CONTENT:
            total_size = _parse_total_size(response, offset, partial_path)
            progress.log(f"{partial_path.stem}: resuming from {offset / _MEGABYTE:,.1f} MB")
        else:
            offset, total_size = 0, response.length
        total_megabytes = math.ceil(total_size / _MEGABYTE) if total_size else None
        with (
            partial_path.open("ab" if offset else "wb") as file,
            progress.track_task(f"{partial_path.stem} (MB)", total_megabytes) as advance,
        ):
            etag = response.headers.get("ETag", "")
            is_strong_etag = etag.startswith('"')
            validator = etag if is_strong_etag else response.headers.get("Last-Modified", "")
            validator_path.write_text(validator, encoding="latin-1")
            for _ in range(offset // _MEGABYTE):
                advance()
            while chunk := response.read(_MEGABYTE):
                file.write(chunk)
                advance()
    size = _get_file_size(partial_path)
    if total_size is not None and size != total_size:
        raise HTTPException(f"the connection ended after {size:,} of {total_size:,} bytes")


def _parse_total_size(response: HTTPResponse, offset: int, partial_path: Path) -> int | None:
    """Return the whole file's size from a partial response, which must start at `offset`."""
    match = re.fullmatch(rf"bytes {offset}-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
    if not match:
        partial_path.unlink(missing_ok=True)
        raise HTTPException(f"the server sent a range that does not start at byte {offset}")
    if match[1] != "*":
        return int(match[1])
    return offset + response.length if response.length else None


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
