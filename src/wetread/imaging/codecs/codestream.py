"""Parse the header of a JPEG, JPEG-LS or JPEG 2000 codestream, and detect truncation."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError

JPEG_LS = 0xF7
JPEG_LOSSLESS = 0xC3
JPEG_2000 = 0x51
JPEG_START = b"\xff\xd8"
JPEG_2000_START = b"\xff\x4f\xff\x51"
END_MARKER = b"\xff\xd9"  # the same in all three formats, and never part of the entropy-coded data
TRUNCATED_MESSAGE = "truncated: the compressed image ends early"

_FRAME_MARKERS = {*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC}  # ITU-T T.81, table B.1
_DATA_MARKERS = (0xDA, 0x90)  # the start of a scan, and of a JPEG 2000 tile
_FILL_BYTES = (0x00, 0xFF)
_MAX_CHANNELS = 4


@dataclass(frozen=True)
class CodestreamHeader:
    """The frame header of a codestream.

    Attributes:
        frame_marker: Identifies the coding process, such as `JPEG_LS`.
        rows: The image's height.
        columns: The image's width.
        bits: Bits per sample.
        is_signed: Whether the samples are signed, which only JPEG 2000 declares.
        channel_count: Samples per pixel.
        data_offset: The offset of the first scan or tile.
    """

    frame_marker: int
    rows: int
    columns: int
    bits: int
    is_signed: bool
    channel_count: int
    data_offset: int = 0


def parse_codestream(name: str, data: bytes) -> CodestreamHeader:
    """Return the frame header of the codestream `data` of the image `name`.

    Raises:
        InputError: If the header or the end marker is missing, or there are more than four channels. Some
            codecs would fill in a truncated image.
    """
    offset = 2 if data.startswith(JPEG_START) else data.find(JPEG_2000_START) + 2
    if offset < 2:
        raise InputError(name, "damaged: the compressed image has no header")
    header = None
    while (offset := data.find(b"\xff", offset)) >= 0 and offset + 4 <= len(data):
        marker, length = struct.unpack_from(">xBH", data, offset)
        if marker in _FILL_BYTES:
            offset += 1
            continue
        if marker in _DATA_MARKERS or offset + 2 + length > len(data):
            break
        if marker == JPEG_2000:
            right, bottom, left, top, channel_count, depth = struct.unpack_from(">4I16xHB", data, offset + 6)
            bits, is_signed = (depth & 0x7F) + 1, depth > 0x7F
            header = CodestreamHeader(marker, bottom - top, right - left, bits, is_signed, channel_count)
        elif marker in _FRAME_MARKERS:
            bits, rows, columns, channel_count = struct.unpack_from(">BHHB", data, offset + 4)
            header = CodestreamHeader(marker, rows, columns, bits, False, channel_count)
        offset += 2 + length
    if header is None or data.rfind(END_MARKER, offset) < 0:
        raise InputError(name, TRUNCATED_MESSAGE)
    if header.channel_count > _MAX_CHANNELS:
        raise InputError(name, f"has {header.channel_count} channels; grayscale has 1, and color 3 or 4")
    return replace(header, data_offset=offset)


def decode_jpeg(name: str, data: bytes, bits: int, decode: Callable[[bytes], NDArray[Any]]) -> NDArray[Any]:
    """Decode a JPEG, and detect one that was truncated before its end marker.

    Args:
        name: The image's name.
        data: The codestream.
        bits: Bits per sample.
        decode: A decoder that is based on libjpeg, which fills missing data with mid gray.

    Returns:
        The result of `decode`.

    Raises:
        InputError: If the entropy-coded data is truncated.
    """
    pixels = decode(data)
    if np.all(pixels[-1, -1] == 1 << (bits - 1)):
        # The decoder reads appended bytes only if data is missing.
        extended = data[: data.rfind(END_MARKER)] + bytes(range(1, 65)) + END_MARKER
        if not np.array_equal(pixels, decode(extended)):
            raise InputError(name, TRUNCATED_MESSAGE)
    return pixels
