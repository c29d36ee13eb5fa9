"""Logits to calibrated probabilities, and probabilities to states that are consistent with each other."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wetread.inference.chest.calibration import PROBABILITY_DIGITS, Calibration
from wetread.language.labeler import label
from wetread.observations import INCIDENTAL_FINDINGS, NO_FINDING, OBSERVATIONS, SUBTYPES, URGENT, State
from wetread.records.chest import Finding

Probabilities = dict[str, NDArray[np.float64]]  # by label, one value for each study
StateRanks = dict[str, NDArray[np.intp]]  # by label, an index into RANKED_STATES for each study

RANKED_STATES = (State.NOT_ASSESSED, State.ABSENT, State.INDETERMINATE, State.UNCERTAIN, State.PRESENT)
NOT_ASSESSED, ABSENT, INDETERMINATE, UNCERTAIN, PRESENT = range(len(RANKED_STATES))

_UNASSESSED_FINDING = Finding(None, State.NOT_ASSESSED)


def compute_sigmoid(log_odds: ArrayLike) -> NDArray[np.float64]:
    """Return the logistic function of `log_odds`, without overflow."""
    return np.asarray((1 + np.tanh(np.asarray(log_odds, np.float64) / 2)) / 2)


def list_pathologies(calibration: Mapping[str, Calibration]) -> list[str]:
    """Return the assessed findings that make a study abnormal."""
    return [
        name
        for name, entry in calibration.items()
        if entry.assessed and name != NO_FINDING and name not in INCIDENTAL_FINDINGS and not entry.incidental
    ]


def compute_probabilities(logits: ArrayLike, calibration: Mapping[str, Calibration]) -> Probabilities:
    """Apply each label's curve.

    A finding is at least as probable as its subtypes, and No Finding at most as probable as the absence
    of any one pathology.

    Args:
        logits: An array [studies, labels], in the order of `calibration`.
        calibration: Each label's calibration.

    Returns:
        The probabilities of the assessed labels, and of No Finding if any pathology is assessed.
    """
    slopes, intercepts = np.array([(entry.slope, entry.intercept) for entry in calibration.values()]).T
    columns = compute_sigmoid(np.asarray(logits) * slopes + intercepts).round(PROBABILITY_DIGITS).T
    probabilities = {
        name: column
        for (name, entry), column in zip(calibration.items(), columns, strict=True)
        if entry.assessed
    }
    for parent, subtypes in SUBTYPES.items():
        if parent in probabilities:
            related = [probabilities[name] for name in (parent, *subtypes) if name in probabilities]
            probabilities[parent] = np.max(related, axis=0)
    if pathologies := list_pathologies(calibration):
        upper_bound = 1 - np.max([probabilities[name] for name in pathologies], axis=0)
        normal = np.minimum(probabilities.get(NO_FINDING, upper_bound), upper_bound)
        probabilities[NO_FINDING] = normal.round(PROBABILITY_DIGITS)
    return probabilities


def compute_state_ranks(probabilities: Probabilities, calibration: Mapping[str, Calibration]) -> StateRanks:
    """Apply each label's thresholds, and the study-level rule-out.

    A study is ruled out if no pathology is suspected, the probability of No Finding reaches its
    `present_from`, and all default urgent findings are assessed. Its pathologies are then absent.

    Args:
        probabilities: The result of `compute_probabilities`.
        calibration: Each label's calibration.

    Returns:
        The states of the labels in `probabilities`, as indices into `RANKED_STATES`.
    """
    ranks: StateRanks = {}
    for name, probability in probabilities.items():
        if name != NO_FINDING:
            entry = calibration[name]
            thresholds = np.minimum.accumulate([entry.present_from, entry.uncertain_from, entry.absent_below])
            ranks[name] = ABSENT + np.searchsorted(thresholds[::-1], probability, side="right")
    for parent, subtypes in SUBTYPES.items():
        if parent in ranks:
            ranks[parent] = np.max([ranks[name] for name in (parent, *subtypes) if name in ranks], axis=0)
    _restore_lesion_subtypes(ranks)
    if not (pathologies := list_pathologies(calibration)):
        return ranks

    suspected = np.max([ranks[name] for name in pathologies], axis=0) >= UNCERTAIN
    if not all(name in ranks for name in URGENT):
        ranks[NO_FINDING] = np.where(suspected, ABSENT, NOT_ASSESSED)
        return ranks
    ruled_out = ~suspected & (probabilities[NO_FINDING] >= calibration[NO_FINDING].present_from)
    for name in pathologies:
        ranks[name] = np.where(ruled_out, ABSENT, ranks[name])
    ranks[NO_FINDING] = np.where(ruled_out, PRESENT, np.where(suspected, ABSENT, INDETERMINATE))
    return ranks


def _restore_lesion_subtypes(ranks: StateRanks) -> None:
    """Make Mass and Nodule indeterminate where both are absent but Lung Lesion is not."""
    subtypes = SUBTYPES["Lung Lesion"]
    if all(name in ranks for name in ("Lung Lesion", *subtypes)):
        both_absent = np.max([ranks[name] for name in subtypes], axis=0) == ABSENT
        for name in subtypes:
            ranks[name] = np.where(both_absent & (ranks["Lung Lesion"] > ABSENT), INDETERMINATE, ranks[name])


def compute_findings(
    logits: ArrayLike, calibration: Mapping[str, Calibration], *, allow_rule_out: bool = True
) -> dict[str, Finding]:
    """Decide one study's findings.

    Args:
        logits: One value for each label, in the order of `calibration`.
        calibration: Each label's calibration.
        allow_rule_out: False if an image of the study that may show disease was not read. Nothing is then
            absent, and No Finding is not present.

    Returns:
        A finding for each label of `calibration`, in its order.
    """
    probabilities = compute_probabilities(np.asarray(logits)[None], calibration)
    findings = dict.fromkeys(calibration, _UNASSESSED_FINDING)
    for name, ranks in compute_state_ranks(probabilities, calibration).items():
        state = RANKED_STATES[ranks[0]]
        reassuring_state = State.PRESENT if name == NO_FINDING else State.ABSENT
        if state is reassuring_state and not allow_rule_out:
            state = State.INDETERMINATE
        if state is not State.NOT_ASSESSED:
            findings[name] = Finding(float(probabilities[name][0]), state)
    return findings


def extract_findings(text: str) -> dict[str, Finding]:
    """Return the 14 observations as `text` states them. One that it does not mention is not assessed."""
    labels = label(text)
    if not any(each.evidence for each in labels.values()):  # text without any mention is not a normal report
        labels = {}
    return {
        name: Finding(None, labels[name].state) if name in labels else _UNASSESSED_FINDING
        for name in OBSERVATIONS
    }
