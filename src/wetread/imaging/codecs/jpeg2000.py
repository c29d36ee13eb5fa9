"""Rewrite a JPEG 2000 codestream before it is decoded.

The finest resolution levels hold most of the bits, and no detail that a model receives. OpenJPEG can skip
them, but imagecodecs does not expose that, and Pillow holds the GIL while it decodes. `reduce_resolution`
therefore rewrites the header to describe the smaller image that the first packets form (ITU-T T.800, B.5
and B.12). The decoder never reaches the other packets.
"""

import struct
from collections.abc import Iterator

from wetread.imaging.codecs.codestream import JPEG_2000_START

_SIZ, _COD, _COM, _SOT, _SOD = 0x51, 0x52, 0x64, 0x90, 0x93
# Quantization, HTJ2K's capabilities, length indices and comments.
_RESOLUTION_INDEPENDENT_MARKERS = {0x5C, 0x5D, 0x50, 0x55, 0x57, 0x58, 0x59, _COM}
_LAYER_FIRST_ORDER = 0  # LRCP
_RESOLUTION_FIRST_ORDERS = (1, 2)  # RLCP and RPCL
_PART_2_CAPABILITY = 1 << 15
# Capabilities; the image's size and origin; a tile's size and origin; the component count.
_SIZ_FIELDS = struct.Struct(">H8IH")
# Flags, progression order, layer count, color transform, decomposition level count.
_COD_FIELDS = struct.Struct(">BBHBB")
_PRECINCT_SIZES_OFFSET = 10  # in the COD segment; one byte for each resolution follows
_SOT_SEGMENT_BYTES = 12


def reduce_resolution(data: bytes, max_scale: int) -> tuple[bytes, int]:
    """Drop the finest resolution levels of a codestream.

    Args:
        data: A codestream, or a JP2 file.
        max_scale: The largest acceptable reduction.

    Returns:
        A codestream of the reduced image, and the scale, a power of two. Its sample `n` is centered on the
        image's sample `n * scale`. The scale is 1 for a color image, and where the packets of the coarse
        levels do not all come first.
    """
    start = data.find(JPEG_2000_START)
    segments = dict(_iter_segments(data, start + 2))
    has_palette = b"pclr" in data[:start]
    if max_scale < 2 or has_palette or segments.keys() - _RESOLUTION_INDEPENDENT_MARKERS != {_SIZ, _COD}:
        return data, 1
    capabilities, width, height, left, top, tile_width, tile_height, *_, component_count = (
        _SIZ_FIELDS.unpack_from(segments[_SIZ])
    )
    flags, order, layer_count, transform, level_count = _COD_FIELDS.unpack_from(segments[_COD])
    dropped_count = min(level_count, max_scale.bit_length() - 1)
    scale = 1 << dropped_count
    tiles_offset = _find_first_tile(data)

    is_coarse_first = order in _RESOLUTION_FIRST_ORDERS or (order == _LAYER_FIRST_ORDER and layer_count == 1)
    is_plain_grayscale = (component_count, left, top) == (1, 0, 0) and not capabilities & _PART_2_CAPABILITY
    are_tiles_aligned = all(
        tile_side >= side or tile_side % scale == 0
        for tile_side, side in ((tile_width, width), (tile_height, height))
    )
    if not (is_coarse_first and is_plain_grayscale and are_tiles_aligned):
        return data, 1
    if not _RESOLUTION_INDEPENDENT_MARKERS.issuperset(_iter_tile_markers(data, tiles_offset)):
        return data, 1

    sizes = ((size + scale - 1) // scale for size in (width, height, 0, 0, tile_width, tile_height, 0, 0))
    kept_count = level_count - dropped_count
    segments[_SIZ] = (
        _SIZ_FIELDS.pack(capabilities, *sizes, component_count) + segments[_SIZ][_SIZ_FIELDS.size :]
    )
    segments[_COD] = (
        _COD_FIELDS.pack(flags, order, layer_count, transform, kept_count)
        + segments[_COD][_COD_FIELDS.size : _PRECINCT_SIZES_OFFSET + 1 + kept_count]
    )
    header = (struct.pack(">BBH", 0xFF, marker, 2 + len(body)) + body for marker, body in segments.items())
    return b"".join([JPEG_2000_START[:2], *header, memoryview(data)[tiles_offset:]]), scale


def remove_stray_comments(data: bytes) -> bytes:
    """Return the codestream without comments between or after its tiles, which OpenJPEG rejects."""
    kept_parts = []
    part_start, offset = data.find(JPEG_2000_START), _find_first_tile(data)
    while True:
        if _has_marker(data, offset, _SOT):
            offset = _find_tile_end(data, offset)
        elif _has_marker(data, offset, _COM):
            kept_parts.append(data[part_start:offset])
            part_start = offset = _find_segment_end(data, offset)
        else:
            return b"".join([*kept_parts, data[part_start:]]) if kept_parts else data


def _has_marker(data: bytes, offset: int, marker: int) -> bool:
    return data[offset : offset + 2] == bytes((0xFF, marker))


def _find_segment_end(data: bytes, offset: int) -> int:
    return offset + 2 + int.from_bytes(data[offset + 2 : offset + 4])


def _find_tile_end(data: bytes, offset: int) -> int:
    """The last tile may declare the length 0, which extends to the end of the data."""
    return offset + (int.from_bytes(data[offset + 6 : offset + 10]) or len(data))


def _find_first_tile(data: bytes) -> int:
    offset = data.find(JPEG_2000_START) + 2
    return offset + sum(4 + len(body) for _, body in _iter_segments(data, offset))


def _iter_segments(data: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield the marker and the body of each segment of the header that starts at `offset`."""
    while data[offset + 1] not in (_SOT, _SOD):
        end = _find_segment_end(data, offset)
        yield data[offset + 1], data[offset + 4 : end]
        offset = end


def _iter_tile_markers(data: bytes, offset: int) -> Iterator[int]:
    """Yield the markers of the tiles' headers, which can override the main header."""
    while _has_marker(data, offset, _SOT):
        yield from (marker for marker, _ in _iter_segments(data, offset + _SOT_SEGMENT_BYTES))
        offset = _find_tile_end(data, offset)
