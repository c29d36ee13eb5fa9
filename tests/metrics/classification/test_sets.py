"""Scores of sets against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, jaccard_score

from wetread.metrics.classification.sets import compute_set_overlap, find_best_constant_set

sets = st.frozensets(st.sampled_from("abcd"))


@given(st.lists(st.tuples(sets, sets), max_size=8))
def test_set_overlap_matches_scikit_learn(pairs):
    sides = list(zip(*pairs, (frozenset("a"), frozenset("ab")), strict=True))
    predicted, true = (np.array([[item in items for item in "abcd"] for items in side]) for side in sides)
    overlap, all_rows, has_true_item = compute_set_overlap(*sides), np.arange(len(true)), true.any(1)
    assert overlap.compute_imageclef_f1(all_rows) == pytest.approx(
        f1_score(true[has_true_item], predicted[has_true_item], average="samples")
    )
    assert overlap.compute_micro_f1(all_rows) == pytest.approx(f1_score(true, predicted, average="micro"))
    assert overlap.jaccard.mean() == pytest.approx(
        jaccard_score(true, predicted, average="samples", zero_division=1)
    )


def test_set_overlap_scores_missing_prediction_zero():
    overlap = compute_set_overlap([None, frozenset()], [frozenset(), frozenset()])
    assert overlap.f1.tolist() == overlap.jaccard.tolist() == [0, 1]
    assert np.isnan(
        [overlap.compute_imageclef_f1(np.arange(2)), overlap.compute_micro_f1(np.arange(2))]
    ).all()


def test_constant_set_may_be_absent_from_corpus():
    assert find_best_constant_set(map(frozenset, ["ax", "ay", "az", "aw"])) == {"a"}
