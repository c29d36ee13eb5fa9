"""The cardiothoracic ratio, from the lung and heart masks of an upright chest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wetread.inference.chest.config import GeometrySettings
from wetread.records.chest import Line
from wetread.records.heatmaps import Polygon, compute_polygon_area, resize_grid, trace_contours

_RESOLUTION = 128
_PLAUSIBLE_RATIOS = (0.28, 0.8)
_MIN_REGION_AREA = 0.015  # of the model's input
_MIN_LUNG_AREA_RATIO = 0.3  # the smaller lung's area over the larger one's
_CONTACT_DISTANCE = 8  # in cells; how far beside a heart border aerated lung is looked for
_BORDER_ROWS = (0.25, 0.8)  # the part of the heart's height in which its borders are checked


@dataclass(frozen=True)
class RatioMeasurement:
    """The ratio, and its two horizontal lines in fractions of the masks."""

    ratio: float
    heart: Line
    thorax: Line


def measure_ratio(
    lungs: NDArray[np.float32], heart: NDArray[np.float32], settings: GeometrySettings
) -> RatioMeasurement | None:
    """Divide the heart's greatest width by the width across both lungs.

    Args:
        lungs: The probability of lung at each position.
        heart: The probability of heart at each position.
        settings: The cutoff for a hidden heart border, and the bias correction.

    Returns:
        The measurement, or None if a heart border is hidden or the masks are implausible.
    """
    lungs, heart = (resize_grid(mask, _RESOLUTION, _RESOLUTION) for mask in (lungs, heart))
    lung_outlines, heart_outlines = _find_regions(lungs)[:2], _find_regions(heart)
    if len(lung_outlines) < 2 or not heart_outlines:
        return None
    larger_area, smaller_area = map(compute_polygon_area, lung_outlines)
    if smaller_area < _MIN_LUNG_AREA_RATIO * larger_area:
        return None
    heart_line, thorax_line = (
        _compute_width_line(heart_outlines[0]),
        _compute_width_line(np.concatenate(lung_outlines)),
    )
    (heart_left, _), (heart_right, _) = heart_line
    (thorax_left, _), (thorax_right, _) = thorax_line
    if not thorax_left < heart_left < heart_right < thorax_right:
        return None
    if _measure_border_contact(lungs > 0.5, heart_outlines[0]) < settings.min_heart_border_contact:
        return None
    ratio = (heart_right - heart_left) / (thorax_right - thorax_left) + settings.ratio_offset
    if not _PLAUSIBLE_RATIOS[0] <= ratio <= _PLAUSIBLE_RATIOS[1]:
        return None
    return RatioMeasurement(round(ratio, 3), heart_line, thorax_line)


def _find_regions(mask: NDArray[np.float32]) -> list[Polygon]:
    return [
        outline for outline in trace_contours(mask, 0.5) if compute_polygon_area(outline) >= _MIN_REGION_AREA
    ]


def _compute_width_line(points: Polygon) -> Line:
    """Return a horizontal line from the leftmost to the rightmost point, at the mean of their heights."""
    left, right = points[points[:, 0].argmin()], points[points[:, 0].argmax()]
    y = float(left[1] + right[1]) / 2
    return (float(left[0]), y), (float(right[0]), y)


def _measure_border_contact(is_lung: NDArray[np.bool_], heart_outline: Polygon) -> float:
    """Return the fraction of the less visible heart border that has aerated lung beside it."""
    x, y = heart_outline.T
    top, bottom = y.min() + np.multiply(_BORDER_ROWS, np.ptp(y))
    is_border = (y >= top) & (y <= bottom)
    center = (x.min() + x.max()) / 2
    rows, columns = (np.stack([y, x]) * (_RESOLUTION - 1)).round().astype(int)
    contacts = []
    for direction, is_on_side in ((-1, x < center), (1, x >= center)):
        selected = is_border & is_on_side
        beside = (columns[selected, None] + direction * np.arange(_CONTACT_DISTANCE)).clip(0, _RESOLUTION - 1)
        touches_lung = is_lung[rows[selected, None], beside].any(axis=1)
        contacts.append(float(touches_lung.mean()) if selected.any() else 0.0)
    return min(contacts)
