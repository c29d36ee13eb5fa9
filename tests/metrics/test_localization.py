"""The pointing game, sides, zones and Dice."""

import math

import numpy as np
import pytest

from wetread.errors import WetreadError
from wetread.metrics import compute_dice
from wetread.metrics.localization import (
    PointingResult,
    compute_bounding_box,
    find_best_fixed_point,
    find_side,
    find_zone,
    is_point_in_mask,
    rasterize_box,
    score_peaks,
)


def test_fixed_point_lies_in_most_boxes():
    boxes_by_image = [[(0.1, 0.1, 0.4, 0.4)], [(0.3, 0.3, 0.6, 0.6)], [(0.8, 0.8, 0.9, 0.9)]]
    assert find_best_fixed_point(boxes_by_image) == pytest.approx((0.35, 0.35), abs=0.011)
    result = score_peaks(("Edema", (0.85, 0.85), boxes) for boxes in boxes_by_image)["Edema"]
    assert (result.peak.tolist(), result.fixed.tolist()) == ([False, False, True], [True, True, False])


@pytest.mark.parametrize(
    ("losses", "wins", "expected"), [(0, 0, False), (4, 0, False), (5, 0, True), (12, 9, False)]
)
def test_clearly_worse_uses_sign_test(losses, wins, expected):
    peak = np.array([False] * losses + [True] * (wins + 50))
    fixed = np.array([True] * losses + [False] * wins + [True] * 50)
    assert PointingResult(peak, fixed).clearly_worse is expected


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(0.1, 0.4)], "right"),
        ([(0.47, 0.9)], "left"),
        ([(0.3, 0.8)], "bilateral"),
        ([(0.1, 0.4), (0.8, 0.81)], "bilateral"),
    ],
)
def test_find_side_gives_patients_side(spans, expected):
    assert find_side([rasterize_box((left, 0, right, 1), 100) for left, right in spans], 0.5) == expected


@pytest.mark.parametrize(("top", "expected"), [(0, "upper"), (0.3, "upper"), (0.4, "middle"), (0.9, "lower")])
def test_find_zone_uses_thirds_of_lungs(top, expected):
    assert find_zone(rasterize_box((0, top, 1, top + 0.1), 100), (0, 0.2, 1, 0.8)) == expected


def test_rasterize_box_round_trip():
    box = (0.25, 0.5, 0.5, 1)
    mask = rasterize_box(box, 8)
    assert compute_bounding_box(mask) == box and compute_bounding_box(~mask & mask) is None
    assert [is_point_in_mask(point, mask) for point in ((0.3, 0.9), (0.9, 0.3), (0.3, -0.1))] == [
        True,
        False,
        False,
    ]


def test_compute_dice_worked_example():
    assert compute_dice([1, 1, 1, 0], [0, 0, 1, 1]) == 0.4
    assert math.isnan(compute_dice([0], [0]))
    with pytest.raises(WetreadError, match=r"shape \(1,\)"):
        compute_dice([1], [1, 1])
