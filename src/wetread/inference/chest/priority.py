"""A study's findings to its worklist level and score."""

import math
from collections.abc import Mapping

from wetread.inference.chest.calibration import PROBABILITY_DIGITS, Calibration
from wetread.inference.chest.findings import list_pathologies
from wetread.observations import CRITICAL_FINDING, FINDINGS, NO_FINDING, SEVERITY, URGENT, State
from wetread.records.chest import Finding, Level, Priority

_ABNORMALITY_SEVERITY = 0.4  # the weight of being abnormal in any way, which covers labels without a severity
_PROBABILITY_OF_STATE = {State.PRESENT: 1.0, State.UNCERTAIN: 0.5}  # for a model without a classifier

# The score's range for a study that is not urgent, is urgent, and is urgent for the critical finding.
_NON_URGENT_RANGE = (0.0, 0.5)
_URGENT_RANGE = (0.5, 0.75)
_CRITICAL_RANGE = (0.75, 1.0)


def compute_priority(
    findings: Mapping[str, Finding],
    calibration: Mapping[str, Calibration] | None = None,
    *,
    min_level: Level = Level.ROUTINE,
) -> Priority:
    """Rank a study.

    Args:
        findings: The 14 observations, and any other findings.
        calibration: The thresholds. Without them, a study is urgent if a default urgent finding is present
            or a pneumothorax is suspected.
        min_level: The level of a study in which nothing is suspected.

    Returns:
        The priority. A study that is urgent for pneumothorax scores above every study that is not.
    """
    urgent_findings = _find_urgent_findings(findings, calibration)
    notable = (*FINDINGS, *list_pathologies(calibration or {}))
    nothing_assessed = all(findings[name].state is State.NOT_ASSESSED for name in (*URGENT, NO_FINDING))
    if urgent_findings:
        level = Level.URGENT
    elif nothing_assessed or any(findings[name].state.positive for name in notable):
        level = Level.SOON
    else:
        level = min_level

    if CRITICAL_FINDING in urgent_findings:
        (low, high), fraction = _CRITICAL_RANGE, _get_probability(findings[CRITICAL_FINDING])
    else:
        low, high = _URGENT_RANGE if urgent_findings else _NON_URGENT_RANGE
        fraction = _compute_disease_burden(findings)
    return Priority(level, round(low + (high - low) * fraction, PROBABILITY_DIGITS), urgent_findings)


def sort_by_severity(names: tuple[str, ...] | list[str]) -> tuple[str, ...]:
    """Return `names` with the most severe finding first."""
    return tuple(sorted(names, key=lambda name: -SEVERITY.get(name, _ABNORMALITY_SEVERITY)))


def _find_urgent_findings(
    findings: Mapping[str, Finding], calibration: Mapping[str, Calibration] | None
) -> tuple[str, ...]:
    def is_urgent(name: str, finding: Finding) -> bool:
        if not finding.state.positive:
            return False
        if not calibration or finding.probability is None:
            return name == CRITICAL_FINDING or (name in URGENT and finding.state is State.PRESENT)
        threshold = calibration[name].urgent_from
        return threshold is not None and finding.probability >= threshold

    return sort_by_severity([name for name, finding in findings.items() if is_urgent(name, finding)])


def _compute_disease_burden(findings: Mapping[str, Finding]) -> float:
    """Return the probability of at least one finding, with each probability scaled by severity."""
    complement = math.prod(1 - SEVERITY[name] * _get_probability(findings[name]) for name in FINDINGS)
    if (normal_probability := findings[NO_FINDING].probability) is not None:
        complement *= 1 - _ABNORMALITY_SEVERITY * (1 - normal_probability)
    return 1 - complement


def _get_probability(finding: Finding) -> float:
    if finding.probability is None:
        return _PROBABILITY_OF_STATE.get(finding.state, 0.0)
    return finding.probability
