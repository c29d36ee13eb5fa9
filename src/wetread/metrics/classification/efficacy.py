"""Clinical efficacy: how well the positive observations of drafts match those of their references."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wetread.errors import WetreadError
from wetread.metrics.intervals import RowIndices, make_row_summer
from wetread.observations import OBSERVATIONS

CHEXPERT_COMPETITION_FINDINGS = ("Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion")


@dataclass(frozen=True)
class Score:
    """Precision, recall and F1 of the positive class. A ratio whose denominator is 0 is 0."""

    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Efficacy:
    """Each observation's score, and the averages over all 14 and over CheXpert's 5 competition findings."""

    observations: Mapping[str, Score]
    micro_14: Score
    macro_14: Score
    micro_5: Score
    macro_5: Score
    f1_per_report: float

    def scores(self) -> dict[str, float]:
        """Return the F1 averages by name. An average over observations without positives is NaN."""
        scores = {
            f"{averaging} F1, {count}": score.f1 if score.support else math.nan
            for (averaging, count), score in self.means.items()
        }
        return scores | {"F1 per report": self.f1_per_report}

    @property
    def means(self) -> dict[tuple[str, int], Score]:
        """The averages by kind of averaging and number of observations."""
        return {
            ("micro", 14): self.micro_14,
            ("macro", 14): self.macro_14,
            ("micro", 5): self.micro_5,
            ("macro", 5): self.macro_5,
        }


def clinical_efficacy(truth: ArrayLike, predicted: ArrayLike) -> Efficacy:
    """Score the labels of drafts against those of their references.

    Args:
        truth: Booleans [reports, 14], with the columns in the order of `OBSERVATIONS`.
        predicted: Booleans of the same shape.

    Returns:
        The scores of each observation, and their averages.

    Raises:
        WetreadError: If an array is empty or has another shape.
    """
    return make_efficacy_scorer(truth, predicted)(np.arange(len(np.asarray(truth))))


def make_efficacy_scorer(truth: ArrayLike, predicted: ArrayLike) -> Callable[[RowIndices], Efficacy]:
    """Return a function that computes `clinical_efficacy(truth[rows], predicted[rows])` quickly."""
    is_true, is_predicted = np.asarray(truth, bool), np.asarray(predicted, bool)
    if is_true.shape != is_predicted.shape or is_true.shape[1:] != (len(OBSERVATIONS),) or not len(is_true):
        raise WetreadError(
            f"truth and predicted must have shape [reports, 14], not {is_true.shape} and {is_predicted.shape}"
        )
    is_hit = is_true & is_predicted
    sum_rows = make_row_summer(np.stack([is_hit, is_predicted, is_true], axis=2))
    report_f1 = 2 * is_hit.sum(axis=1) / np.maximum(is_predicted.sum(axis=1) + is_true.sum(axis=1), 1)
    competition_indices = [OBSERVATIONS.index(name) for name in CHEXPERT_COMPETITION_FINDINGS]

    def score_rows(rows: RowIndices) -> Efficacy:
        counts = sum_rows(rows).astype(np.int64)  # [14, 3]
        scores = dict(zip(OBSERVATIONS, map(_compute_score, counts), strict=True))
        return Efficacy(
            observations=scores,
            micro_14=_compute_score(counts.sum(axis=0)),
            macro_14=_average_scores(list(scores.values())),
            micro_5=_compute_score(counts[competition_indices].sum(axis=0)),
            macro_5=_average_scores([scores[name] for name in CHEXPERT_COMPETITION_FINDINGS]),
            f1_per_report=float(report_f1[rows].mean()),
        )

    return score_rows


def _compute_score(counts: NDArray[np.int64]) -> Score:
    hit_count, predicted_count, true_count = counts.tolist()
    return Score(
        precision=hit_count / max(predicted_count, 1),
        recall=hit_count / max(true_count, 1),
        f1=2 * hit_count / max(predicted_count + true_count, 1),
        support=true_count,
    )


def _average_scores(scores: Sequence[Score]) -> Score:
    ratios = [(score.precision, score.recall, score.f1) for score in scores]
    precision, recall, f1 = np.mean(ratios, axis=0).tolist()
    return Score(precision, recall, f1, sum(score.support for score in scores))
