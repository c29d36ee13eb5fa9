"""Fit one label's probability curve, and measure how well the label is detected."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wetread.inference.chest.calibration import PROBABILITY_DIGITS
from wetread.inference.chest.findings import compute_sigmoid
from wetread.metrics import auroc

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

Z_95 = 1.96  # the standard normal quantile of a two-sided 95% interval

_CANDIDATE_THRESHOLDS = np.geomspace(0.01, 0.5, 80)
_F1_SMOOTHING = 0.15  # in log-odds; keeps a single study from deciding the threshold
_NEWTON_STEP_COUNT = 30


@dataclass(frozen=True)
class LabelSample:
    """The held-out studies in which one label is known. Each array has one value for each study."""

    logits: Floats
    is_positive: Mask
    sources: NDArray[np.intp]
    weights: Floats


def compute_stratified_auroc(logits: Floats, is_positive: Mask, sources: NDArray[np.intp]) -> float:
    """Average the AUROC within each source, so that telling hospitals apart does not count as detection.

    Args:
        logits: Each study's score.
        is_positive: Each study's label.
        sources: The index of each study's data set.

    Returns:
        The mean, weighted by positives. NaN if no source has both classes.
    """
    groups = _split_by_source(is_positive, sources)
    if not groups:
        return math.nan
    areas = [auroc(is_positive[group], logits[group]) for group in groups]
    return float(np.average(areas, weights=[is_positive[group].sum() for group in groups]))


def compute_auroc_interval(area: float, is_positive: Mask, sources: NDArray[np.intp]) -> tuple[float, float]:
    """Return the 95% interval of the stratified AUROC `area`, from Hanley and McNeil's standard error."""
    compared = is_positive[np.any(_split_by_source(is_positive, sources), axis=0)]
    positive_count, negative_count = int(compared.sum()), int((~compared).sum())
    variance = (
        area * (1 - area)
        + (positive_count - 1) * (area / (2 - area) - area**2)
        + (negative_count - 1) * (2 * area**2 / (1 + area) - area**2)
    ) / (positive_count * negative_count)
    margin = Z_95 * math.sqrt(max(variance, 0))
    return max(area - margin, 0.0), min(area + margin, 1.0)


def _split_by_source(is_positive: Mask, sources: NDArray[np.intp]) -> list[Mask]:
    """Return a mask for each source that has both classes."""
    groups = (sources == source for source in np.unique(sources))
    return [group for group in groups if 0 < is_positive[group].sum() < group.sum()]


def fit_platt_scaling(sample: LabelSample) -> tuple[float, float]:
    """Fit a weighted logistic regression by Newton's method, and return its slope and intercept.

    Platt's smoothed targets keep the slope finite when the classes are separable.
    """
    positive_count, negative_count = sample.is_positive.sum(), (~sample.is_positive).sum()
    targets = np.where(
        sample.is_positive, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2)
    )
    design = np.stack([sample.logits, np.ones_like(sample.logits)], axis=1)

    def compute_loss(parameters: Floats) -> float:
        log_odds = design @ parameters
        return float(sample.weights @ (np.logaddexp(0, log_odds) - targets * log_odds))

    parameters = np.array([0.0, math.log(positive_count / negative_count)])
    for _ in range(_NEWTON_STEP_COUNT):
        probabilities = compute_sigmoid(design @ parameters)
        curvature = sample.weights * probabilities * (1 - probabilities)
        hessian = design.T @ (design * curvature[:, None]) + 1e-9 * np.eye(2)
        step = np.linalg.solve(hessian, design.T @ (sample.weights * (targets - probabilities)))
        if np.abs(step).max() < 1e-8:
            break
        parameters = min((parameters + step / 2**halvings for halvings in range(10)), key=compute_loss)
    return float(parameters[0]), float(parameters[1])


def find_f1_threshold(sample: LabelSample, log_odds: Floats, f1_fraction: float) -> float:
    """Choose a threshold by a smoothed F1, averaged over the sources.

    Args:
        sample: The labels, sources and weights.
        log_odds: Each study's calibrated log-odds.
        f1_fraction: The fraction of the best F1 to keep.

    Returns:
        The highest probability, up to 0.5, whose F1 is at least `f1_fraction` of the best.
    """
    candidate_log_odds = np.log(_CANDIDATE_THRESHOLDS / (1 - _CANDIDATE_THRESHOLDS))
    predicted = compute_sigmoid((log_odds - candidate_log_odds[:, None]) / _F1_SMOOTHING)
    source_scores = []
    for source in np.unique(sample.sources[sample.is_positive]):
        weights = np.where(sample.sources == source, sample.weights, 0)
        positive_weights = np.where(sample.is_positive, weights, 0)
        source_scores.append(
            2 * predicted @ positive_weights / (predicted @ weights + positive_weights.sum())
        )
    scores = np.mean(source_scores, axis=0)
    return round(float(_CANDIDATE_THRESHOLDS[scores >= f1_fraction * scores.max()][-1]), PROBABILITY_DIGITS)
