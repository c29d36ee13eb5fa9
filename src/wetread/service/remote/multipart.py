"""The `multipart/related` bodies in which DICOMweb carries DICOM files."""

import secrets
from collections.abc import Iterable

from python_multipart.exceptions import MultipartParseError
from python_multipart.multipart import MultipartParser, parse_options_header

DICOM_MULTIPART_TYPE = 'multipart/related; type="application/dicom"'
DICOM_JSON_TYPE = "application/dicom+json"


class MediaTypeError(ValueError):
    """A body's media type is not `DICOM_MULTIPART_TYPE`."""


def encode_multipart(files: Iterable[bytes]) -> tuple[str, bytes]:
    """Return the Content-Type and the body of a message with the DICOM `files`."""
    boundary = secrets.token_hex(16)
    part_header = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    parts = [part_header + file + b"\r\n" for file in files]
    body = b"".join([*parts, f"--{boundary}--\r\n".encode()])
    return f"{DICOM_MULTIPART_TYPE}; boundary={boundary}", body


def decode_multipart(content_type: str, body: bytes) -> list[bytes]:
    """Split a message into its DICOM files.

    Args:
        content_type: The message's Content-Type header.
        body: The message's body.

    Returns:
        The content of each part.

    Raises:
        MediaTypeError: `content_type` is not `DICOM_MULTIPART_TYPE`.
        ValueError: The body is malformed or truncated.
    """
    media_type, parameters = parse_options_header(content_type)
    part_type = parameters.get(b"type", b"application/dicom")
    if (media_type.lower(), part_type.lower()) != (b"multipart/related", b"application/dicom"):
        raise MediaTypeError(f"the Content-Type must be {DICOM_MULTIPART_TYPE}")
    boundary = parameters.get(b"boundary")
    if not boundary:
        raise ValueError("the Content-Type has no boundary parameter")
    parts: list[bytearray] = []
    is_complete = False

    def append_data(data: bytes, start: int, end: int) -> None:
        parts[-1] += data[start:end]

    def mark_complete() -> None:
        nonlocal is_complete
        is_complete = True

    parser = MultipartParser(
        boundary,
        {
            "on_part_begin": lambda: parts.append(bytearray()),
            "on_part_data": append_data,
            "on_end": mark_complete,
        },
    )
    preamble_length = max(0, body.find(b"--" + boundary))  # RFC 2046 allows one, and the parser does not.
    try:
        parser.write(body[preamble_length:])
    except MultipartParseError:
        raise ValueError("the multipart body is malformed") from None
    if not is_complete:
        raise ValueError("the multipart body is truncated: it has no closing boundary")
    return [bytes(part) for part in parts]
