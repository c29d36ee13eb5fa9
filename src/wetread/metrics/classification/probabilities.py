"""How well one finding's probabilities rank its cases, and how well they are calibrated.

These are implemented here so that a bootstrap sample takes linear time, and tested against scikit-learn.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wetread.errors import WetreadError
from wetread.metrics.intervals import FloatArray

CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    """The numbers of positive and of negative cases at each distinct score, in descending order of score."""

    scores: FloatArray
    positives: FloatArray
    negatives: FloatArray

    def compute_auroc(self) -> float:
        """Return the area under the ROC curve, or NaN unless there are positives and negatives."""
        pair_count = self.positives.sum() * self.negatives.sum()
        if not pair_count:
            return math.nan
        higher_positives = self.positives.cumsum() - self.positives / 2  # a tie counts half
        return float(self.negatives @ higher_positives / pair_count)

    def compute_average_precision(self) -> float:
        """Return the mean precision at the positives' scores, or NaN without positives."""
        if not self.positives.any():
            return math.nan
        true_positives = self.positives.cumsum()
        precision = true_positives / np.maximum(true_positives + self.negatives.cumsum(), 1)
        return float(self.positives @ precision / true_positives[-1])

    def compute_sensitivity(self, specificity: float) -> float:
        """Return the highest sensitivity of any threshold that has at least `specificity`, or NaN."""
        positive_count, negative_count = self.positives.sum(), self.negatives.sum()
        if not positive_count or not negative_count:
            return math.nan
        max_false_positives = (1 - specificity) * negative_count + 1e-9  # tolerates rounding error
        threshold_index = np.searchsorted(self.negatives.cumsum(), max_false_positives, side="right")
        return float(self.positives[:threshold_index].sum() / positive_count)

    def compute_calibration_error(self, bin_count: int = CALIBRATION_BIN_COUNT) -> float:
        """Return the expected calibration error over `bin_count` equal-width bins, or NaN without cases."""
        expected, observed, case_counts = self._sum_bins(bin_count)
        if not case_counts.any():
            return math.nan
        return float(np.abs(expected - observed).sum() / case_counts.sum())

    def compute_roc_curve(self) -> FloatArray:
        """Return the false and the true positive rate [points, 2]. Both classes must have cases."""
        counts = np.vstack([(0, 0), np.column_stack([self.negatives, self.positives])]).cumsum(axis=0)
        rates: FloatArray = counts / counts[-1]
        return rates

    def compute_precision_recall_curve(self) -> FloatArray:
        """Return the recall and the precision [points, 2] at each distinct score. There must be positives."""
        true_positives = self.positives.cumsum()
        precision = true_positives / np.maximum(true_positives + self.negatives.cumsum(), 1)
        return np.column_stack([true_positives / true_positives[-1], precision])

    def compute_calibration_curve(self, bin_count: int = CALIBRATION_BIN_COUNT) -> FloatArray:
        """Return the mean probability, the fraction of positives and the size of each non-empty bin."""
        sums = self._sum_bins(bin_count)
        expected, observed, case_counts = sums[:, sums[2] > 0]
        return np.column_stack([expected / case_counts, observed / case_counts, case_counts])[::-1]

    def _sum_bins(self, bin_count: int) -> FloatArray:
        """Return the expected positives, observed positives and cases [3, bins], highest bin first."""
        score_count = len(self.scores)
        if score_count and not 0 <= self.scores[-1] <= self.scores[0] <= 1:
            raise WetreadError(
                f"probabilities must be from 0 to 1; got {self.scores[-1]} to {self.scores[0]}"
            )
        boundaries = score_count - np.searchsorted(
            self.scores[::-1], _get_inner_edges(bin_count), side="right"
        )
        starts = sorted({0, *boundaries.tolist()} - {score_count})
        case_counts = self.positives + self.negatives
        values = np.array([self.scores * case_counts, self.positives, case_counts])
        return np.add.reduceat(values, np.array(starts, np.intp), axis=1)


@cache
def _get_inner_edges(bin_count: int) -> FloatArray:
    return np.linspace(0, 1, bin_count + 1)[1:-1]


class RankedCases:
    """Cases that are sorted once, so that the histogram of any sample of them takes linear time.

    Args:
        truth: Each case's label, 0 or 1.
        score: Each case's score.

    Raises:
        WetreadError: If the lengths differ, a label is not 0 or 1, or a score is NaN.
    """

    def __init__(self, truth: ArrayLike, score: ArrayLike) -> None:
        labels, scores = np.asarray(truth), np.asarray(score, np.float64)
        if labels.ndim != 1 or labels.shape != scores.shape:
            raise WetreadError(
                f"truth and score must be lists of equal length; got shapes {labels.shape} and {scores.shape}"
            )
        if np.isnan(scores).any() or not np.isin(labels, (0, 1)).all():
            raise WetreadError("each label must be 0 or 1 and each score a number; leave masked cases out")
        negated_scores, self.ranks = np.unique(-scores, return_inverse=True)
        self.is_positive: NDArray[np.bool_] = labels == 1
        self._scores = -negated_scores
        # Indices into the flattened histogram [positives, negatives].
        self._bin_indices = np.where(self.is_positive, self.ranks, self.ranks + len(self._scores))

    def build_histogram(self, weights: FloatArray | None = None) -> ScoreHistogram:
        """Return the histogram of a sample that contains case i `weights[i]` times, or else once."""
        counts = np.bincount(self._bin_indices, weights, 2 * len(self._scores)).astype(np.float64, copy=False)
        return ScoreHistogram(self._scores, *counts.reshape(2, len(self._scores)))


def auroc(truth: ArrayLike, score: ArrayLike) -> float:
    """Compute the area under the ROC curve. A tie counts half.

    Args:
        truth: Each case's label, 0 or 1.
        score: Each case's score.

    Returns:
        The area, or NaN unless there are positives and negatives.

    Raises:
        WetreadError: If the lengths differ, a label is not 0 or 1, or a score is NaN.
    """
    return RankedCases(truth, score).build_histogram().compute_auroc()


def average_precision(truth: ArrayLike, score: ArrayLike) -> float:
    """Compute the mean, over the positives, of the precision at each one's score.

    Args:
        truth: Each case's label, 0 or 1.
        score: Each case's score.

    Returns:
        The average precision, or NaN without positives.

    Raises:
        WetreadError: If the lengths differ, a label is not 0 or 1, or a score is NaN.
    """
    return RankedCases(truth, score).build_histogram().compute_average_precision()


def calibration_error(truth: ArrayLike, probability: ArrayLike, bins: int = CALIBRATION_BIN_COUNT) -> float:
    """Compute the expected calibration error.

    Args:
        truth: Each case's label, 0 or 1.
        probability: Each case's predicted probability.
        bins: The number of equal-width bins.

    Returns:
        The weighted mean gap between a bin's probability and its frequency, or NaN without cases.

    Raises:
        WetreadError: If the lengths differ, a label is not 0 or 1, or a probability is not from 0 to 1.
    """
    return RankedCases(truth, probability).build_histogram().compute_calibration_error(bins)


def compute_sensitivity_at_specificity(truth: ArrayLike, score: ArrayLike, specificity: float = 0.9) -> float:
    """Compute the highest sensitivity of any threshold that keeps a given specificity.

    Args:
        truth: Each case's label, 0 or 1.
        score: Each case's score.
        specificity: The lowest acceptable specificity.

    Returns:
        The sensitivity, without interpolation, or NaN unless there are positives and negatives.

    Raises:
        WetreadError: If the lengths differ, a label is not 0 or 1, a score is NaN, or `specificity` is not
            from 0 to 1.
    """
    check_specificity(specificity)
    return RankedCases(truth, score).build_histogram().compute_sensitivity(specificity)


def check_specificity(specificity: float) -> None:
    """Raise `WetreadError` unless `specificity` is from 0 to 1."""
    if not 0 <= specificity <= 1:
        raise WetreadError(f"specificity must be from 0 to 1; got {specificity}")
