"""Localization metrics: the pointing game, and the side and zone of an annotated region.

Points and boxes are in fractions of the image's width and height. The patient's right is on the image's left.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wetread.records.heatmaps import Box

Point = tuple[float, float]
Mask = NDArray[np.bool_]

SIGN_TEST_ALPHA = 0.05
MIN_SIDE_FRACTION = 0.2  # of a region's area; a smaller spill over the midline does not make it bilateral
ZONES = ("upper", "middle", "lower")


@dataclass(frozen=True)
class PointingResult:
    """The pointing game of one finding, with one item for each annotated image.

    Attributes:
        peak: Whether the heat map's peak lies in one of the image's boxes.
        fixed: Whether the best fixed point does.
    """

    peak: NDArray[np.bool_]
    fixed: NDArray[np.bool_]

    @property
    def clearly_worse(self) -> bool:
        """Whether the peak is significantly worse than the fixed point, by a one-sided sign test."""
        win_count = int((self.peak & ~self.fixed).sum())
        discordant_count = int((self.peak != self.fixed).sum())
        tail = sum(math.comb(discordant_count, count) for count in range(win_count + 1))
        return bool(tail / 2**discordant_count < SIGN_TEST_ALPHA)


def score_peaks(cases: Iterable[tuple[str, Point, Sequence[Box]]]) -> dict[str, PointingResult]:
    """Play the pointing game for each finding.

    Args:
        cases: For each annotated image and finding: the finding's name, its map's peak and its boxes.

    Returns:
        The result by finding. The fixed point is the best one for that finding's boxes.
    """
    cases_by_finding = defaultdict(list)
    for finding, peak, boxes in cases:
        cases_by_finding[finding].append((peak, boxes))
    results = {}
    for finding, finding_cases in cases_by_finding.items():
        fixed_point = find_best_fixed_point([boxes for _, boxes in finding_cases])
        hits = np.array(
            [are_points_in_boxes(np.array([peak, fixed_point]), boxes) for peak, boxes in finding_cases]
        )
        results[finding] = PointingResult(peak=hits[:, 0], fixed=hits[:, 1])
    return results


def find_best_fixed_point(boxes_by_image: Sequence[Sequence[Box]]) -> Point:
    """Return the point that lies in a box of the most images. Of equally good points, the most central."""
    steps = np.linspace(0, 1, 101)
    points = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    hit_counts = np.sum([are_points_in_boxes(points, boxes) for boxes in boxes_by_image], axis=0)
    best_points = points[hit_counts == hit_counts.max()]
    distances = np.linalg.norm(best_points - best_points.mean(axis=0), axis=1)
    x, y = best_points[distances.argmin()].tolist()
    return x, y


def are_points_in_boxes(points: NDArray[np.float64], boxes: Sequence[Box]) -> NDArray[np.bool_]:
    """Return whether each of `points` [count, 2] lies in at least one of `boxes`."""
    corners = np.array(boxes)[:, None]
    is_within = (corners[..., :2] <= points) & (points <= corners[..., 2:])
    return np.asarray(is_within.all(axis=2).any(axis=0))


def is_point_in_mask(point: Point, mask: Mask) -> bool:
    """Return whether the pixel of `mask` under `point` is set. A point outside the image is in no mask."""
    height, width = mask.shape
    row, column = math.floor(point[1] * height), math.floor(point[0] * width)
    return 0 <= row < height and 0 <= column < width and bool(mask[row, column])


def rasterize_box(box: Box, size: int) -> Mask:
    """Return a `size` x `size` mask of the pixels that `box` overlaps."""
    left, top, right, bottom = np.clip(box, 0, 1) * size
    mask = np.zeros((size, size), bool)
    mask[math.floor(top) : math.ceil(bottom), math.floor(left) : math.ceil(right)] = True
    return mask


def compute_bounding_box(mask: Mask) -> Box | None:
    """Return the smallest box that contains `mask`, or None if it is empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)).tolist(), np.flatnonzero(mask.any(axis=0)).tolist()
    if not rows:
        return None
    height, width = mask.shape
    return columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height


def find_side(regions: Iterable[Mask], midline: float) -> str:
    """Find the patient's side of a finding.

    Args:
        regions: The finding's annotated regions, none of them empty.
        midline: The horizontal position of the patient's midline.

    Returns:
        "left", "right" or "bilateral".
    """
    sides = set()
    for region in regions:
        right_fraction = region[:, : round(midline * region.shape[1])].sum() / region.sum()
        if right_fraction >= MIN_SIDE_FRACTION:
            sides.add("right")
        if 1 - right_fraction >= MIN_SIDE_FRACTION:
            sides.add("left")
    return "bilateral" if len(sides) == 2 else sides.pop()


def find_zone(region: Mask, lung_box: Box) -> str:
    """Return the third of the height of `lung_box` that contains the centroid of the non-empty `region`."""
    centroid = (np.nonzero(region)[0].mean() + 0.5) / len(region)
    _, top, _, bottom = lung_box
    index = math.floor(len(ZONES) * (centroid - top) / (bottom - top))
    return ZONES[min(max(index, 0), len(ZONES) - 1)]
