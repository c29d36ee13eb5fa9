"""Splitting a data set as a recipe specifies."""

from collections import Counter

import pytest

from wetread.datasets.preparation import prepare_dataset
from wetread.recipes.recipe import load_recipe


def compute_split_fractions(dataset):
    counts = Counter(example.split for example in dataset.examples)
    return [counts[split] / counts.total() for split in ("train", "val", "test")]


def test_prepare_dataset_applies_paper_preparation(shared_data):
    dataset = prepare_dataset(
        shared_data / "iu-xray", load_recipe("resnet-transformer", ["data.preparation=paper"])
    )
    texts = [example.findings for example in dataset.examples]
    assert all(texts) and len(set(texts)) == len(texts)
    assert all(any(image.view == "frontal" for image in example.images) for example in dataset.examples)
    assert compute_split_fractions(dataset) == pytest.approx([0.72, 0.08, 0.2], abs=0.002)
    assert set(dataset.corpus) == {example.findings for example in dataset.split("train")}


def test_prepare_dataset_applies_tuning_share(shared_data, iu_xray):
    dataset = prepare_dataset(shared_data / "iu-xray", load_recipe("mean-knn"))
    assert dataset.split("train") == iu_xray.split("train")
    _, val, test = compute_split_fractions(dataset)
    assert val / (val + test) == pytest.approx(0.4, abs=0.002)


def test_prepare_dataset_keeps_own_split_by_default(shared_data, iu_xray):
    assert prepare_dataset(shared_data / "iu-xray", load_recipe("unet-transformer")) == iu_xray
