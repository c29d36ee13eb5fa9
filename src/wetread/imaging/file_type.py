"""Detect a file's type from its first bytes."""

import os
import stat
from pathlib import Path

from wetread.errors import InputError

MAX_FILE_BYTES = 2**30
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".dcm", ".tif", ".tiff", ".bmp", ".webp")

_HEAD_BYTES = 132  # DICOM's preamble and prefix
_FIRST_DICOM_GROUPS = (b"\2\0", b"\x08\0", b"\0\x08")
# PDF, ZIP (Office documents), OLE (older Office documents), a Windows program, and UTF-16 text.
_DOCUMENT_SIGNATURES = (b"%PDF", b"PK\3\4", b"\xd0\xcf\x11\xe0", b"MZ", b"\xff\xfe")
_CONTROL_BYTES = frozenset(range(32)) - frozenset(b"\t\n\r\f")


def is_dicom(path: str) -> bool:
    """Return whether a file starts as DICOM does, with or without a preamble.

    Raises:
        InputError: If `path` is not a regular file, is empty, or exceeds `MAX_FILE_BYTES`.
        OSError: If the file cannot be read.
    """
    return _has_dicom_signature(_read_head(path))


def is_non_image_file(path: str, name: str | None = None) -> bool:
    """Return whether a file is certainly not an image, such as a README, a PDF or a program.

    A damaged image, or one in an unsupported format, is not such a file, and must be reported.

    Args:
        path: The file.
        name: Its original name, if that differs. A name with an image's suffix always gives False.
    """
    if (name or path).lower().endswith(IMAGE_SUFFIXES):
        return False
    try:
        head = _read_head(path)
    except (InputError, OSError):
        return False
    if _has_dicom_signature(head):
        return False
    return head.startswith(_DOCUMENT_SIGNATURES) or _CONTROL_BYTES.isdisjoint(head)


def _read_head(path: str) -> bytes:
    """Pipes and devices are never opened, because that can block."""
    file = Path(path)
    status = file.stat()
    if stat.S_ISDIR(status.st_mode):
        os.scandir(path).close()  # raises if the directory cannot be listed
        raise InputError(path, "a directory in which no image was found")
    if not stat.S_ISREG(status.st_mode):
        raise InputError(path, "not a regular file")
    if status.st_size == 0:
        raise InputError(path, "the file is empty")
    if status.st_size > MAX_FILE_BYTES:
        raise InputError(path, f"too large: the limit for a file is {MAX_FILE_BYTES >> 30} GiB")
    with file.open("rb", buffering=0) as stream:
        return stream.read(_HEAD_BYTES)


def _has_dicom_signature(head: bytes) -> bool:
    if head[128:] == b"DICM":
        return True
    # Without a preamble, a tag of group 2 or 8 is followed by a VR (explicit) or a short length (implicit).
    return head[:2] in _FIRST_DICOM_GROUPS and (head[4:6].isupper() or head[5:8] == b"\0\0\0")
