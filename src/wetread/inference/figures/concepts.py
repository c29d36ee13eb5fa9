"""Convert the concept head's logits to probabilities, and select a figure's concepts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wetread.language.captions.concepts import CT, MODALITIES, MRI, PET, ULTRASOUND

FloatArray = NDArray[np.float32]

# The values of DICOM's Modality that correspond to exactly one modality concept.
DICOM_MODALITY_CUIS = {"CT": CT, "MR": MRI, "US": ULTRASOUND, "PT": PET}


def compute_sigmoid(logits: FloatArray) -> FloatArray:
    """Return the elementwise sigmoid of `logits`, without overflow."""
    probabilities: FloatArray = (1 + np.tanh(logits / 2)) / 2
    return probabilities


def compute_softmax(logits: FloatArray) -> FloatArray:
    """Return the softmax over the last axis of `logits`."""
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    probabilities: FloatArray = exponentials / exponentials.sum(-1, keepdims=True)
    return probabilities


def find_exclusive_indices(cuis: Sequence[str], grouped: bool) -> list[int]:
    """Find the concepts of which a figure has exactly one.

    Args:
        cuis: A model's concepts.
        grouped: The recipe's `concepts.grouped`.

    Returns:
        The indices of the modalities if `grouped`, and otherwise none.
    """
    return [index for index, cui in enumerate(cuis) if grouped and cui in MODALITIES]


def compute_concept_probabilities(logits: FloatArray, exclusive_indices: Sequence[int]) -> FloatArray:
    """Apply a softmax to the exclusive concepts and a sigmoid to all other logits.

    Args:
        logits: The head's output [..., logits].
        exclusive_indices: The result of `find_exclusive_indices`.

    Returns:
        The probabilities, in the same shape.
    """
    probabilities = compute_sigmoid(logits)
    if exclusive_indices:
        probabilities[..., exclusive_indices] = compute_softmax(logits[..., exclusive_indices])
    return probabilities


def select_concepts(
    probabilities: FloatArray, thresholds: FloatArray, exclusive_indices: Sequence[int]
) -> NDArray[np.bool_]:
    """Select the most probable exclusive concept, and each other concept that reaches its threshold.

    Args:
        probabilities: The probabilities [..., concepts].
        thresholds: One threshold per concept.
        exclusive_indices: The result of `find_exclusive_indices`.

    Returns:
        A mask in the shape of `probabilities`.
    """
    is_selected = probabilities >= thresholds
    if exclusive_indices:
        best = probabilities[..., exclusive_indices].argmax(-1)
        is_selected[..., exclusive_indices] = np.eye(len(exclusive_indices), dtype=bool)[best]
    return is_selected
