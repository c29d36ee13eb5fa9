"""A study's training targets."""

import numpy as np

from wetread import OBSERVATIONS, State
from wetread.datasets import Example
from wetread.datasets.targets import encode_targets, get_label_states


def compute_targets(**fields):
    row = encode_targets(get_label_states(Example("1", "table", "1", "train", (), **fields)))
    return {name: value for name, value in zip(OBSERVATIONS, row, strict=True) if not np.isnan(value)}


def test_encode_targets_masks_missing_labels():
    assert compute_targets(labels={"Cardiomegaly": State.UNCERTAIN, "Edema": State.ABSENT}) == {
        "Cardiomegaly": 1,
        "Edema": 0,
    }
    assert compute_targets() == {}


def test_encode_targets_masks_report_without_evidence():
    assert compute_targets(findings="N/A") == compute_targets(findings="Derrame derecho.") == {}
    assert compute_targets(impression="Normal chest.")["No Finding"] == 1


def test_encode_targets_prefers_given_label_to_report():
    values = compute_targets(
        findings="Big effusion.", impression="Edema.", labels={"Pleural Effusion": State.ABSENT}
    )
    assert len(values) == 14
    assert {name for name, value in values.items() if value} == {"Edema", "Lung Opacity"}
