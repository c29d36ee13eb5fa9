"""Read the JSON files and archives that data sets hold."""

import codecs
import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from wetread.errors import InputError

_Value = TypeVar("_Value")

_MAX_REPORT_BYTES = 2**22
_ARCHIVE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
)


def read_json(path: Path, adapter: TypeAdapter[_Value], description: str) -> _Value:
    """Read and validate a JSON file.

    Args:
        path: The file.
        adapter: Validates the content.
        description: What the file should hold, for the error message.

    Returns:
        The validated content.

    Raises:
        InputError: If the file cannot be read, or is invalid.
    """
    try:
        return adapter.validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        cause = f"{location}: {first_error['msg']}" if location else first_error["msg"]
        raise InputError(path, f"is not JSON with {description} ({cause})") from None
    except OSError as error:
        raise InputError.from_os_error(path, error) from None


def read_archive_members(archive: Path, suffix: str) -> Iterator[tuple[str, bytes]]:
    """Yield the base name and the content of each report in a zip or tar archive whose name ends in `suffix`.

    Raises:
        InputError: If the archive is damaged, or a member is too large to be a report.
    """

    def is_report(member_name: str, size: int) -> bool:
        name = PurePosixPath(member_name).name
        if not name.endswith(suffix) or name.startswith("."):
            return False
        if size > _MAX_REPORT_BYTES:
            raise InputError(archive, f"{member_name} is too large to be a report ({size:,} bytes)")
        return True

    with translate_archive_errors(archive):
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zip_file:
                for entry in zip_file.infolist():
                    if is_report(entry.filename, entry.file_size):
                        yield PurePosixPath(entry.filename).name, zip_file.read(entry)
        else:
            with tarfile.open(archive) as tar_file:
                for member in filter(tarfile.TarInfo.isfile, tar_file):
                    if is_report(member.name, member.size) and (content := tar_file.extractfile(member)):
                        yield PurePosixPath(member.name).name, content.read()


@contextmanager
def translate_archive_errors(archive: Path) -> Iterator[None]:
    """Raise the exceptions of the archive libraries as an `InputError` about `archive`."""
    try:
        yield
    except _ARCHIVE_ERRORS as error:
        raise InputError(archive, f"is damaged or truncated; download it again ({error})") from None
