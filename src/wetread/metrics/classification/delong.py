"""DeLong's test of two correlated AUROCs, with Obuchowski's variance for cases that share a patient."""

import math
from collections.abc import Hashable, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from wetread.metrics.classification.probabilities import RankedCases
from wetread.metrics.intervals import Difference, FloatArray, encode_groups


def compare_aurocs(
    truth: ArrayLike, score: ArrayLike, other_score: ArrayLike, groups: Sequence[Hashable] | None = None
) -> Difference:
    """Compare the AUROCs of two systems on the same cases by DeLong's test.

    Args:
        truth: Each case's label, 0 or 1.
        score: The first system's score for each case.
        other_score: The other system's score for each case.
        groups: Each case's group, such as its patient. By default the cases are independent.

    Returns:
        The first AUROC minus the other, with its normal 95% interval and two-sided p-value. The last two are
        NaN unless at least two groups have positives and two have negatives.

    Raises:
        WetreadError: If the lengths differ, a label is not 0 or 1, or a score is NaN.
    """
    cases, other_cases = RankedCases(truth, score), RankedCases(truth, other_score)
    other_auroc = other_cases.build_histogram().compute_auroc()
    difference = cases.build_histogram().compute_auroc() - other_auroc
    is_positive = cases.is_positive
    group_indices = encode_groups(groups, len(is_positive))
    positive_group_count = len(set(group_indices[is_positive].tolist()))
    negative_group_count = len(set(group_indices[~is_positive].tolist()))
    if min(positive_group_count, negative_group_count) < 2:
        return Difference(other_auroc, difference, (math.nan, math.nan), math.nan)

    # Each group's contribution to the error of the difference, through its positives and its negatives.
    residuals = _compute_placement_values(cases) - _compute_placement_values(other_cases) - difference
    positive_terms = np.bincount(group_indices, np.where(is_positive, residuals, 0)) / is_positive.sum()
    negative_terms = np.bincount(group_indices, np.where(is_positive, 0, residuals)) / (~is_positive).sum()
    variance = (
        _compute_covariance(positive_terms, positive_terms, positive_group_count)
        + _compute_covariance(negative_terms, negative_terms, negative_group_count)
        + 2 * _compute_covariance(positive_terms, negative_terms, len(positive_terms))
    )
    standard_error = math.sqrt(max(variance, 0))
    if standard_error:
        p_value = math.erfc(abs(difference) / standard_error / math.sqrt(2))
    else:  # the normal approximation gives no p-value for a difference without variance
        p_value = math.nan if difference else 1.0
    margin = NormalDist().inv_cdf(0.975) * standard_error
    return Difference(other_auroc, difference, (difference - margin, difference + margin), p_value)


def _compute_placement_values(cases: RankedCases) -> FloatArray:
    """Return, for each case, the fraction of the other class against which it is ranked correctly."""
    histogram = cases.build_histogram()
    positives, negatives = histogram.positives, histogram.negatives
    higher_positives = (positives.cumsum() - positives / 2) / positives.sum()
    lower_negatives = 1 - (negatives.cumsum() - negatives / 2) / negatives.sum()
    values: FloatArray = np.where(
        cases.is_positive, lower_negatives[cases.ranks], higher_positives[cases.ranks]
    )
    return values


def _compute_covariance(first: FloatArray, second: FloatArray, group_count: int) -> float:
    """Return the covariance of the sums of two centered arrays, with Bessel's correction."""
    return float(first @ second) * group_count / (group_count - 1)
