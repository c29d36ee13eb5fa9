"""Convert an image to a model's input. Training and inference both use `preprocess_image`."""

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.imaging.transforms.affine import ImageTransform, RotatedBox, warp_affine
from wetread.imaging.transforms.chest_crop import find_chest_box
from wetread.recipes.settings import Crop
from wetread.records.heatmaps import Box

CONTRAST_QUANTILES = (0.005, 0.995)
_UNIFORM_TOLERANCE = 0.03  # largest spread of a border line, as a fraction of the image's value range
_BICUBIC = PIL.Image.Resampling.BICUBIC


def preprocess_image(
    pixels: NDArray[np.float32], size: int, box: Box | RotatedBox | None = None
) -> NDArray[np.uint8]:
    """Resize a region of an image to a square, and normalize its contrast.

    `ImageTransform.crop(box)` describes the geometry of the result.

    Args:
        pixels: Grayscale image of shape `(rows, columns)`.
        size: Side of the result in pixels.
        box: Region to resize; by default `compute_crop_box(pixels)`. Where a `RotatedBox` extends beyond the
            image the result is black, and that area does not affect the contrast.

    Returns:
        An array of shape `(size, size)`, in which the 0.5% and 99.5% quantiles are 0 and 255.
    """
    if isinstance(box, RotatedBox):
        matrix = ImageTransform.from_shape(pixels.shape).crop(box).matrix
        square = warp_affine(pixels, matrix, (size, size), np.nan, _BICUBIC)
    else:
        square = _resize_box(pixels, box or compute_crop_box(pixels), size)
    is_inside = ~np.isnan(square)
    if not is_inside.any():
        return np.zeros((size, size), np.uint8)
    low, high = np.quantile(square[is_inside], CONTRAST_QUANTILES)
    normalized: NDArray[np.float64] = (np.where(is_inside, square, low) - low) * (255 / max(high - low, 1e-6))
    return normalized.clip(0, 255).round().astype(np.uint8)


def compute_crop_box(pixels: NDArray[np.float32], crop: Crop = "borders") -> Box:
    """Find the region of an image that a model receives.

    Args:
        pixels: Grayscale image of shape `(rows, columns)`.
        crop: `"borders"` removes uniform borders. `"chest"` then also crops to the chest.

    Returns:
        Left, top, right and bottom, as fractions of the image.
    """
    left, top, right, bottom = _find_content_bounds(pixels)
    inner_box = find_chest_box(pixels[top:bottom, left:right]) if crop == "chest" else (0, 0, 1, 1)
    pixel_box = np.multiply(inner_box, np.tile((right - left, bottom - top), 2)) + np.tile((left, top), 2)
    return tuple((pixel_box / np.tile(pixels.shape[::-1], 2)).tolist())


def _find_content_bounds(pixels: NDArray[np.float32]) -> tuple[int, int, int, int]:
    """Return left, top, right and bottom in pixels, inside any uniform border. A border may hold a marker."""
    tolerance = _UNIFORM_TOLERANCE * float(np.ptp(pixels))
    left, top = 0, 0
    bottom, right = pixels.shape
    # A top border is uniform only after side borders of another gray level are removed, hence two passes.
    for _ in range(2):
        start, stop = _find_nonuniform_range(pixels[top:bottom, left:right], tolerance)
        top, bottom = top + start, top + stop
        start, stop = _find_nonuniform_range(pixels[top:bottom, left:right].T, tolerance)
        left, right = left + start, left + stop
    return left, top, right, bottom


def _find_nonuniform_range(lines: NDArray[np.float32], tolerance: float) -> tuple[int, int]:
    """Return the index range of the nonuniform lines, or of all lines if under a quarter are nonuniform."""
    sample = np.sort(lines[:, :: max(1, lines.shape[1] // 64)], axis=1)
    outlier_count = sample.shape[1] // 12
    indices = np.flatnonzero(sample[:, -1 - outlier_count] - sample[:, outlier_count] > tolerance)
    if len(indices) < len(lines) / 4:
        return 0, len(lines)
    return int(indices[0]), int(indices[-1]) + 1


def _resize_box(pixels: NDArray[np.float32], box: Box, size: int) -> NDArray[np.float32]:
    pixel_box = np.multiply(box, np.tile(pixels.shape[::-1], 2)).round(6)
    # Cropping first keeps the pixels outside the box out of the interpolation kernel.
    integer_box = np.concatenate([np.floor(pixel_box[:2]), np.ceil(pixel_box[2:])])
    cropped = PIL.Image.fromarray(pixels).crop(tuple(integer_box))
    subpixel_box = tuple(pixel_box - np.tile(integer_box[:2], 2))
    return np.asarray(cropped.resize((size, size), _BICUBIC, subpixel_box))
