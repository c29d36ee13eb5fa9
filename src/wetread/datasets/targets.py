"""Derive a study's training targets from its own labels, or else from its report."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from wetread.datasets.example import Example
from wetread.language.labeler import label
from wetread.observations import OBSERVATIONS, OPACITIES, State


def get_label_states(example: Example) -> dict[str, State]:
    """Return the known states of an example's labels.

    A report gives all 14 observations, since what it does not mention is absent. The example's own labels
    take precedence.
    """
    states: dict[str, State] = {}
    report = "\n\n".join(filter(None, (example.findings, example.impression)))
    mentions = label(report) if report else {}
    # A text without any evidence, such as "N/A" or another language, is not a normal report.
    if any(mention.evidence for mention in mentions.values()):
        states = {name: mentions[name].state if name in mentions else State.ABSENT for name in OBSERVATIONS}
    return states | dict(example.labels)


def encode_targets(states: Mapping[str, State], labels: Sequence[str] = OBSERVATIONS) -> NDArray[np.float32]:
    """Encode states as binary targets. A positive kind of opacity makes Lung Opacity positive.

    Args:
        states: The known states.
        labels: The labels to encode, in order.

    Returns:
        1 for present or uncertain, 0 for absent, and NaN for a masked label.
    """
    targets = {name: float(state.positive) for name, state in states.items()}
    if any(targets.get(name) for name in OPACITIES):
        targets["Lung Opacity"] = 1.0
    return np.array([targets.get(name, np.nan) for name in labels], np.float32)
