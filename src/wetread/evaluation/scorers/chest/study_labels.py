"""Study-level reference labels, such as "abnormal", derived from the labels of single findings."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from wetread.metrics.intervals import FloatArray
from wetread.observations import NO_FINDING, PATHOLOGIES, State

States = Mapping[str, State]


def encode_reference(state: State | None) -> float:
    """Return 1 for a positive reference label, 0 for an absent one, and NaN for one that is masked."""
    if state is State.ABSENT:
        return 0.0
    return 1.0 if state and state.positive else math.nan


def encode_column(references: Sequence[States], name: str) -> FloatArray:
    """Return `encode_reference` of each study's label for the finding `name`."""
    return np.array([encode_reference(states.get(name)) for states in references])


def encode_any_positive(references: Sequence[States], names: Sequence[str]) -> FloatArray:
    """Return 1 where any of `names` is positive, 0 where all that the data ever labels are absent, or NaN."""
    labels = np.column_stack([encode_column(references, name) for name in names])
    labels = labels[:, ~np.isnan(labels).all(axis=0)]
    if not labels.size:
        return np.full(len(references), math.nan)
    return np.where((labels == 1).any(axis=1), 1.0, labels.sum(axis=1))


def has_normal_labels(references: Sequence[States]) -> bool:
    """Return whether any study has a label for No Finding."""
    return not np.isnan(encode_column(references, NO_FINDING)).all()


def encode_abnormal(references: Sequence[States]) -> FloatArray:
    """Return 1 for a study with a pathology or a negative No Finding, 0 for a normal one, or NaN.

    Where the data never labels No Finding, a study without a pathology is normal.
    """
    has_pathology = encode_any_positive(references, PATHOLOGIES)
    if not has_normal_labels(references):
        return has_pathology
    return np.where(has_pathology == 1, 1.0, 1 - encode_column(references, NO_FINDING))
