"""Predicted sets against true sets: ImageCLEF's concept scores, and the chest report paper's tag scores."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Set
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wetread.language.captions import concepts
from wetread.metrics.intervals import FloatArray, RowIndices, divide_or_nan

MODALITY_CUIS = frozenset(concepts.MODALITIES)
OPTICAL_COHERENCE_TOMOGRAPHY_CUI = "C0920367"
# The concepts of "manual F1" in the organizers' scorer of 2026.
MANUAL_CUIS = MODALITY_CUIS | concepts.ANATOMY_CUIS | {OPTICAL_COHERENCE_TOMOGRAPHY_CUI}
CONSTANT_CANDIDATE_COUNT = 10


@dataclass(frozen=True, eq=False)
class SetOverlap:
    """Each row's counts and scores.

    `f1` and `jaccard` are 1 where both sets are empty, but 0 in a row without a prediction.
    """

    hit_counts: FloatArray
    predicted_counts: FloatArray
    true_counts: FloatArray
    f1: FloatArray
    jaccard: FloatArray

    def compute_imageclef_f1(self, rows: RowIndices) -> float:
        """Return the mean F1 of those `rows` that have a true item, or NaN if none has."""
        has_true_item = self.true_counts[rows] > 0
        return divide_or_nan(float(self.f1[rows] @ has_true_item), int(has_true_item.sum()))

    def compute_micro_f1(self, rows: RowIndices) -> float:
        """Return the F1 over all items of `rows`, or NaN if none has a true item."""
        true_count = self.true_counts[rows].sum()
        if not true_count:
            return math.nan
        return float(2 * self.hit_counts[rows].sum() / (true_count + self.predicted_counts[rows].sum()))


def compute_set_overlap(
    predictions: Iterable[Set[Hashable] | None], references: Iterable[Set[Hashable]]
) -> SetOverlap:
    """Compare each predicted set with its true set.

    Args:
        predictions: The predicted sets. None stands for a missing prediction.
        references: One true set for each prediction.

    Returns:
        The counts and scores of each row.
    """
    counts = [
        (0, 0, len(expected), 0)
        if predicted is None
        else (len(predicted & expected), len(predicted), len(expected), 1)
        for predicted, expected in zip(predictions, references, strict=True)
    ]
    hit_counts, predicted_counts, true_counts, empty_scores = np.array(counts, float).reshape(-1, 4).T.copy()
    total_counts = predicted_counts + true_counts
    has_items = total_counts > 0
    f1 = np.divide(2 * hit_counts, total_counts, out=empty_scores.copy(), where=has_items)
    jaccard = np.divide(hit_counts, total_counts - hit_counts, out=empty_scores, where=has_items)
    return SetOverlap(hit_counts, predicted_counts, true_counts, f1, jaccard)


def find_best_constant_set(corpus: Iterable[frozenset[str]]) -> frozenset[str]:
    """Find the constant baseline of sets.

    Args:
        corpus: The training sets.

    Returns:
        The candidate with the best mean F1 on `corpus`. The candidates are the most frequent sets, and the
        sets of the k most frequent items.
    """
    set_counts = Counter(corpus)
    item_counts = Counter(chain.from_iterable(map(sorted, set_counts.elements())))
    top_items = [item for item, _ in item_counts.most_common(CONSTANT_CANDIDATE_COUNT)]
    candidates = [frozenset(top_items[:size]) for size in range(1, len(top_items) + 1)]
    candidates += [items for items, _ in set_counts.most_common(CONSTANT_CANDIDATE_COUNT)]
    weights = np.array(list(set_counts.values()))

    def compute_total_f1(candidate: frozenset[str]) -> float:
        return float(compute_set_overlap([candidate] * len(set_counts), set_counts).f1 @ weights)

    return max(candidates, key=compute_total_f1, default=frozenset())
