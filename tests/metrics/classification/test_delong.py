"""DeLong's test."""

import math

import numpy as np
import pytest

from wetread.metrics import compare_aurocs


def draw_cases(seed, decimals):
    generator = np.random.default_rng(seed)
    truth = generator.random(120) < 0.3
    shared, first, second = generator.normal(size=(3, 120))
    return (
        truth,
        (truth + shared + 0.5 * first).round(decimals),
        (0.6 * truth + shared + 0.5 * second).round(decimals),
    )


# The expected values are those of `Delong_test` in MLstatkit 0.1.91. Rounding makes ties.
@pytest.mark.parametrize(
    ("seed", "decimals", "z_score", "p_value"),
    [
        (0, 6, 3.202108028233, 0.001364258259),
        (1, 0, 2.701849725465, 0.006895492000),
        (2, 1, 2.817075231253, 0.004846317236),
    ],
)
def test_compare_aurocs_matches_mlstatkit(seed, decimals, z_score, p_value):
    result = compare_aurocs(*draw_cases(seed, decimals))
    margin = 1.959964 * result.difference / z_score
    assert result.p_value == pytest.approx(p_value)
    assert result.interval == pytest.approx((result.difference - margin, result.difference + margin))


def test_compare_aurocs_ignores_repeats_within_patient():
    cases = draw_cases(0, 6)
    repeated = [np.repeat(values, 3) for values in cases]
    p_value = compare_aurocs(*cases).p_value
    assert compare_aurocs(*repeated, groups=np.arange(360) // 3).p_value == pytest.approx(p_value)
    assert compare_aurocs(*repeated).p_value < p_value / 100


def test_compare_aurocs_degenerate_inputs():
    truth, score, _ = draw_cases(0, 6)
    assert compare_aurocs(truth, score, score).p_value == 1
    assert math.isnan(compare_aurocs([1, 0, 0], [1, 0, 0], [0, 1, 1]).p_value)
