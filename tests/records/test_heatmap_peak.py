"""The peak of a heat map."""

import numpy as np
import pytest

from wetread.records.heatmaps import HeatMap


def test_heatmap_peak_is_center_of_highest_cell_within_box():
    grid = np.zeros((8, 8), np.float32)
    grid[2, 5] = 1
    peak = HeatMap("Edema", "a.png", grid, (0.1, 0.2, 0.7, 1.0)).peak
    assert peak == pytest.approx((0.1 + 0.6 * 5.5 / 8, 0.2 + 0.8 * 2.5 / 8), abs=0.005)
