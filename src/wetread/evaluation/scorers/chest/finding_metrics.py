"""One system's metrics for each finding, on any sample of the studies."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from wetread.evaluation.results import Curves, Points
from wetread.metrics.classification.probabilities import RankedCases, ScoreHistogram
from wetread.metrics.intervals import FloatArray, RowIndices, compute_rate, make_row_summer
from wetread.observations import State
from wetread.records.chest import Finding

EncodedFindings = FloatArray
"""One study's predictions [2, findings]: the probabilities, then the state codes. NaN is no prediction."""

ABSENT_CODE, INDETERMINATE_CODE, UNCERTAIN_CODE, PRESENT_CODE = range(4)
STATE_CODES = {
    State.ABSENT: ABSENT_CODE,
    State.INDETERMINATE: INDETERMINATE_CODE,
    State.UNCERTAIN: UNCERTAIN_CODE,
    State.PRESENT: PRESENT_CODE,
}
CURVE_RESOLUTION = 400  # steps along each axis of a plot


def encode_findings(findings: Mapping[str, Finding], names: Sequence[str]) -> EncodedFindings:
    """Return the probabilities and state codes of the findings `names`."""
    encoded = np.full((2, len(names)), math.nan)
    for index, name in enumerate(names):
        if finding := findings.get(name):
            encoded[:, index] = finding.probability, STATE_CODES.get(finding.state)  # None becomes NaN
    return encoded


def format_fixed_specificity(specificity: float) -> str:
    """Return the name of the metric that gives the sensitivity at `specificity`."""
    return f"sensitivity at {100 * specificity:g}% specificity"


class PartialRanking:
    """The ranking of the studies that have both a label and a score.

    Args:
        truth: Each study's label: 1, 0 or NaN.
        scores: Each study's score, or NaN.
    """

    def __init__(self, truth: FloatArray, scores: FloatArray) -> None:
        self.rows = np.flatnonzero(~np.isnan(truth) & ~np.isnan(scores))
        self._row_count = len(truth)
        self._cases = RankedCases(truth[self.rows], scores[self.rows])

    def build_histogram(self, sample: RowIndices) -> ScoreHistogram:
        """Return the histogram of the ranked studies among `sample`."""
        weights = np.bincount(sample, minlength=self._row_count)[self.rows]
        return self._cases.build_histogram(weights.astype(np.float64))


class FindingMetrics:
    """One system's predictions beside the reference labels.

    A labeled study without a prediction for a finding that the system otherwise assesses never improves a
    metric. It is wrong in accuracy, sensitivity, specificity and the negatives ruled out, and left out of the
    other metrics.

    Args:
        names: The findings.
        truth: The labels [studies, findings]: 1, 0 or NaN.
        predictions: Each study's encoded findings.
        specificity: The specificity at which a sensitivity is given.
    """

    def __init__(
        self,
        names: Sequence[str],
        truth: FloatArray,
        predictions: Sequence[EncodedFindings],
        specificity: float,
    ) -> None:
        self._names = names
        self._specificity = specificity
        self.probabilities, self.codes = np.stack(predictions, axis=1)
        is_answered = ~np.isnan(self.codes)
        is_scored = ~np.isnan(truth) & is_answered.any(axis=0)
        is_positive, is_negative = is_scored & (truth == 1), is_scored & (truth == 0)
        is_called, is_not_called = self.codes >= UNCERTAIN_CODE, self.codes < UNCERTAIN_CODE
        is_ruled_out = self.codes == ABSENT_CODE
        outcomes = {
            "positives": is_positive,
            "negatives": is_negative,
            "true positives": is_positive & is_called,
            "false negatives": is_positive & is_not_called,
            "false positives": is_negative & is_called,
            "true negatives": is_negative & is_not_called,
            "positives ruled out": is_positive & is_ruled_out,
            "negatives ruled out": is_negative & is_ruled_out,
        }
        self._outcome_names = tuple(outcomes)
        self._sum_outcomes = make_row_summer(np.stack(list(outcomes.values()), axis=2))
        self.is_wrong = outcomes["false negatives"] | outcomes["false positives"]
        self.unanswered_count = int((is_scored & ~is_answered).any(axis=1).sum())
        self.rankings = {}
        for index, name in enumerate(names):
            ranking = PartialRanking(truth[:, index], self.probabilities[:, index])
            if is_scored[:, index].any() and len(ranking.rows):
                self.rankings[name] = ranking

    def compute(self, rows: RowIndices) -> dict[str, dict[str, float]]:
        """Return the metric values on `rows`, by finding and metric."""
        values = {}
        for name, counts in zip(self._names, self._sum_outcomes(rows).tolist(), strict=True):
            rates = _compute_rates(dict(zip(self._outcome_names, counts, strict=True)))
            values[name] = self._compute_ranking_metrics(name, rows) | rates
        return values

    def compute_curves(self) -> dict[str, Curves]:
        """Return the curves of each finding that has probabilities, positives and negatives."""
        curves = {}
        for name, ranking in self.rankings.items():
            histogram = ranking.build_histogram(ranking.rows)
            if histogram.positives.any() and histogram.negatives.any():
                curves[name] = Curves(
                    roc=_simplify_curve(histogram.compute_roc_curve()),
                    precision_recall=_simplify_curve(histogram.compute_precision_recall_curve()),
                    calibration=histogram.compute_calibration_curve().tolist(),
                    auroc=histogram.compute_auroc(),
                    average_precision=histogram.compute_average_precision(),
                    calibration_error=histogram.compute_calibration_error(),
                    positives=int(histogram.positives.sum()),
                    studies=len(ranking.rows),
                )
        return curves

    def _compute_ranking_metrics(self, name: str, rows: RowIndices) -> dict[str, float]:
        metrics = (
            "AUROC",
            "average precision",
            "calibration error",
            format_fixed_specificity(self._specificity),
        )
        if name not in self.rankings:
            return dict.fromkeys(metrics, math.nan)
        histogram = self.rankings[name].build_histogram(rows)
        values = (
            histogram.compute_auroc(),
            histogram.compute_average_precision(),
            histogram.compute_calibration_error(),
            histogram.compute_sensitivity(self._specificity),
        )
        return dict(zip(metrics, values, strict=True))


def _compute_rates(counts: Mapping[str, float]) -> dict[str, float]:
    positives, negatives = counts["positives"], counts["negatives"]
    true_positives, false_positives = counts["true positives"], counts["false positives"]
    true_negatives, false_negatives = counts["true negatives"], counts["false negatives"]
    return {
        "accuracy": compute_rate(true_positives + true_negatives, positives + negatives),
        "sensitivity": compute_rate(true_positives, positives),
        "specificity": compute_rate(true_negatives, negatives),
        "PPV": compute_rate(true_positives, true_positives + false_positives),
        "NPV": compute_rate(true_negatives, true_negatives + false_negatives),
        "positives called absent": compute_rate(
            counts["positives ruled out"], true_positives + false_negatives
        ),
        "negatives ruled out": compute_rate(counts["negatives ruled out"], negatives),
    }


def _simplify_curve(points: FloatArray) -> Points:
    """Round `points` to `CURVE_RESOLUTION`, and drop those that repeat their predecessor."""
    rounded = (points * CURVE_RESOLUTION).round() / CURVE_RESOLUTION
    is_new = np.concatenate([[True], np.diff(rounded, axis=0).any(axis=1)])
    simplified: Points = rounded[is_new].tolist()
    return simplified
