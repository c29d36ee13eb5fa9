"""Read a TIFF file at its full bit depth."""

import logging
from typing import Any

import numpy as np
import PIL.Image
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC

from wetread.errors import InputError
from wetread.imaging.arrays import apply_exif_orientation
from wetread.imaging.file_type import MAX_FILE_BYTES
from wetread.imaging.image import Frame, check_image_size, resolve_frame_index

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs invalid tags, and raises errors


def read_tiff(path: str, frame: Frame) -> NDArray[Any]:
    """Return the upright grayscale or RGB values of one page. Thumbnails and masks are not pages.

    Raises:
        InputError: If the file is too large or truncated, lacks the page, or has an unsupported color space.
    """
    with tifffile.TiffFile(path) as file:
        all_pages = [page.aspage() for page in file.pages]
        pages = [page for page in all_pages if not (page.is_reduced or page.is_mask)] or all_pages
        if not pages:
            raise InputError(path, "damaged or truncated: the TIFF file has no page")
        page = pages[resolve_frame_index(path, len(pages), frame)]
        _check_page(path, page, file.filehandle.size)
        planes = page.asarray(squeeze=False, maxworkers=1)  # (planes, depth, rows, columns, samples)
        resolve_frame_index(path, planes.shape[1], None)  # raises if the page is a volume
        samples = planes[0, 0] if len(planes) == 1 else np.moveaxis(planes[:, 0, :, :, 0], 0, 2)
        pixels = _convert_color_space(path, page, samples)
        return apply_exif_orientation(pixels, page.tags.valueof("Orientation"))


def _check_page(path: str, page: tifffile.TiffPage, file_size: int) -> None:
    rows, columns = max(page.imagelength, page.tilelength), max(page.imagewidth, page.tilewidth)
    check_image_size(path, rows, columns)
    bit_count = rows * columns * page.imagedepth * page.samplesperpixel * np.max(page.bitspersample)
    if bit_count > 8 * MAX_FILE_BYTES:
        raise InputError(path, f"too large: it inflates to more than {MAX_FILE_BYTES >> 30} GiB")
    # tifffile would leave a missing strip or tile black.
    chunk_ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if len(chunk_ends) < np.prod(page.chunked) or max(chunk_ends) > file_size:
        raise InputError(path, "truncated: the TIFF file ends early")


def _convert_color_space(path: str, page: tifffile.TiffPage, samples: NDArray[Any]) -> NDArray[Any]:
    """Convert `samples` of shape `(rows, columns, samples)` to grayscale or RGB."""
    first_channel = samples[..., 0]
    match page.photometric:
        case PHOTOMETRIC.RGB:
            return samples[..., :3]
        case PHOTOMETRIC.YCBCR if page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            return samples[..., :3]  # libjpeg has converted them
        case PHOTOMETRIC.YCBCR if samples.dtype == np.uint8:
            image = PIL.Image.frombytes("YCbCr", first_channel.shape[::-1], samples[..., :3].tobytes())
            return np.asarray(image.convert("RGB"))
        case PHOTOMETRIC.MINISBLACK | PHOTOMETRIC.CIELAB:
            return first_channel
        case PHOTOMETRIC.MINISWHITE:
            return -first_channel if first_channel.dtype.kind == "f" else ~first_channel
        case PHOTOMETRIC.PALETTE if page.colormap is not None:
            palette = page.colormap.T
            # The standard stores 8-bit colors in the high bytes, but some writers use the low bytes.
            if len(palette) <= 256:
                palette = (palette >> (8 if palette.max() > 255 else 0)).astype(np.uint8)
            return palette.take(first_channel, axis=0)
        case PHOTOMETRIC.SEPARATED if samples.dtype.kind == "u" and samples.shape[2] >= 4:
            rgb = (~samples[..., :3]).astype(f"u{2 * samples.itemsize}")  # (1 - CMY) * (1 - K)
            rgb *= ~samples[..., 3:4]
            rgb //= np.iinfo(samples.dtype).max
            return rgb.astype(samples.dtype)
    color_space = getattr(page.photometric, "name", page.photometric)
    raise InputError(path, f"unsupported TIFF color space: {color_space}")
