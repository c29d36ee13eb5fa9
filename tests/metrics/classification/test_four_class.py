"""The four-class scores against scikit-learn, which the first paper used."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from wetread import OBSERVATIONS, State
from wetread.metrics.classification.four_class import (
    encode_classes,
    get_positive_mask,
    make_four_class_counter,
)


@pytest.mark.parametrize("rows", [3, 100])
def test_four_class_matches_scikit_learn(rows):
    truth, predicted = (
        np.random.default_rng(0).choice(4, (2, rows, 14), p=[0.02, 0.3, 0.08, 0.6]).astype(np.int8)
    )
    expected = [
        precision_recall_fscore_support(true_codes, predicted_codes, average="macro", zero_division=0)[:3]
        for true_codes, predicted_codes in zip(truth.T, predicted.T, strict=True)
    ]
    np.testing.assert_allclose(
        make_four_class_counter(truth, predicted)(np.arange(rows)).compute_macro_scores().T, expected
    )


def test_four_class_counts_not_mentioned_but_not_missing_report():
    truth = encode_classes([{"No Finding": State.ABSENT}])
    assert (
        make_four_class_counter(truth, encode_classes([{}]))(np.arange(1)).compute_macro_scores().min() == 1
    )
    assert (
        make_four_class_counter(truth, encode_classes([None]))(np.arange(1)).compute_macro_scores().max() == 0
    )


def test_positive_mask_includes_uncertain():
    states = {"Edema": State.UNCERTAIN, "Fracture": State.PRESENT, "Pneumonia": State.ABSENT}
    assert np.array(OBSERVATIONS)[get_positive_mask(encode_classes([states]))[0]].tolist() == [
        "Edema",
        "Fracture",
    ]
