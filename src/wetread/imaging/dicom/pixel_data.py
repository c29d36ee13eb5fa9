"""Decode DICOM pixel data, in any common transfer syntax, to stored values."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames, get_frame
from pydicom.pixels.decoders.base import get_decoder

from wetread.errors import InputError
from wetread.imaging.arrays import compute_reduction_factor
from wetread.imaging.codecs import codestream, jpeg2000
from wetread.imaging.codecs.codestream import CodestreamHeader
from wetread.imaging.dicom.metadata import PIXEL_KEYWORDS, DicomMetadata
from wetread.imaging.image import check_image_size, resolve_frame_index

_CODESTREAM_SYNTAXES = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
DECODABLE_SYNTAXES = frozenset({*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_CODESTREAM_SYNTAXES})

_ITEM_TAG = b"\xfe\xff\x00\xe0"
_EMPTY_OFFSET_TABLE = _ITEM_TAG + bytes(4)
_IMAGE_PIXEL_GROUP = 0x0028
_OPENJPEG_BYTES_PER_SAMPLE = 8  # it holds each sample as int32 twice


@dataclass(frozen=True)
class StoredFrame:
    """The decoded samples of one frame.

    Attributes:
        values: Of shape `(rows, columns)` or `(rows, columns, 3)`. Integers are unsigned, with every bit as
            it was stored.
        photometric: The Photometric Interpretation of `values`.
        bits: Bits Stored.
        is_signed: Whether the stored bits are in two's complement.
        full_shape: The frame's rows and columns.
        shift: The number of unused bits below the stored ones.
        step: If above 1, `values` is a low-pass filtered sample of every `step`-th pixel.
    """

    values: NDArray[Any]
    photometric: str
    bits: int
    is_signed: bool
    full_shape: tuple[int, int]
    shift: int = 0
    step: int = 1

    def extract_stored_values(self, raw_values: NDArray[Any]) -> NDArray[np.float64]:
        """Return the numbers that `raw_values` encode: their stored bits, sign-extended."""
        if raw_values.dtype.kind == "f":
            return raw_values.astype(np.float64)
        sign_bit = 1 << (self.bits - 1) if self.is_signed else 0
        stored_bits = (raw_values.astype(np.int64) >> self.shift) & ((1 << self.bits) - 1)
        return ((stored_bits ^ sign_bit) - sign_bit).astype(np.float64)


def copy_pixel_tags(metadata: DicomMetadata) -> Dataset:
    """Return a new data set with the tags that describe the pixels, and the file meta that pydicom needs."""
    tags = metadata.dataset.group_dataset(_IMAGE_PIXEL_GROUP)
    tags.ensure_file_meta()
    tags.file_meta.TransferSyntaxUID = metadata.transfer_syntax
    return tags


def decode_frame(name: str, metadata: DicomMetadata, frame_index: int, side: int) -> StoredFrame:
    """Decode one frame, and no other.

    Args:
        name: The image's name.
        metadata: A data set with its pixel data.
        frame_index: The frame to decode.
        side: Detail that a short side of this many pixels does not need may be skipped.

    Returns:
        The frame's samples.

    Raises:
        InputError: If the transfer syntax is unsupported, or the pixel data is truncated or too large.
    """
    syntax = metadata.transfer_syntax
    if syntax not in DECODABLE_SYNTAXES:
        raise InputError(name, f"unsupported transfer syntax: {syntax.name}")
    photometric = metadata.get_code("PhotometricInterpretation") or "MONOCHROME2"
    bits = int(metadata.get_number("BitsStored") or metadata.dataset.BitsAllocated)
    is_signed = metadata.get_number("PixelRepresentation") == 1
    if syntax in _CODESTREAM_SYNTAXES:
        # Palette indices and padding values are not intensities, so filtering would corrupt them.
        needs_exact_values = (
            photometric == "PALETTE COLOR" or metadata.get_number("PixelPaddingValue") is not None
        )
        data = _extract_compressed_frame(metadata, frame_index)
        return _decode_codestream(
            name, data, photometric, bits, is_signed, None if needs_exact_values else side
        )

    columns, rows = metadata.size
    shape = (rows, columns, int(metadata.get_number("SamplesPerPixel") or 1))
    if syntax == uid.RLELossless:
        values = _decode_rle(name, metadata, frame_index, shape)
    else:
        values = _decode_uncompressed(name, metadata, frame_index, shape, photometric)
    shift = int(metadata.get_number("HighBit") or 0) + 1 - bits  # positive only under a retired standard
    if shift <= 0 or values.max() < 1 << bits:
        shift = 0
    return StoredFrame(values, photometric, bits, is_signed, (rows, columns), shift)


def _extract_compressed_frame(metadata: DicomMetadata, frame_index: int) -> bytes:
    """Some devices omit the item tags of a single frame, or the Basic Offset Table."""
    pixel_data: bytes = metadata.dataset.PixelData
    if metadata.frame_count == 1 and not pixel_data.startswith(_ITEM_TAG):
        return pixel_data
    if pixel_data.startswith((codestream.JPEG_START, codestream.JPEG_2000_START), len(_EMPTY_OFFSET_TABLE)):
        pixel_data = _EMPTY_OFFSET_TABLE + pixel_data
    if metadata.frame_count > 1:
        return get_frame(pixel_data, frame_index, number_of_frames=metadata.frame_count)
    return next(generate_frames(pixel_data, number_of_frames=1))


def _decode_uncompressed(
    name: str, metadata: DicomMetadata, frame_index: int, shape: tuple[int, int, int], photometric: str
) -> NDArray[Any]:
    dataset, frame_count = metadata.dataset, metadata.frame_count
    element = next(dataset[keyword] for keyword in PIXEL_KEYWORDS if dataset.get(keyword))
    rows, columns, sample_count = shape
    stored_sample_count = 2 if photometric == "YBR_FULL_422" else sample_count
    expected_size = frame_count * rows * columns * stored_sample_count * dataset.BitsAllocated // 8
    size = len(element.value)
    if size < expected_size:
        raise InputError(name, f"truncated: it has {size:,} of {expected_size:,} bytes of pixel data")
    if frame_count == 1:  # Number of Frames may be missing from a file that has several
        resolve_frame_index(name, (size - expected_size % 2) // max(expected_size, 1), None)
    options: dict[str, Any] = {
        "pixel_keyword": element.keyword,
        "pixel_vr": element.VR,
        "rows": rows,
        "columns": columns,
        "number_of_frames": frame_count,
        "samples_per_pixel": sample_count,
        "planar_configuration": int(metadata.get_number("PlanarConfiguration") or 0),
        "photometric_interpretation": photometric,
        "bits_allocated": dataset.BitsAllocated,
        # Declaring every bit as stored and unsigned makes pydicom leave the values unchanged.
        "bits_stored": dataset.BitsAllocated,
        "pixel_representation": 0,
        "view_only": True,
    }
    values, _ = get_decoder(metadata.transfer_syntax).as_array(
        element.value, index=frame_index if frame_count > 1 else None, raw=True, **options
    )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(name, "holds values that are not finite (NaN or infinity)")
    return values


def _decode_rle(
    name: str, metadata: DicomMetadata, frame_index: int, shape: tuple[int, int, int]
) -> NDArray[Any]:
    dtype = np.dtype(f"u{metadata.dataset.BitsAllocated // 8}")
    rows, columns, sample_count = shape
    data = _extract_compressed_frame(metadata, frame_index)
    values = np.frombuffer(imagecodecs.dicomrle_decode(data, dtype), dtype)
    if len(values) < rows * columns * sample_count:
        raise InputError(name, codestream.TRUNCATED_MESSAGE)
    planes = values.reshape(sample_count, -1)[:, : rows * columns].reshape(sample_count, rows, columns)
    return planes[0] if sample_count == 1 else planes.transpose(1, 2, 0)


def _decode_codestream(
    name: str, data: bytes, photometric: str, bits: int, is_signed: bool, side: int | None
) -> StoredFrame:
    """Decode with the codec that the codestream names, at full resolution if `side` is None.

    Where the codestream and the DICOM header disagree, the codestream takes precedence.
    """
    header = codestream.parse_codestream(name, data)
    check_image_size(name, header.rows, header.columns)
    step, shape = 1, (header.rows, header.columns)
    is_sign_ambiguous = header.frame_marker == codestream.JPEG_2000 and header.is_signed != is_signed
    if header.frame_marker == codestream.JPEG_2000:
        # With the wrong sign, values wrap around, and filtering would mix the two ends of the range.
        max_scale = compute_reduction_factor(shape, side) if side and not is_sign_ambiguous else 1
        values, step = _decode_jpeg_2000(data, header, max_scale)
    elif header.frame_marker == codestream.JPEG_LS:
        values = imagecodecs.jpegls_decode(data)
    else:
        color_space = None
        if photometric.startswith("YBR") and header.frame_marker != codestream.JPEG_LOSSLESS:
            photometric = "RGB"  # libjpeg converts it
        elif photometric == "RGB" and b"JFIF" not in data[:16]:
            color_space = "RGB"  # libjpeg would assume YCbCr
        decode = partial(imagecodecs.jpeg_decode, colorspace=color_space, outcolorspace=color_space)
        values = codestream.decode_jpeg(name, data, header.bits, decode)

    values = values.view(f"u{values.itemsize}")
    if header.frame_marker == codestream.JPEG_LOSSLESS or int(values.max()) >> bits == 0:
        bits = min(bits, header.bits)  # lossless JPEG can include overlay bits
    else:
        bits = header.bits  # Bits Stored is wrong, or a lossy codec overshot it
    stored = StoredFrame(values, photometric, bits, is_signed, shape, step=step)
    if is_sign_ambiguous:
        return min(stored, replace(stored, is_signed=header.is_signed), key=_compute_total_variation)
    return stored


def _decode_jpeg_2000(data: bytes, header: CodestreamHeader, max_scale: int) -> tuple[NDArray[Any], int]:
    data, scale = jpeg2000.reduce_resolution(jpeg2000.remove_stray_comments(data), max_scale)
    try:
        return imagecodecs.jpeg2k_decode(data, planar=False), scale  # OpenJPEG also decodes HTJ2K
    except imagecodecs.Jpeg2kError:
        # OpenJPEG reports a failed allocation as it reports damage. This raises MemoryError if that was it.
        sample_count = header.rows * header.columns * header.channel_count // scale**2
        np.empty(sample_count * _OPENJPEG_BYTES_PER_SAMPLE + 2 * len(data), np.uint8)
        raise


def _compute_total_variation(stored: StoredFrame) -> float:
    """With the wrong sign, a smooth image has a jump wherever its values wrap around."""
    return float(np.abs(np.diff(stored.extract_stored_values(stored.values[::16]), axis=1)).sum())
