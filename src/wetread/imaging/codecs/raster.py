"""Convert PNG, JPEG, TIFF, WebP and BMP files, and Pillow images, to an `Image`."""

import io
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageFile
from numpy.typing import NDArray
from PIL.ExifTags import Base as ExifTag

from wetread.errors import InputError
from wetread.imaging.arrays import apply_exif_orientation, convert_array
from wetread.imaging.codecs import codestream
from wetread.imaging.image import MAX_PIXELS, Frame, Image, check_image_size, resolve_frame_index

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_PNG_SIGNATURE = b"\x89PNG"
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PILLOW_FORMATS = {_PNG_SIGNATURE: "PNG", _JPEG_SIGNATURE: "JPEG", b"BM": "BMP", b"RIFF": "WEBP"}
_PNG_END_CHUNK = b"IEND\xaeB`\x82"
_EXIF_SEGMENT = re.compile(rb"\xff\xe1(..)Exif\0\0", re.S)
_HIGH_DEPTH_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")  # `convert` would clip these to 8 bits
_SUSPICIOUS_COMPRESSION_RATIO = 100

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # libpng logs warnings, and raises errors


def load_raster_file(path: str, frame: Frame, side: int) -> Image:
    """Decode a file that is not DICOM. `load_image` documents the arguments.

    Raises:
        InputError: If the file is not a supported image, is too large, or is truncated.
    """
    with Path(path).open("rb") as stream:
        signature = stream.read(4)
    if signature in _TIFF_SIGNATURES:
        from wetread.imaging.codecs.tiff import read_tiff  # tifffile is slow to import

        return convert_array(path, read_tiff(path, frame), side)
    if signature.startswith(_JPEG_SIGNATURE):
        resolve_frame_index(path, 1, frame)
        return convert_array(path, _read_jpeg(path), side)
    with _open_with_pillow(path, signature) as image:
        _seek_frame(path, image, frame)
        data = Path(path).read_bytes()
        if _is_truncated(image, data):
            raise InputError(path, f"truncated: the {image.format} file ends early")
        pixels = _decode_with_libpng(data) if _needs_libpng(image, data) else _extract_pixels(image)
        return convert_array(path, apply_exif_orientation(pixels, _get_orientation(image)), side)


def convert_pillow_image(name: str, image: PIL.Image.Image, frame: Frame, side: int) -> Image:
    """Convert a Pillow image, and leave it at its current frame. `load_image` documents the arguments.

    Raises:
        InputError: If the image is too large, or lacks the frame.
    """
    original_frame = image.tell()
    try:
        _seek_frame(name, image, frame)
        pixels = _extract_pixels(image)  # Pillow orients a TIFF as it loads it, and then drops the tag
        return convert_array(name, apply_exif_orientation(pixels, _get_orientation(image)), side)
    finally:
        if image.tell() != original_frame:
            image.seek(original_frame)


def _read_jpeg(path: str) -> NDArray[Any]:
    """Pillow reads neither JPEG-LS nor more than 8 bits, which DICOM tools write when they export pixels."""
    data = Path(path).read_bytes()
    header = codestream.parse_codestream(path, data)
    check_image_size(path, header.rows, header.columns)
    if header.frame_marker != codestream.JPEG_LS and header.bits == 8:
        with _open_with_pillow(path, _JPEG_SIGNATURE) as image:
            orientation = _get_orientation(image)
        return apply_exif_orientation(codestream.decode_jpeg(path, data, 8, _decode_8_bit_jpeg), orientation)

    import imagecodecs

    if header.frame_marker == codestream.JPEG_LS:
        pixels = imagecodecs.jpegls_decode(data)
    else:
        pixels = codestream.decode_jpeg(path, data, header.bits, imagecodecs.jpeg_decode)
    exif = PIL.Image.Exif()
    if match := _EXIF_SEGMENT.search(data, 0, header.data_offset):
        exif.load(data[match.end(1) : match.start(1) + int.from_bytes(match[1])])
    return apply_exif_orientation(pixels, exif.get(ExifTag.Orientation))


def _open_with_pillow(path: str, signature: bytes) -> PIL.ImageFile.ImageFile:
    # Given several formats to try, Pillow would import all of its plugins.
    formats = [name for prefix, name in _PILLOW_FORMATS.items() if signature.startswith(prefix)]
    try:
        return PIL.Image.open(path, formats=formats)
    except PIL.Image.DecompressionBombError:
        raise InputError(path, f"too large: the limit is {MAX_PIXELS // 10**6} megapixels") from None
    except PIL.UnidentifiedImageError:
        if signature.startswith((_PNG_SIGNATURE, _JPEG_SIGNATURE)):
            raise InputError(path, "damaged or truncated, or an unsupported variant of its format") from None
        raise InputError(path, "not an image (DICOM, PNG, JPEG, TIFF, WebP or BMP)") from None


def _seek_frame(name: str, image: PIL.Image.Image, frame: Frame) -> None:
    frame_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # MPO: a JPEG with previews
    index = resolve_frame_index(name, frame_count, frame)
    if frame_count > 1:
        image.seek(index)
    check_image_size(name, image.height, image.width)


def _get_orientation(image: PIL.Image.Image) -> int | None:
    return image.getexif().get(ExifTag.Orientation)


def _is_truncated(image: PIL.Image.Image, data: bytes) -> bool:
    """Pillow's own check is disabled once any library sets `LOAD_TRUNCATED_IMAGES`."""
    if image.format == "BMP":
        return int.from_bytes(data[2:6], "little") > len(data)
    return image.format == "PNG" and data.rfind(_PNG_END_CHUNK) < 0


def _needs_libpng(image: PIL.ImageFile.ImageFile, data: bytes) -> bool:
    """Pillow is faster, but keeps only the high byte of 16-bit color, and leaves missing rows black."""
    if image.format != "PNG" or image.tell() > 0:
        return False
    is_16_bit_color = "RGB" in image.mode and ";16" in str(image.tile[0].args)
    return is_16_bit_color or _SUSPICIOUS_COMPRESSION_RATIO * len(data) < image.width * image.height


def _decode_with_libpng(data: bytes) -> NDArray[Any]:
    import imagecodecs

    pixels: NDArray[Any] = imagecodecs.png_decode(data)
    is_gray_with_alpha = pixels.shape[2:] == (2,)
    return pixels[..., 0] if is_gray_with_alpha else pixels


def _decode_8_bit_jpeg(data: bytes) -> NDArray[Any]:
    return _extract_pixels(PIL.Image.open(io.BytesIO(data), formats=["JPEG"]))


def _extract_pixels(image: PIL.Image.Image) -> NDArray[Any]:
    if image.mode not in _HIGH_DEPTH_MODES:
        return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    pixels = np.asarray(image)
    is_white_zero = image.format == "TIFF" and image.getexif().get(ExifTag.PhotometricInterpretation) == 0
    if is_white_zero:  # Pillow inverts only images of up to 8 bits
        return -pixels if image.mode == "F" else ~pixels
    return pixels
