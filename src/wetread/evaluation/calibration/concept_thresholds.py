"""Choose concept thresholds from a grid, by F1 on held-out figures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wetread.inference.figures.concepts import FloatArray, find_exclusive_indices, select_concepts
from wetread.language.captions.concepts import MODALITIES, get_concept_type
from wetread.recipes.figure_settings import ConceptSettings

THRESHOLD_GRID = (np.arange(1, 20) / 20).astype(np.float32)

Mask = NDArray[np.bool_]


def tune_thresholds(
    probabilities: FloatArray, targets: Mask, cuis: Sequence[str], settings: ConceptSettings
) -> FloatArray:
    """Tune one threshold for all concepts, then for each type and each concept as `settings` asks.

    A threshold changes only if that improves the objective.

    Args:
        probabilities: An array [figures, concepts].
        targets: The true concepts, in the same shape.
        cuis: The concepts' identifiers.
        settings: Which thresholds are tuned, and the weight of the micro F1.

    Returns:
        A threshold for each concept.
    """
    exclusive_indices = find_exclusive_indices(cuis, settings.grouped)
    tunable = np.setdiff1d(np.arange(len(cuis)), exclusive_indices)
    index_groups = [tunable]
    if settings.grouped:
        types = np.array([get_concept_type(cui) for cui in cuis])[tunable]
        index_groups += [tunable[types == concept_type] for concept_type in np.unique(types)]
    if settings.thresholds == "each":
        index_groups += list(tunable[targets.sum(axis=0)[tunable] >= settings.min_positives, None])

    is_non_modality = np.array([cui not in MODALITIES for cui in cuis])
    target_counts = targets.sum(axis=1), int(targets[:, is_non_modality].sum())
    thresholds = np.full(len(cuis), 0.5, np.float32)
    for indices in index_groups:
        predicted = select_concepts(probabilities, thresholds, exclusive_indices)
        group_targets, group_non_modality = targets[:, indices], is_non_modality[indices]
        other_counts = _count_concepts(predicted, targets, is_non_modality)
        other_counts -= _count_concepts(predicted[:, indices], group_targets, group_non_modality)
        candidates = np.append(thresholds[indices[:1]], THRESHOLD_GRID)  # the current value wins a tie
        scores = []
        for candidate in candidates:
            counts = _count_concepts(
                probabilities[:, indices] >= candidate, group_targets, group_non_modality
            )
            scores.append(_compute_objective(other_counts + counts, *target_counts, settings.micro_weight))
        thresholds[indices] = candidates[np.argmax(scores)]
    return thresholds


def _count_concepts(predicted: Mask, targets: Mask, is_non_modality: Mask) -> NDArray[np.int64]:
    """Return each figure's true positives and predictions, and then the same without the modalities."""
    correct = predicted & targets
    masks = (correct, predicted, correct[:, is_non_modality], predicted[:, is_non_modality])
    return np.stack([mask.sum(axis=1) for mask in masks])


def _compute_objective(
    counts: NDArray[np.int64],
    target_counts: NDArray[np.int64],
    non_modality_target_count: int,
    micro_weight: float,
) -> float:
    """Return the mean F1 of the figures, plus `micro_weight` times the micro F1 without the modalities."""
    correct, predicted, non_modality_correct, non_modality_predicted = counts
    is_scored = target_counts > 0
    mean_f1 = (2 * correct[is_scored] / (predicted + target_counts)[is_scored]).sum() / max(
        is_scored.sum(), 1
    )
    micro_f1 = (
        2 * non_modality_correct.sum() / max(non_modality_predicted.sum() + non_modality_target_count, 1)
    )
    return float(mean_f1 + micro_weight * micro_f1)
