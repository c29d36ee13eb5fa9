"""Convert stored values to displayed values: the grayscale pipeline of DICOM PS3.3 C.11, and color."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut, convert_color_space

from wetread.imaging.arrays import (
    average_blocks,
    average_clipped_blocks,
    compute_reduction_factor,
    estimate_value_range,
    interpolate_block_averages,
    normalize_range,
    subsample_pixels,
)
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.dicom.pixel_data import StoredFrame, copy_pixel_tags

_Values = NDArray[np.float64]

# A window that clips more than all but this fraction of the pixels was meant for other values.
_MIN_UNCLIPPED_FRACTION = 0.05
_MIN_UNCLIPPED_FRACTION_OF_SLICE = 0.001  # a slice often has a narrow window, and is mostly air
_RAMP_TOLERANCE = 2.5e-4  # a sixteenth of an 8-bit level; a window's edge may lie between two levels


def render_grayscale(
    metadata: DicomMetadata, stored: StoredFrame, side: int, is_slice: bool = False
) -> NDArray[np.float32]:
    """Apply the modality, VOI and presentation transforms, and reduce the image.

    The transforms run once for each possible level, to build a lookup table for the pixels.

    Args:
        metadata: Has the tags of the transforms.
        stored: The decoded frame.
        side: The minimum short side of the result.
        is_slice: Whether the frame is from a cross-sectional modality.

    Returns:
        Values from 0 to 1, in which padding is 0.
    """
    if stored.values.itemsize > 2:
        levels, level_indices = np.unique(stored.values, return_inverse=True)
    else:
        levels, level_indices = np.arange(int(stored.values.max()) + 1), stored.values
    stored_values = stored.extract_stored_values(levels)
    is_padding = _find_padding(metadata, stored, stored_values)
    values = _apply_modality_transform(metadata, stored_values)

    sampled_indices = subsample_pixels(level_indices)
    sampled_indices = sampled_indices[~is_padding[sampled_indices]]
    displayed = _apply_voi_transform(metadata, values)
    if displayed is None or _is_mostly_clipped(displayed[sampled_indices], is_slice):
        low, high = _find_used_range(values, level_indices, is_padding)
        if not is_slice:
            low, high = estimate_value_range(values[sampled_indices], low, high)
        displayed = normalize_range(values, low, high)
    # The standard requires INVERSE beside MONOCHROME1, so the two together invert only once.
    if stored.photometric == "MONOCHROME1" or metadata.get_code("PresentationLUTShape") == "INVERSE":
        displayed = 1 - displayed

    table = np.where(is_padding, 0, displayed).astype(np.float32)
    look_up: partial[Any] = partial(table.take, mode="wrap")  # the fastest mode; no index is out of range
    if stored.step > 1:
        return interpolate_block_averages(look_up(level_indices), stored.step, stored.full_shape, side)
    if compute_reduction_factor(level_indices.shape, side) > 1 and (ramp := _find_linear_ramp(table)):
        # Averaging commutes with a linear map, so the table need not be applied to every pixel.
        averages = average_clipped_blocks(level_indices, side, *ramp)
        fractions = normalize_range(averages, *map(np.float32, ramp))
        pixels: NDArray[np.float32] = table[0] + (table[-1] - table[0]) * fractions
        return pixels.clip(0, 1, out=pixels)
    return average_blocks(level_indices, side, look_up)


def convert_to_rgb(metadata: DicomMetadata, stored: StoredFrame) -> NDArray[Any]:
    """Return the RGB values of a palette, YBR or RGB frame."""
    if stored.photometric == "PALETTE COLOR":
        return apply_color_lut(stored.values, copy_pixel_tags(metadata))
    if stored.photometric in ("YBR_FULL", "YBR_FULL_422"):
        return convert_color_space(stored.values, "YBR_FULL", "RGB")
    return stored.values


def _find_used_range(
    values: _Values, level_indices: NDArray[Any], is_padding: NDArray[np.bool_]
) -> tuple[float, float]:
    """Return the extremes of the `values` of the levels that occur, except padding. The last level occurs."""
    if not is_padding.any() and (np.diff(values) >= 0).all():
        return float(values[level_indices.min()]), float(values[-1])
    is_used = np.zeros(len(values), bool)
    is_used[level_indices] = True
    used_values = values[is_used & ~is_padding]
    return (float(used_values.min()), float(used_values.max())) if len(used_values) else (0.0, 0.0)


def _find_linear_ramp(table: NDArray[np.float32]) -> tuple[int, int] | None:
    """Return the two indices between which `table` is linear, if it is constant beyond them."""
    changes = np.flatnonzero(np.diff(table))
    if not len(changes):
        return None
    low, high = int(changes[0]), int(changes[-1]) + 1
    deviations = table[low : high + 1] - np.linspace(table[low], table[high], high - low + 1)
    return (low, high) if np.abs(deviations).max() <= _RAMP_TOLERANCE else None


def _find_padding(metadata: DicomMetadata, stored: StoredFrame, stored_values: _Values) -> NDArray[np.bool_]:
    padding_value = metadata.get_number("PixelPaddingValue")
    if padding_value is None:
        return np.zeros(len(stored_values), bool)
    limits = np.array([padding_value, *metadata.get_numbers("PixelPaddingRangeLimit")[:1]])
    if stored.is_signed:
        limits[limits >= 2**15] -= 2**16  # a signed value stored with the VR US instead of SS
    return (stored_values >= float(limits.min())) & (stored_values <= float(limits.max()))


def _apply_modality_transform(metadata: DicomMetadata, stored_values: _Values) -> _Values:
    if (result := _apply_lut(metadata, "ModalityLUTSequence", stored_values)) is not None:
        mapped_values, _ = result
        return mapped_values
    slope, intercept = metadata.get_number("RescaleSlope"), metadata.get_number("RescaleIntercept")
    return stored_values * (slope or 1) + (intercept or 0)


def _apply_voi_transform(metadata: DicomMetadata, values: _Values) -> _Values | None:
    """Map `values` to 0 to 1 by the first VOI LUT, or else the first window. Return None without either."""
    if (result := _apply_lut(metadata, "VOILUTSequence", values)) is not None:
        mapped_values, table = result
        return normalize_range(mapped_values, table.min(), table.max())
    center, width = metadata.get_number("WindowCenter"), metadata.get_number("WindowWidth")
    if center is None or width is None or width <= 0:
        return None
    function = metadata.get_code("VOILUTFunction")
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - center) / width)
    if function != "LINEAR_EXACT":
        center, width = center - 0.5, width - 1
    return ((values - center) / width + 0.5).clip(0, 1) if width > 0 else None


def _apply_lut(metadata: DicomMetadata, keyword: str, values: _Values) -> tuple[_Values, _Values] | None:
    """Return `values` mapped by the first table of the LUT sequence `keyword`, and that table."""
    item = next((item.dataset for item in metadata.get_items(keyword)), Dataset())
    if not item.get("LUTDescriptor") or not item.get("LUTData"):
        return None
    entry_count, first_value, _ = item.LUTDescriptor
    entry_count = entry_count % 2**16 or 2**16
    data = item.LUTData
    if isinstance(data, bytes):
        word_type = "<u2" if metadata.transfer_syntax.is_little_endian else ">u2"
        data = np.frombuffer(data, "u1" if len(data) < 2 * entry_count - 1 else word_type)
    table = np.array(data, np.float64, ndmin=1)
    if first_value >= 2**15 and values.min() < 0:
        first_value -= 2**16  # a signed value stored with the VR US instead of SS
    return table[(values - first_value).clip(0, len(table) - 1).astype(np.intp)], table


def _is_mostly_clipped(displayed: _Values, is_slice: bool) -> bool:
    min_fraction = _MIN_UNCLIPPED_FRACTION_OF_SLICE if is_slice else _MIN_UNCLIPPED_FRACTION
    return int(np.count_nonzero((displayed > 0.001) & (displayed < 0.999))) <= min_fraction * len(displayed)
