"""Bootstrap intervals."""

import math

import numpy as np
import pytest
import scipy.stats

from wetread.metrics import auroc, bootstrap
from wetread.metrics.intervals import compute_paired_difference, make_row_summer


def test_bootstrap_of_mean_matches_normal_interval_and_seed():
    values = np.arange(400) % 2

    def compute_interval(seed):
        return bootstrap(lambda rows: {"mean": values[rows].mean()}, 400, seed=seed)["mean"]

    assert compute_interval(0) == pytest.approx((0.5 - 1.96 / 40, 0.5 + 1.96 / 40), abs=0.006)
    assert compute_interval(0) == compute_interval(0) != compute_interval(1)


def test_bootstrap_skips_undefined_samples():
    truth = np.array([1, 0, 0])
    intervals = bootstrap(lambda rows: {"a": auroc(truth[rows], truth[rows]), "b": math.nan}, 3, samples=50)
    assert intervals["a"] == (1, 1)
    assert np.isnan(intervals["b"]).all()


def test_row_summer_equals_indexed_sum():
    values, rows = np.random.default_rng(0).random((6, 2, 3)), np.array([5, 0, 0, 2])
    np.testing.assert_allclose(make_row_summer(values)(rows), values[rows].sum(0))
    assert (make_row_summer(values > 0.5)(rows) == (values > 0.5)[rows].sum(0)).all()


@pytest.mark.parametrize(
    ("differences", "p_value"), [([1] * 99, 0.02), ([0] * 99, 1), ([-1] * 90 + [1] * 9, 0.2)]
)
def test_paired_p_value_is_two_sided_and_positive(differences, p_value):
    assert compute_paired_difference(1, 0, np.array([*differences, math.nan])).p_value == pytest.approx(
        p_value
    )


def test_bootstrap_of_groups_matches_scipy_on_group_totals():
    generator = np.random.default_rng(0)
    sizes = generator.integers(1, 6, 60)
    groups = np.repeat(np.arange(60), sizes)
    values = generator.normal(size=60)[groups]
    expected = scipy.stats.bootstrap(
        (np.bincount(groups, values), sizes),
        lambda totals, counts, axis: totals.sum(axis) / counts.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    intervals = bootstrap(
        lambda rows: {"mean": values[rows].mean()}, len(groups), samples=2000, groups=groups
    )
    assert intervals["mean"] == pytest.approx(tuple(expected), abs=0.03)
