"""Policies for uncertain labels, and merging labels."""

import pytest

from wetread.datasets import read_dataset, resolve_uncertain
from wetread.datasets.labels import merge_labels
from wetread.observations import State


@pytest.mark.parametrize(
    ("policy", "state"),
    [("ones", State.PRESENT), ("zeros", State.ABSENT), ("ignore", None)],
)
def test_resolve_uncertain_applies_policy(write_tree, policy, state):
    path = write_tree({"data.csv": "path,Edema,Fracture,Pneumonia\na.png,-1,1,0\n"}, ["a.png"]) / "data.csv"
    labels = resolve_uncertain(read_dataset(path).examples[0].labels, policy)
    assert labels == {"Fracture": State.PRESENT, "Pneumonia": State.ABSENT} | (
        {"Edema": state} if state else {}
    )


def parse_labels(text):
    """Parse `+Edema, -No Finding`."""
    return {item[1:]: State.PRESENT if item[0] == "+" else State.ABSENT for item in text.split(", ")}


@pytest.mark.parametrize(
    ("preferred", "fallback", "expected"),
    [
        ("+Pneumothorax", "-Pneumothorax, +No Finding, -Edema", "+Pneumothorax, -No Finding, -Edema"),
        ("-Pneumothorax", "+Pneumothorax, -No Finding", "-Pneumothorax"),
        ("-Lung Opacity", "+Edema, -Mass, +Cardiomegaly", "-Lung Opacity, -Mass, +Cardiomegaly"),
        ("+Lung Lesion", "-Lung Lesion, -Mass, -Nodule, -Lung Opacity", "+Lung Lesion"),
        ("+No Finding", "+Edema, +Support Devices, -No Finding", "+No Finding, +Support Devices"),
    ],
)
def test_merge_labels_masks_contradicted_fallback(preferred, fallback, expected):
    assert merge_labels(parse_labels(preferred), parse_labels(fallback)) == parse_labels(expected)
