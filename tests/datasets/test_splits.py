"""Seeded splits, and leaks between data sets."""

from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.datasets import Example, ExampleImage
from wetread.datasets.preparation import prepare_datasets
from wetread.datasets.splits import split_by_patient
from wetread.errors import InputError
from wetread.recipes.recipe import Recipe


def create_examples(pairs):
    return [
        Example(str(number), "table", str(patient), "train", (ExampleImage(Path(f"{image}.png")),))
        for number, (patient, image) in enumerate(pairs)
    ]


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), min_size=10), st.integers())
def test_split_by_patient_never_leaks(pairs, seed):
    patient_splits, image_splits = defaultdict(set), defaultdict(set)
    for (patient, image), example in zip(pairs, split_by_patient(create_examples(pairs), seed), strict=True):
        patient_splits[patient].add(example.split)
        image_splits[image].add(example.split)
    assert all(len(splits) == 1 for splits in (*patient_splits.values(), *image_splits.values()))


def test_split_by_patient_is_stable_as_table_grows():
    examples = create_examples((number, number) for number in range(1000))
    splits = [example.split for example in split_by_patient(examples, 0)]
    assert [example.split for example in split_by_patient(examples[500:], 0)] == splits[500:]
    assert [example.split for example in split_by_patient(examples, 1)] != splits
    assert [splits.count(name) for name in ("train", "val", "test")] == pytest.approx([800, 100, 100], abs=30)


def test_prepare_datasets_allows_shared_patient_id_but_not_image(write_tree):
    rows = {"one.csv": "1,x/a.png,train", "two.csv": "1,b.png,test", "three.csv": "2,link/a.png,test"}
    directory = write_tree(
        {name: f"patient,path,split\n{row}" for name, row in rows.items()}, ["x/a.png", "b.png"]
    )
    (directory / "link").symlink_to(directory / "x")
    assert len(prepare_datasets([directory / "one.csv", directory / "two.csv"], Recipe(name=""))) == 2
    with pytest.raises(InputError, match=r"a\.png: is in two of the data sets"):
        prepare_datasets([directory / "one.csv", directory / "three.csv"], Recipe(name=""))
