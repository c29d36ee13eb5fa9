"""The stored parameters that turn logits into decisions, and the targets that they are fitted to."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Annotated

from pydantic import Field

from wetread.observations import CRITICAL_FINDING, NO_FINDING, PATHOLOGIES, URGENT
from wetread.recipes.settings import ConfigSection

PROBABILITY_DIGITS = 4

Sensitivity = Annotated[float, Field(gt=0, lt=1)]

# Parameters of `estimate_missing_thresholds`.
_ESTIMATED_SENSITIVITY = 0.9
_ESTIMATED_URGENT_SPECIFICITY = 0.96
_MAX_PREVALENCE_TO_THRESHOLD = (
    0.25  # the threshold with the best F1 is several times a rare label's prevalence
)
_MAX_ESTIMATED_ABNORMALITY = 0.25
_ASSUMED_AUROC = 0.8  # about where the estimated rule-out threshold is lowest


class Calibration(ConfigSection):
    """One label's probability curve and thresholds, and how well it was detected in held-out studies.

    For No Finding, `present_from` is the threshold that rules out the study as a whole, and
    `sensitivity` is the fraction of abnormal studies that it did not rule out.

    Attributes:
        assessed: Whether the model detects the label well enough to report it.
        slope: The log-odds are `slope * logit + intercept`.
        intercept: See `slope`.
        absent_below: The probability below which the finding is ruled out.
        uncertain_from: The probability from which the finding is suspected.
        present_from: The probability from which the finding is stated.
        urgent_from: The probability from which the study is urgent. None if the finding is not urgent.
        incidental: Whether a user's own label is compatible with No Finding.
        sensitivity: The fraction of held-out positives that neither rule-out called absent.
        positives: The number of held-out positives.
        auroc: The held-out AUROC.
        auroc_interval: Its 95% confidence interval.
    """

    assessed: bool = False
    slope: float = 1.0
    intercept: float = 0.0
    absent_below: float = 0.0
    uncertain_from: float = 0.5
    present_from: float = 0.5
    urgent_from: float | None = None
    incidental: bool = False
    sensitivity: float | None = None
    positives: int = 0
    auroc: float | None = None
    auroc_interval: tuple[float, float] | None = None


class DecisionSettings(ConfigSection):
    """The targets that thresholds are fitted to. Each mapping is keyed by finding.

    Attributes:
        study_sensitivity: The fraction of abnormal studies that must not be ruled out.
        default_rule_out_sensitivity: The fraction of a finding's positives that must not be called absent.
        rule_out_sensitivity: Overrides of that. The study-level rule-out is tightened as far as these
            findings and the urgent findings need.
        reporting_sensitivity: The fraction of positives to call uncertain or present. A finding that is
            not listed has the threshold with the best F1.
        urgent_findings: The findings that can make a study urgent.
        urgent_sensitivity: The fraction of a finding's positives to call urgent, whatever the cost in false
            alarms. A finding that is not listed aims at one of the next two values.
        default_critical_sensitivity: The aim for pneumothorax.
        default_urgent_sensitivity: The aim for the other urgent findings.
        max_urgent_normal_fraction: The fraction of normal studies that those aims may make urgent.
    """

    study_sensitivity: Sensitivity = 0.95
    default_rule_out_sensitivity: Sensitivity = 0.9
    rule_out_sensitivity: dict[str, Sensitivity] = Field(default_factory=dict)
    reporting_sensitivity: dict[str, Sensitivity] = Field(default_factory=dict)
    urgent_findings: tuple[str, ...] = URGENT
    urgent_sensitivity: dict[str, Sensitivity] = Field(default_factory=dict)
    default_critical_sensitivity: Sensitivity = 0.85
    default_urgent_sensitivity: Sensitivity = 0.5
    max_urgent_normal_fraction: Annotated[float, Field(ge=0, le=1)] = 0.04

    def get_rule_out_sensitivity(self, name: str) -> float:
        """Return the fraction of the positives of the finding `name` that must not be called absent."""
        return self.rule_out_sensitivity.get(name, self.default_rule_out_sensitivity)


def estimate_missing_thresholds(calibration: Mapping[str, Calibration]) -> dict[str, Calibration]:
    """Add rule-out and urgency thresholds to a calibration of model format 1 or 2.

    Those formats store no held-out logits, so the thresholds come from a binormal model with the stored
    AUROC. The prevalence is underestimated, which lowers each threshold, so that errors are on the safe side.

    Args:
        calibration: The 14 observations' stored calibration.

    Returns:
        The calibration with `absent_below`, `urgent_from` and the study-level threshold set.
    """
    normal_count = calibration[NO_FINDING].positives
    pathology_counts = [calibration[name].positives for name in PATHOLOGIES]
    max_study_count = normal_count + sum(pathology_counts)
    miss_rate = 1 - _ESTIMATED_SENSITIVITY
    completed = {}
    for name, stored in calibration.items():
        if name == NO_FINDING:
            prevalence = max(pathology_counts) / max(max(pathology_counts) + normal_count, 1)
            abnormality = _compute_binormal_quantile(stored, prevalence, miss_rate, positive=True)
            threshold = round(1 - min(abnormality, _MAX_ESTIMATED_ABNORMALITY), PROBABILITY_DIGITS)
            completed[name] = stored.model_copy(update={"present_from": threshold})
            continue
        prevalence = min(
            stored.positives / max(max_study_count, 1), stored.uncertain_from * _MAX_PREVALENCE_TO_THRESHOLD
        )
        uncertain_from = stored.uncertain_from
        urgent_from = stored.present_from if name in URGENT else None
        if name == CRITICAL_FINDING:
            threshold = _compute_binormal_quantile(
                stored, prevalence, _ESTIMATED_URGENT_SPECIFICITY, positive=False
            )
            uncertain_from = urgent_from = min(threshold or uncertain_from, uncertain_from)
        absent_below = min(
            _compute_binormal_quantile(stored, prevalence, miss_rate, positive=True), uncertain_from
        )
        completed[name] = stored.model_copy(
            update={
                "absent_below": absent_below,
                "uncertain_from": uncertain_from,
                "urgent_from": urgent_from,
            }
        )
    return completed


def _compute_binormal_quantile(
    stored: Calibration, prevalence: float, quantile: float, *, positive: bool
) -> float:
    """Return a quantile of the calibrated probability among the positives or among the negatives."""
    if not 0 < prevalence < 1:
        return 0.0
    auroc = min(max(stored.auroc or _ASSUMED_AUROC, 0.55), 0.95)
    separation = math.sqrt(2) * NormalDist().inv_cdf(auroc)
    shift = separation**2 / 2 if positive else -(separation**2) / 2
    log_odds = NormalDist(math.log(prevalence / (1 - prevalence)) + shift, separation).inv_cdf(quantile)
    return round(1 / (1 + math.exp(-log_odds)), PROBABILITY_DIGITS)
