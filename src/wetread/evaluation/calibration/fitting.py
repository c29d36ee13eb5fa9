"""Fit all of a chest model's decisions to held-out logits. Training and `calibrate` both use this."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from wetread.evaluation.calibration.curves import (
    Floats,
    LabelSample,
    Mask,
    compute_auroc_interval,
    compute_stratified_auroc,
    find_f1_threshold,
    fit_platt_scaling,
)
from wetread.evaluation.calibration.thresholds import (
    PROBABILITY_STEP,
    compute_min_positives,
    find_false_alarm_threshold,
    find_sensitivity_threshold,
)
from wetread.inference.chest.calibration import PROBABILITY_DIGITS, Calibration, DecisionSettings
from wetread.inference.chest.findings import (
    ABSENT,
    PRESENT,
    compute_probabilities,
    compute_sigmoid,
    compute_state_ranks,
    list_pathologies,
)
from wetread.inference.chest.priority import sort_by_severity
from wetread.observations import CRITICAL_FINDING, NO_FINDING, OBSERVATIONS, OTHER_FINDINGS
from wetread.recipes.settings import HeadSettings

_NON_URGENT_F1_FRACTION = 0.97  # F1 is flat near its maximum, and fewer false alarms are worth this much
_AUROC_DROP_MARGIN = 0.1  # a known finding is dropped only if its interval is below min_auroc plus this
# The fraction of the allowed false alarms that other findings cannot take from pneumothorax.
_CRITICAL_ALARM_FRACTION = 0.6
_MAX_FALSE_ALARM_RATE = 0.08  # of mentions whose probability is under _IMPROBABLE_BELOW
_IMPROBABLE_BELOW = 0.3
_NEVER_RULED_OUT = 1 + PROBABILITY_STEP


def fit_calibration(
    logits: Floats,
    targets: Floats,
    sources: NDArray[np.intp],
    head: HeadSettings,
    previous: Mapping[str, Calibration] | None = None,
    settings: DecisionSettings | None = None,
    *,
    names: Sequence[str] = OBSERVATIONS,
    weights: Floats | None = None,
) -> dict[str, Calibration]:
    """Fit each label's curve and thresholds, the urgency thresholds and the study-level rule-out.

    Args:
        logits: An array [studies, labels] from a model that did not train on these studies.
        targets: An array [studies, labels] of 1, 0, or NaN where the label is missing.
        sources: The index of each study's data set. AUROC and F1 are computed within each.
        head: Gives `min_positives` and `min_auroc`, which decide whether a label is assessed.
        previous: An earlier calibration of the same logits. A label keeps its entry if these studies are
            too few to refit it, or to show that it is no longer detected.
        settings: The target sensitivities. By default, `DecisionSettings()`.
        names: The labels: the 14 observations, then any others.
        weights: An array [studies] or [studies, labels]. A label of weight 0 is missing.

    Returns:
        Each label's calibration, in the order of `names`.
    """
    if weights is None:
        weights = np.ones(len(logits))
    weights = np.broadcast_to(weights[:, None] if weights.ndim == 1 else weights, targets.shape)
    targets = np.where(weights > 0, targets, np.nan)
    fitter = _DecisionFitter(names, logits, targets, weights, head, settings or DecisionSettings())
    fitter.fit_curves(sources, previous or {})
    fitter.fit_reporting_thresholds()
    fitter.fit_urgency_thresholds()
    fitter.fit_study_rule_out(previous or {})
    fitter.fit_finding_rule_outs()
    return fitter.calibration


def describe_label_shortage(is_positive: Mask, head: HeadSettings) -> str | None:
    """Return why the known labels `is_positive` are too few for `head.min_positives`, or None."""
    for count, kind in ((is_positive.sum(), "positives"), ((~is_positive).sum(), "negatives")):
        if count < head.min_positives:
            return f"only {count} of the {head.min_positives} {kind} that it needs"
    return None


def _find_reporting_threshold(sample: LabelSample, log_odds: Floats, f1_fraction: float) -> float:
    """Return the F1 threshold, raised if it would mention an improbable finding in many negative studies."""
    negative_weights = sample.weights[~sample.is_positive]
    false_alarm_threshold = find_false_alarm_threshold(
        compute_sigmoid(log_odds[~sample.is_positive]),
        negative_weights,
        _MAX_FALSE_ALARM_RATE * negative_weights.sum(),
    )
    f1_threshold = find_f1_threshold(sample, log_odds, f1_fraction)
    return max(f1_threshold, min(false_alarm_threshold, _IMPROBABLE_BELOW))


class _DecisionFitter:
    """The steps of `fit_calibration`. Each step depends on the earlier ones, and updates `calibration`."""

    def __init__(
        self,
        names: Sequence[str],
        logits: Floats,
        targets: Floats,
        weights: Floats,
        head: HeadSettings,
        settings: DecisionSettings,
    ) -> None:
        self.calibration: dict[str, Calibration] = {}
        self._logits = np.asarray(logits, np.float64)
        self._targets = dict(zip(names, targets.T, strict=True))
        self._weights = dict(zip(names, weights.T, strict=True))
        self._head = head
        self._settings = settings
        self._refitted: list[str] = []  # the assessed findings whose curves come from these studies
        self._probabilities: dict[str, NDArray[np.float64]] = {}

    def fit_curves(self, sources: NDArray[np.intp], previous: Mapping[str, Calibration]) -> None:
        """Fit each curve and F1 threshold, and decide which labels are assessed."""
        for (name, targets), logits in zip(self._targets.items(), self._logits.T, strict=True):
            known = ~np.isnan(targets)
            sample = LabelSample(
                logits[known], targets[known] > 0, sources[known], self._weights[name][known]
            )
            entry = self._fit_curve(name, sample)
            earlier = previous.get(name)
            if earlier and self._should_keep(earlier, entry):
                entry = earlier
            elif entry.assessed and name != NO_FINDING:
                self._refitted.append(name)
            self.calibration[name] = entry
        self._probabilities = compute_probabilities(self._logits, self.calibration)

    def fit_reporting_thresholds(self) -> None:
        """Replace the F1 threshold of each finding that has a requested sensitivity and enough positives."""
        for name, sensitivity in self._settings.reporting_sensitivity.items():
            if name in self._refitted and self.calibration[name].positives >= compute_min_positives(
                sensitivity
            ):
                threshold = self._find_threshold(name, sensitivity)
                self._update(name, uncertain_from=min(threshold, self.calibration[name].present_from))

    def fit_urgency_thresholds(self) -> None:
        """Lower each urgent finding's threshold to its sensitivity, the most severe finding first."""
        settings = self._settings
        for name, entry in self.calibration.items():
            if name not in settings.urgent_findings:
                self._update(name, urgent_from=None)
            elif entry.urgent_from is None:
                highest = entry.uncertain_from if name == CRITICAL_FINDING else entry.present_from
                self._update(name, urgent_from=highest)
        for name in sort_by_severity([name for name in settings.urgent_findings if name in self._refitted]):
            if name in settings.urgent_sensitivity:
                threshold = self._find_threshold(name, settings.urgent_sensitivity[name])
            else:
                is_critical = name == CRITICAL_FINDING
                aim = (
                    settings.default_critical_sensitivity
                    if is_critical
                    else settings.default_urgent_sensitivity
                )
                threshold = max(self._find_threshold(name, aim), self._find_min_urgency_threshold(name))
            entry = self.calibration[name]
            assert entry.urgent_from is not None
            threshold = min(threshold, entry.urgent_from)
            # A finding that makes a study urgent must be mentioned in the draft.
            self._update(name, urgent_from=threshold, uncertain_from=min(threshold, entry.uncertain_from))

    def fit_study_rule_out(self, previous: Mapping[str, Calibration]) -> None:
        """Choose No Finding's lowest threshold that keeps the study's and key findings' sensitivities."""
        if not (pathologies := list_pathologies(self.calibration)):
            return
        ranks = compute_state_ranks(self._probabilities, self.calibration)
        # A study with a suspected pathology is never ruled out, so it counts as certainly abnormal.
        abnormality = np.where(ranks[NO_FINDING] == ABSENT, 1, 1 - self._probabilities[NO_FINDING])

        def find_normal_threshold(is_positive: Mask, weights: Floats, sensitivity: float) -> float:
            limit = find_sensitivity_threshold(abnormality[is_positive], weights[is_positive], sensitivity)
            return round(1 - limit + PROBABILITY_STEP, PROBABILITY_DIGITS)

        is_abnormal, weights = self._find_abnormal_studies(), self._weights[NO_FINDING]
        has_study_labels = (self._targets[NO_FINDING] == 0).sum() >= self._head.min_positives
        # Abnormal studies that are known from a few findings' labels do not represent the other diseases.
        if NO_FINDING in previous and not has_study_labels:
            thresholds = [previous[NO_FINDING].present_from]
        elif is_abnormal.sum() >= self._head.min_positives:
            thresholds = [find_normal_threshold(is_abnormal, weights, self._settings.study_sensitivity)]
        else:
            thresholds = [_NEVER_RULED_OUT]
        for name in {*self._settings.urgent_findings, *self._settings.rule_out_sensitivity}:
            if name in self._refitted and name in pathologies:
                sensitivity = self._settings.get_rule_out_sensitivity(name)
                thresholds.append(
                    find_normal_threshold(self._targets[name] > 0, self._weights[name], sensitivity)
                )
        # Like any other label, No Finding is present only if it is more likely than not.
        self._update(NO_FINDING, present_from=max(0.5, *thresholds))

    def fit_finding_rule_outs(self) -> None:
        """Give each finding the misses that the study-level rule-out leaves, and record the sensitivities."""
        pathologies = list_pathologies(self.calibration)
        ranks = compute_state_ranks(self._probabilities, self.calibration)
        ruled_out = ranks[NO_FINDING] == PRESENT if pathologies else None
        for name in self._refitted:
            sensitivity = self._settings.get_rule_out_sensitivity(name)
            threshold = self._find_threshold(name, sensitivity, ruled_out if name in pathologies else None)
            self._update(name, absent_below=min(threshold, self.calibration[name].uncertain_from))

        ranks = compute_state_ranks(self._probabilities, self.calibration)
        for name in self._refitted:
            self._record_sensitivity(name, self._targets[name] > 0, ranks[name] != ABSENT)
        if ruled_out is not None and (self._targets[NO_FINDING] == 0).sum() >= self._head.min_positives:
            self._record_sensitivity(NO_FINDING, self._find_abnormal_studies(), ~ruled_out)

    def _fit_curve(self, name: str, sample: LabelSample) -> Calibration:
        positive_count = int(sample.is_positive.sum())
        if describe_label_shortage(sample.is_positive, self._head):
            return Calibration(positives=positive_count)
        area = compute_stratified_auroc(sample.logits, sample.is_positive, sample.sources)
        if math.isnan(area):
            return Calibration(positives=positive_count)
        interval = compute_auroc_interval(area, sample.is_positive, sample.sources)
        slope, intercept = fit_platt_scaling(sample)
        f1_fraction = 1 if name in self._settings.urgent_findings else _NON_URGENT_F1_FRACTION
        return Calibration(
            assessed=interval[0] > self._head.min_auroc and slope > 0,
            slope=slope,
            intercept=intercept,
            uncertain_from=_find_reporting_threshold(sample, slope * sample.logits + intercept, f1_fraction),
            incidental=self._is_incidental(name),
            positives=positive_count,
            auroc=area,
            auroc_interval=interval,
        )

    def _should_keep(self, earlier: Calibration, refitted: Calibration) -> bool:
        """Return whether the studies are too few to replace the `earlier` entry."""
        if refitted.auroc_interval is None:
            return True
        may_be_detected = refitted.auroc_interval[1] >= self._head.min_auroc + _AUROC_DROP_MARGIN
        return earlier.assessed and not refitted.assessed and may_be_detected

    def _is_incidental(self, name: str) -> bool:
        """Return whether `name` is a user's own label, most of whose positives are labeled No Finding."""
        if name in OBSERVATIONS or name in OTHER_FINDINGS:
            return False
        return bool((self._targets[NO_FINDING][self._targets[name] > 0] > 0).mean() > 0.5)

    def _find_abnormal_studies(self) -> Mask:
        """Return the studies that are labeled abnormal, or have no study-level label but a pathology."""
        has_pathology = np.any(
            [self._targets[name] > 0 for name in list_pathologies(self.calibration)], axis=0
        )
        normal = self._targets[NO_FINDING]
        is_abnormal: Mask = np.where(np.isnan(normal), has_pathology, normal == 0)
        is_abnormal &= self._weights[NO_FINDING] > 0
        return is_abnormal

    def _find_threshold(self, name: str, sensitivity: float, already_missed: Mask | None = None) -> float:
        is_positive = self._targets[name] > 0
        missed = None if already_missed is None else already_missed[is_positive]
        probabilities, weights = self._probabilities[name][is_positive], self._weights[name][is_positive]
        return find_sensitivity_threshold(probabilities, weights, sensitivity, missed)

    def _find_min_urgency_threshold(self, name: str) -> float:
        """Return the lowest threshold of `name` that keeps `max_urgent_normal_fraction`."""
        is_normal, weights = self._targets[NO_FINDING] > 0, self._weights[NO_FINDING]
        if is_normal.sum() < self._head.min_positives:  # use the studies that are not known to be abnormal
            is_normal = (self._targets[name] == 0) & ~self._find_abnormal_studies()
            weights = self._weights[name]
        is_urgent = np.zeros(len(is_normal), bool)
        for other, probabilities in self._probabilities.items():
            threshold = self.calibration[other].urgent_from
            if other != name and threshold is not None:
                is_urgent |= probabilities >= threshold
        allowed_weight = self._settings.max_urgent_normal_fraction * weights[is_normal].sum()
        reserved_weight = _CRITICAL_ALARM_FRACTION * allowed_weight if name == CRITICAL_FINDING else 0
        allowed_weight = max(allowed_weight - weights[is_normal & is_urgent].sum(), reserved_weight)
        remaining = is_normal & ~is_urgent
        return find_false_alarm_threshold(
            self._probabilities[name][remaining], weights[remaining], allowed_weight
        )

    def _record_sensitivity(self, name: str, is_positive: Mask, is_detected: Mask) -> None:
        sensitivity = np.average(is_detected[is_positive], weights=self._weights[name][is_positive])
        self._update(name, sensitivity=round(float(sensitivity), PROBABILITY_DIGITS))

    def _update(self, name: str, **changes: float | None) -> None:
        self.calibration[name] = self.calibration[name].model_copy(update=changes)
