"""Scores of probabilities against scikit-learn, ties included."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

from wetread.errors import WetreadError
from wetread.metrics import auroc, average_precision, calibration_error, compute_sensitivity_at_specificity
from wetread.metrics.classification.probabilities import RankedCases

cases = st.lists(st.tuples(st.booleans(), st.integers(0, 20).map(lambda step: step / 20)), max_size=30)


@given(cases)
def test_auroc_and_average_precision_match_scikit_learn(cases):
    truth, score = zip(*cases, (True, 0.5), (False, 0.5), strict=True)
    assert auroc(truth, score) == pytest.approx(roc_auc_score(truth, score))
    assert average_precision(truth, score) == pytest.approx(average_precision_score(truth, score))


def test_calibration_error_weights_calibration_curve():
    draw, probability = np.random.default_rng(0).random((2, 500))
    truth = draw < probability**2
    frequency, mean = calibration_curve(truth, probability, n_bins=10)
    weights = np.histogram(probability, 10, (0, 1))[0]
    assert calibration_error(truth, probability) == pytest.approx(
        np.average(abs(frequency - mean), 0, weights)
    )
    assert calibration_error([0, 1], [0, 1]) == 0


def test_undefined_metric_is_nan():
    assert math.isnan(auroc([1, 1], [0.2, 0.4]))
    assert math.isnan(average_precision([0, 0], [0.2, 0.4]))
    assert all(math.isnan(metric([], [])) for metric in (auroc, average_precision, calibration_error))


@pytest.mark.parametrize(
    ("truth", "probability", "cause"),
    [
        ([1], [0.1, 0.2], "lists of equal length"),
        ([-1], [0.1], "must be 0 or 1"),
        ([1], [math.nan], "each score a number"),
        ([1], [3.0], "from 0 to 1"),
    ],
)
def test_calibration_error_rejects_invalid_input(truth, probability, cause):
    with pytest.raises(WetreadError, match=cause):
        calibration_error(truth, probability)


@given(cases, st.randoms())
def test_histogram_weights_equal_repeats(cases, random):
    truth, score = map(np.array, zip(*cases, (True, 0.5), (False, 0.5), strict=True))
    weights = np.array([*(random.randrange(3) for _ in cases), 1, 2])
    histogram = RankedCases(truth, score).build_histogram(weights.astype(float))
    repeated = np.repeat(truth, weights), np.repeat(score, weights)
    assert histogram.compute_auroc() == pytest.approx(roc_auc_score(*repeated))
    assert histogram.compute_average_precision() == pytest.approx(average_precision_score(*repeated))
    assert np.trapezoid(*histogram.compute_roc_curve().T[::-1]) == pytest.approx(histogram.compute_auroc())
    np.testing.assert_allclose(
        histogram.compute_calibration_curve().T[1::-1], calibration_curve(*repeated, n_bins=10)
    )


@given(cases, st.sampled_from([0, 0.5, 0.8, 0.9, 1]))
def test_sensitivity_at_specificity_and_precision_recall_match_scikit_learn(cases, specificity):
    truth, score = zip(*cases, (True, 0.5), (False, 0.5), strict=True)
    false_positive_rate, sensitivity, _ = roc_curve(truth, score, drop_intermediate=False)
    expected = sensitivity[false_positive_rate <= 1 - specificity + 1e-9].max()
    assert compute_sensitivity_at_specificity(truth, score, specificity) == pytest.approx(expected)
    precision, recall, _ = precision_recall_curve(truth, score)
    curve = RankedCases(truth, score).build_histogram().compute_precision_recall_curve()
    np.testing.assert_allclose(curve[::-1].T, [recall[:-1], precision[:-1]])
