"""Thresholds that bound the miss rate among positives, or the false alarm rate among negatives."""

import math

import numpy as np

from wetread.evaluation.calibration.curves import Floats, Mask
from wetread.inference.chest.calibration import PROBABILITY_DIGITS

PROBABILITY_STEP = 10.0**-PROBABILITY_DIGITS

_TOLERANCE = 1e-9


def compute_min_positives(sensitivity: float) -> int:
    """Return the number of positives that `sensitivity` needs.

    A threshold at the lowest of n positives is expected to find n / (n + 1) of new ones.
    """
    return math.ceil(round(sensitivity / (1 - sensitivity), 6))


def find_sensitivity_threshold(
    scores: Floats, weights: Floats, sensitivity: float, already_missed: Mask | None = None
) -> float:
    """Find the highest threshold that the fraction `sensitivity` of new positives is expected to reach.

    A threshold at the k-th lowest of n positives is expected to miss k / (n + 1) of new ones. With weights,
    n is the effective sample size. With too few positives, the result is the lowest score.

    Args:
        scores: The positives' scores. There must be at least one.
        weights: Their weights.
        sensitivity: The target.
        already_missed: The positives that another rule misses. They count against the target.

    Returns:
        One of `scores`. A score below it is a miss.
    """
    fractions = weights / weights.sum()
    effective_count = 1 / float(fractions @ fractions)
    allowed_miss_rate = ((effective_count + 1) * (1 - sensitivity) - 1) / effective_count
    if already_missed is not None and already_missed.any():
        allowed_miss_rate -= fractions[already_missed].sum()
        if allowed_miss_rate < -_TOLERANCE:
            return float(scores.min())
        fractions = np.where(already_missed, 0, fractions)
    order = np.argsort(scores, kind="stable")
    miss_count = np.searchsorted(fractions[order].cumsum(), allowed_miss_rate + _TOLERANCE, side="right")
    return float(scores[order[min(int(miss_count), len(order) - 1)]])


def find_false_alarm_threshold(probabilities: Floats, weights: Floats, max_weight: float) -> float:
    """Find the lowest threshold that negatives of total weight at most `max_weight` reach.

    Args:
        probabilities: The negatives' probabilities.
        weights: Their weights.
        max_weight: The allowed weight of false alarms.

    Returns:
        The threshold, or 0 if all of the negatives are allowed.
    """
    order = np.argsort(-probabilities, kind="stable")
    alarm_count = np.searchsorted(weights[order].cumsum(), max(max_weight, 0) + _TOLERANCE, side="right")
    if alarm_count == len(order):
        return 0.0
    return round(float(probabilities[order[alarm_count]]) + PROBABILITY_STEP, PROBABILITY_DIGITS)
