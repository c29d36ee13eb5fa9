"""Convert an array of any type, range and size to an `Image`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.errors import InputError
from wetread.imaging.image import Image, check_image_size
from wetread.imaging.transforms.affine import ImageTransform

_BAND_ROWS = 16  # output rows computed at a time, so that the intermediate arrays fit in the CPU's cache
_SUBSAMPLE_SIDE = 128
_OUTLIER_DISTANCE = 3  # in multiples of the range between the 2% and 98% quantiles
_CHROMA_THRESHOLD = 0.2  # a tint or JPEG's chroma noise gives smaller differences between channels
_CHANNEL_COUNTS = (1, 3, 4)
_MIN_VALUE_RANGE = 1e-3  # an image with a smaller range of values is blank


def convert_array(name: str, array: NDArray[Any], side: int) -> Image:
    """Convert an array to an image.

    Args:
        name: The image's name.
        array: Grayscale, RGB or RGBA values, with the channels first or last. Alpha is ignored.
        side: A large image is reduced to a short side of at least this many pixels.

    Returns:
        The image. 8-bit values are divided by 255, and others are normalized to their range.

    Raises:
        InputError: If the array's shape, type or values are not those of an image.
    """
    if array.dtype.kind not in "buif":
        raise InputError(name, f"holds {array.dtype} values, not real numbers")
    channels = _move_channels_first(name, np.asarray(array))
    check_image_size(name, *channels.shape[1:])
    normalize = None
    if array.dtype != np.uint8:
        extremes = float(channels.min()), float(channels.max())
        if not math.isfinite(extremes[1] - extremes[0]):
            raise InputError(name, "holds values that are not finite (NaN or infinity)")
        low, high = estimate_value_range(subsample_pixels(channels), *extremes)
        if array.dtype.kind == "f" or array.itemsize > 2 or (low, high) != extremes:
            # Before the averaging, which is done in float32 and would lose precision.
            normalize = partial(normalize_range, low=np.float64(low), high=np.float64(high))
    reduced: NDArray[Any] = np.stack([average_blocks(channel, side, normalize) for channel in channels])
    if array.dtype == np.uint8:
        reduced = reduced / 255
    else:
        reduced = normalize_range(reduced, reduced.min(), reduced.max())

    transform = ImageTransform.from_shape(channels.shape[1:])
    if len(reduced) == 1:
        return Image(name, reduced[0], source_transform=transform)
    red, green, blue = reduced
    luma = green + 0.299 * (red - green) + 0.114 * (blue - green)  # BT.601, in a form that is exact for gray
    colored_fraction = float(np.mean(np.ptp(reduced, axis=0) > _CHROMA_THRESHOLD))
    return Image(name, luma.clip(0, 1), colored_fraction, source_transform=transform)


def subsample_pixels(values: NDArray[Any]) -> NDArray[Any]:
    """Return a regular subsample of the last two axes."""
    step = max(1, min(values.shape[-2:]) // _SUBSAMPLE_SIDE)
    return values[..., ::step, ::step]


def estimate_value_range(sample: NDArray[Any], low: float, high: float) -> tuple[float, float]:
    """Estimate an image's value range without outliers, such as text at 65,535 on a 12-bit image.

    Args:
        sample: A subsample of the pixels.
        low: The minimum of all pixels.
        high: The maximum of all pixels.

    Returns:
        `low` and `high`, each replaced by the most extreme inlier if it is an outlier.
    """
    interior = np.sort(sample[(sample > low) & (sample < high)]).astype(np.float64)
    if len(interior) <= sample.size / 4:
        return low, high
    tail_length = len(interior) // 50
    low_quantile, high_quantile = interior[tail_length], interior[-1 - tail_length]
    if spread := high_quantile - low_quantile:
        inliers = interior[(interior >= low_quantile - spread) & (interior <= high_quantile + spread)]
        if low < low_quantile - _OUTLIER_DISTANCE * spread:
            low = float(inliers[0])
        if high > high_quantile + _OUTLIER_DISTANCE * spread:
            high = float(inliers[-1])
    return low, high


def normalize_range(values: NDArray[Any], low: Any, high: Any) -> NDArray[Any]:
    """Map `low` to 0 and `high` to 1, and clip the values beyond them."""
    normalized: NDArray[Any] = (values - low) / (high - low or 1)
    return normalized.clip(0, 1, out=normalized)


def apply_exif_orientation(pixels: NDArray[Any], orientation: int | None) -> NDArray[Any]:
    """Return a view of `pixels` that is rotated and mirrored as an EXIF or TIFF `orientation` says."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def compute_reduction_factor(shape: tuple[int, ...], side: int) -> int:
    """Return the largest integer factor that reduces `shape` to a short side of at least `side`."""
    return max(1, min(shape) // side)


def average_blocks(
    plane: NDArray[Any], side: int, convert: Callable[[NDArray[Any]], NDArray[Any]] | None = None
) -> NDArray[np.float32]:
    """Reduce an image by averaging square blocks. Incomplete blocks at the right and bottom are dropped.

    Args:
        plane: A two-dimensional array.
        side: The minimum short side of the result.
        convert: An elementwise function that is applied first, to one band of rows at a time.

    Returns:
        The mean of each block.
    """
    factor = compute_reduction_factor(plane.shape, side)
    rows, columns = plane.shape[0] // factor, plane.shape[1] // factor
    plane = plane[: rows * factor, : columns * factor]
    reduced = np.zeros((rows, columns), np.float32)
    for top in range(0, rows, _BAND_ROWS):
        band = plane[top * factor : (top + _BAND_ROWS) * factor]
        if convert is not None:
            band = convert(band)
        row_sums = band.reshape(-1, factor, columns * factor).sum(axis=1, dtype=np.float32)
        for offset in range(factor):
            reduced[top : top + _BAND_ROWS] += row_sums[:, offset::factor]
    reduced /= factor**2
    return reduced


def average_clipped_blocks(plane: NDArray[Any], side: int, low: int, high: int) -> NDArray[np.float32]:
    """Return `average_blocks` of unsigned integers clipped to `low` and `high`, by fast integer sums."""
    factor = compute_reduction_factor(plane.shape, side)
    rows, columns = plane.shape[0] // factor, plane.shape[1] // factor
    sum_type = np.min_scalar_type(high * factor**2)
    limits = plane.dtype.type(low), plane.dtype.type(high)
    sums = np.zeros((rows, columns), sum_type)
    for top in range(0, rows, _BAND_ROWS):
        bottom = min(top + _BAND_ROWS, rows)
        band = plane[top * factor : bottom * factor, : columns * factor].clip(*limits)
        row_sums = band.reshape(-1, factor, columns * factor).sum(axis=1, dtype=sum_type)
        for offset in range(factor):
            sums[top:bottom] += row_sums[:, offset::factor]
    return sums.astype(np.float32) / np.float32(factor**2)


def interpolate_block_averages(
    samples: NDArray[np.float32], step: int, shape: tuple[int, int], side: int
) -> NDArray[np.float32]:
    """Approximate `average_blocks` from an image that was decoded at a reduced resolution.

    Args:
        samples: Low-pass filtered samples of the image. The first is centered on the first pixel.
        step: The distance between samples, in pixels.
        shape: The full image's rows and columns.
        side: As for `average_blocks`.

    Returns:
        An array of the shape that `average_blocks` gives.
    """
    factor = compute_reduction_factor(shape, side)
    rows, columns = shape[0] // factor, shape[1] // factor
    origin = 0.5 - 0.5 / step
    box = (origin, origin, origin + columns * factor / step, origin + rows * factor / step)
    padded = PIL.Image.fromarray(np.pad(samples, (0, 1), "edge"))
    return np.array(padded.resize((columns, rows), PIL.Image.Resampling.BILINEAR, box))


def _move_channels_first(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Return a view of shape `(channels, rows, columns)`, with one channel or three."""
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2:
        return array[None]
    if array.ndim == 3 and array.shape[2] in _CHANNEL_COUNTS:
        return array.transpose(2, 0, 1)[:3]
    if array.ndim == 3 and len(array) in _CHANNEL_COUNTS:
        return array[:3]
    raise InputError(name, f"shape {array.shape} is not one image with 1, 3 or 4 channels, first or last")


def find_unreadable_cause(pixels: NDArray[np.float32], min_side: int) -> str | None:
    """Return why no model can read `pixels`: they are blank, or have a side below `min_side`. Else None."""
    if np.ptp(pixels) < _MIN_VALUE_RANGE:
        return "a blank image"
    if min(pixels.shape) < min_side:
        return f"too small to read, at {pixels.shape[1]} x {pixels.shape[0]} pixels"
    return None
