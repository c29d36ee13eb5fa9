"""The model card's section on the findings: detection, errors at each threshold, and subgroups."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.datasets import Example
from wetread.evaluation.calibration.curves import Z_95, Mask, compute_stratified_auroc
from wetread.evaluation.calibration.fitting import describe_label_shortage
from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.findings import (
    ABSENT,
    PRESENT,
    UNCERTAIN,
    compute_probabilities,
    compute_state_ranks,
)
from wetread.metrics.classification.probabilities import calibration_error
from wetread.observations import NO_FINDING
from wetread.recipes.settings import HeadSettings

MODEL_CARD_FILE = "README.md"

_AGE_GROUPS = {"under 40": (0, 40), "40 to 59": (40, 60), "60 or over": (60, math.inf)}


@dataclass(frozen=True)
class HeldOutPredictions:
    """A classifier's outputs for studies that it did not train on.

    Attributes:
        logits: An array [studies, labels].
        targets: An array [studies, labels] of 1, 0, or NaN where the label is missing.
        sources: The index of each study's data set.
        examples: The studies.
    """

    logits: NDArray[np.float32]
    targets: NDArray[np.float32]
    sources: NDArray[np.intp]
    examples: Sequence[Example]


@dataclass(frozen=True)
class _Decision:
    """One threshold of one label. The masks have a value for each study."""

    label: str
    name: str
    threshold: float
    is_positive: Mask
    is_negative: Mask
    is_flagged: Mask

    def format_rates(self, rows: Mask | bool = True) -> tuple[str, str]:
        """Return the sensitivity and the specificity among `rows`."""
        return (
            _format_proportion(self.is_flagged[self.is_positive & rows]),
            _format_proportion(~self.is_flagged[self.is_negative & rows]),
        )


def format_findings_section(
    held_out: HeldOutPredictions, calibration: Mapping[str, Calibration], head: HeadSettings
) -> list[str]:
    """Describe how well each label is detected and decided.

    Args:
        held_out: The predictions that `calibration` was fitted to.
        calibration: Each label's calibration, in the order of the logits.
        head: Gives the rule for which labels are assessed.

    Returns:
        Markdown paragraphs.
    """
    targets = dict(zip(calibration, held_out.targets.T, strict=True))
    probabilities = compute_probabilities(held_out.logits, calibration)
    detection_rows: list[Sequence[object]] = []
    unassessed, measured = [], []
    for name, entry in calibration.items():
        known = ~np.isnan(targets[name])
        is_positive = targets[name][known] == 1
        shortage = describe_label_shortage(is_positive, head)
        if not entry.assessed:
            unassessed.append(f"- {name}: {shortage or _describe_weak_detection(entry, head)}.")
        elif shortage or entry.positives != is_positive.sum():
            detection_rows.append(
                (name, is_positive.sum(), "too few cases; kept from the earlier model", "-")
            )
        else:
            measured.append(name)
            error = calibration_error(is_positive, probabilities[name][known])
            detection_rows.append((name, entry.positives, _format_auroc(entry), f"{error:.3f}"))

    decisions = _list_decisions(measured, targets, probabilities, calibration)
    decision_rows = [
        (
            each.label,
            each.name,
            "-" if math.isnan(each.threshold) else f"{each.threshold:.3g}",
            *each.format_rates(),
        )
        for each in decisions
    ]
    rule = (
        f"A label is assessed if it has {head.min_positives} positives and as many negatives, and the "
        f"interval of its AUROC lies above {head.min_auroc}."
    )
    return [
        "Labels taken from reports are model-labelled, by wetread's labeler. AUROC is computed within each "
        "data set. Intervals are 95%. Curves and thresholds were fitted on these same studies, so "
        "calibration error, sensitivity and specificity are slightly optimistic.",
        format_markdown_table(("label", "positives", "AUROC", "calibration error"), detection_rows),
        "### Thresholds",
        "Each row counts a study as positive if it reaches the decision. `not absent` includes the effect "
        "of ruling out the whole study. The rows of No Finding treat abnormal studies as the positives, "
        "and give the threshold of the abnormality score.",
        format_markdown_table(("label", "decision", "from", "sensitivity", "specificity"), decision_rows),
        "### Not assessed",
        rule if unassessed else f"{rule} All are.",
        "\n".join(unassessed),
        "### By sex, age and view",
        *_format_subgroups(held_out, list(calibration), decisions, head),
    ]


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table with the column names `header`."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_model_card(directory: Path, *paragraphs: str) -> None:
    """Write the nonempty `paragraphs` as the model card of `directory`."""
    (directory / MODEL_CARD_FILE).write_text("\n\n".join(filter(None, paragraphs)) + "\n", encoding="utf-8")


def _list_decisions(
    names: Sequence[str],
    targets: Mapping[str, NDArray[np.float32]],
    probabilities: dict[str, NDArray[np.float64]],
    calibration: Mapping[str, Calibration],
) -> list[_Decision]:
    ranks = compute_state_ranks(probabilities, calibration)
    urgent = {
        name: (entry.urgent_from, probabilities[name] >= entry.urgent_from)
        for name, entry in calibration.items()
        if entry.assessed and entry.urgent_from is not None
    }
    decisions = []
    for name in (name for name in names if name in ranks):
        entry = calibration[name]
        is_positive, is_negative = targets[name] == 1, targets[name] == 0
        if name == NO_FINDING:
            is_positive, is_negative = is_negative, is_positive
            flags = {"not ruled out": (1 - entry.present_from, ranks[name] != PRESENT)}
            if urgent:
                flags["urgent"] = (math.nan, np.any([is_urgent for _, is_urgent in urgent.values()], axis=0))
        else:
            flags = {
                "not absent": (entry.absent_below, ranks[name] > ABSENT),
                "uncertain or present": (entry.uncertain_from, ranks[name] >= UNCERTAIN),
                "present": (entry.present_from, ranks[name] == PRESENT),
            }
            if name in urgent:
                flags["urgent"] = urgent[name]
        decisions += [
            _Decision(name, decision, threshold, is_positive, is_negative, is_flagged)
            for decision, (threshold, is_flagged) in flags.items()
        ]
    return decisions


def _format_subgroups(
    held_out: HeldOutPredictions, names: list[str], decisions: Sequence[_Decision], head: HeadSettings
) -> list[str]:
    groups = {name: rows for name, rows in _find_subgroups(held_out.examples).items() if rows.any()}
    table_rows = []
    for label in dict.fromkeys(decision.label for decision in decisions):
        index = names.index(label)
        targets = held_out.targets[:, index]
        by_name = {decision.name: decision for decision in decisions if decision.label == label}
        rule_out = by_name.get("not absent") or by_name["not ruled out"]
        for group, rows in groups.items():
            known = rows & ~np.isnan(targets)
            if describe_label_shortage(targets[known] == 1, head):
                continue
            area = compute_stratified_auroc(
                held_out.logits[known, index], targets[known] == 1, held_out.sources[known]
            )
            shown = (
                rule_out,
                by_name.get("uncertain or present"),
                by_name.get("present"),
                by_name.get("urgent"),
            )
            cells = ("; ".join(decision.format_rates(rows)) if decision else "-" for decision in shown)
            table_rows.append((label, f"{group} ({known.sum():,})", f"{area:.2f}", *cells))
    if not table_rows:
        return ["The data gives these for too few studies, or not at all."]
    header = ("label", "group (studies)", "AUROC", "not absent", "uncertain or present", "present", "urgent")
    return [
        f"Sensitivity, then specificity, for each group with {head.min_positives} studies of each class.",
        format_markdown_table(header, table_rows),
    ]


def _find_subgroups(examples: Sequence[Example]) -> dict[str, Mask]:
    sexes = np.array([example.sex or "" for example in examples])
    ages = np.array([example.age for example in examples], np.float64)
    views = np.array([example.position or "" for example in examples])
    return {
        "female": sexes == "F",
        "male": sexes == "M",
        **{name: (ages >= low) & (ages < high) for name, (low, high) in _AGE_GROUPS.items()},
        "PA": views == "PA",
        "AP": views == "AP",
    }


def _describe_weak_detection(entry: Calibration, head: HeadSettings) -> str:
    if entry.auroc is None:
        return "no data set has both positives and negatives"
    return f"its AUROC of {_format_auroc(entry)} is not clearly above {head.min_auroc}"


def _format_proportion(successes: Mask) -> str:
    """Format the fraction of true values, with Wilson's interval."""
    success_count, count = int(successes.sum()), len(successes)
    center = success_count + Z_95**2 / 2
    margin = Z_95 * math.sqrt(success_count * (1 - success_count / count) + Z_95**2 / 4)
    low, high = (max(0, bound / (count + Z_95**2)) for bound in (center - margin, center + margin))
    return _format_estimate(success_count / count, (low, high))


def _format_auroc(entry: Calibration) -> str:
    if entry.auroc is None or entry.auroc_interval is None:
        return "-"
    return _format_estimate(entry.auroc, entry.auroc_interval)


def _format_estimate(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.2f} ({interval[0]:.2f} to {interval[1]:.2f})"
