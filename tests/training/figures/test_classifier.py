"""Losses, thresholds, and the choice of one modality."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from wetread.evaluation.calibration.concept_thresholds import tune_thresholds
from wetread.inference.figures.concepts import (
    compute_concept_probabilities,
    find_exclusive_indices,
    select_concepts,
)
from wetread.language.captions.concepts import CT, MRI
from wetread.recipes.figure_settings import ConceptSettings
from wetread.training.figures.classifier import compute_concept_loss
from wetread.training.figures.targets import CaptionNeighborIndex

CUIS = [CT, "C0817096", MRI, "C1", "C2"]  # the second is anatomy


@given(arrays(np.float32, (3, 5), elements=st.floats(-200, 200, width=32)))
def test_grouped_concepts_select_exactly_one_modality(logits):
    exclusive_indices = find_exclusive_indices(CUIS, True)
    probabilities = compute_concept_probabilities(logits, exclusive_indices)
    assert probabilities[:, exclusive_indices].sum(1) == pytest.approx(1)
    assert select_concepts(probabilities, np.full(5, 0.5, np.float32), exclusive_indices)[
        :, exclusive_indices
    ].sum(1).tolist() == [1, 1, 1]


def test_thresholds_are_shared_or_per_type_or_per_concept():
    labels = np.random.default_rng(0).random((200, 5)) < [1, 0.5, 0, 0.5, 0.2]
    probabilities = np.where(labels, [0.9, 0.82, 0, 0.22, 0.42], [0, 0.77, 0.01, 0.17, 0.37]).astype(
        np.float32
    )

    def tune(**settings):
        return tune_thresholds(probabilities, labels, CUIS, ConceptSettings(**settings))[[1, 3, 4]].tolist()

    assert len(set(tune())) == 1
    assert tune(grouped=True, thresholds="each") == pytest.approx([0.8, 0.2, 0.4])
    anatomy, common, rare = tune(grouped=True)
    assert anatomy == pytest.approx(0.8) and common == rare
    assert tune(grouped=True, thresholds="each", min_positives=60)[2] == rare


def test_concept_losses_match_closed_forms():
    def compute_loss(kind, target, logit, exclusive_indices=()):
        tensors = torch.tensor([[logit] * 2]), torch.tensor([[target, 0.0]])
        return float(
            compute_concept_loss(*tensors, kind, torch.tensor([0.1, 0.1]), torch.tensor(exclusive_indices))
        )

    half = np.log(2)
    assert compute_loss("plain", 1.0, 0.0) == pytest.approx(2 * half)
    assert compute_loss("weighted", 1.0, 0.0) == pytest.approx(
        4 * half
    )  # the root of 9 negatives to a positive
    assert compute_loss("asymmetric", 1.0, 0.0) == pytest.approx(half - 0.45**4 * np.log(0.55))
    assert compute_loss("asymmetric", 0.0, -3.0) == 0 < compute_loss("plain", 0.0, -3.0)
    assert compute_loss("plain", 1.0, 3.0, [0, 1]) == pytest.approx(half)
    assert compute_loss("plain", 0.0, 3.0, [0, 1]) == 0  # a figure with no modality adds no loss


def test_neighbor_index_averages_concepts_of_similar_captions():
    neighbors = CaptionNeighborIndex(
        [[0, 1], [0, 1], [0, 2], []], [[0], [0, 1], [2], [1]], vocabulary_size=4, column_count=3
    )
    similar, unrelated = neighbors.compute_concept_fractions([[1], [3]])
    assert similar.tolist() == pytest.approx([1, 0.5, 0]) and unrelated.isnan().all()
