"""ROCOv2's layout."""

import pytest

from wetread.datasets import read_caption_texts, read_dataset
from wetread.errors import InputError, WetreadError

FILES = {
    "train_captions.csv": 'ID,Caption\nR1,"CT, axial"\n',
    "train_concepts.csv": "ID,CUIs\nR1,C1;C2\n",
    "valid_captions.csv": "ID,Caption\nR2,MRI\n",
}
IMAGES = ["train/R1.jpg", "valid/R2.jpg"]


def test_read_roco_builds_examples(write_tree):
    dataset = read_dataset(write_tree(FILES | {"license_information.csv": "ID,PMCID\nR1,PMC9\n"}, IMAGES))
    assert [
        (example.id, example.patient, example.split, example.caption, example.concepts)
        for example in dataset.examples
    ] == [
        ("R1", "PMC9", "train", "CT, axial", ("C1", "C2")),
        ("R2", "R2", "val", "MRI", ()),
    ]
    assert dataset.split("valid") == dataset.examples[1:]
    with pytest.raises(WetreadError, match='no split "holdout"'):
        dataset.split("holdout")


def test_read_roco_drops_training_figures_of_held_out_articles(write_tree):
    files = {
        "train_captions.csv": "ID,Caption\nR1,Shared\nR4,Own\n",
        "test_captions.csv": "ID,Caption\nR3,PET\n",
        "license_information.csv": "ID,PMCID\nR1,PMC9\nR2,PMC9\nR3,PMC9\nR4,PMC1\n",
    }
    dataset = read_dataset(write_tree(FILES | files, [*IMAGES, "R3.jpg", "R4.jpg"]))
    assert [(example.id, example.split) for example in dataset.examples] == [
        ("R4", "train"),
        ("R2", "val"),
        ("R3", "test"),
    ]
    assert dataset.corpus == ("Own",)
    assert dataset.notes == (
        "Training figures left out because their article is also in val or test: 1 (R1)",
        "Articles with figures in both val and test, as published: 1 (PMC9)",
    )


def test_read_roco_rejects_figure_in_two_splits(write_tree):
    with pytest.raises(InputError, match='the study "R1" is in both train and val'):
        read_dataset(write_tree(FILES | {"valid_captions.csv": "ID,Caption\nR1,MRI\n"}, IMAGES))


def test_read_roco_real_set(shared_data):
    dataset = read_dataset(shared_data / "roco")
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [3477, 464, 704]
    assert sum(not example.concepts for example in dataset.examples) == 236
    assert (len(dataset.concept_names), dataset.manual_concepts) == (156, frozenset())
    assert len(read_caption_texts(shared_data / "rocov2-text")) == 19751


def test_read_roco_concept_names_and_manual_concepts(write_tree):
    files = {
        "cui_mapping.csv": "CUI,Canonical name\nC1,CT\nC2,\n",
        "valid_concepts_manual.csv": "ID,CUIs\nR2,C1;C3\n",
    }
    dataset = read_dataset(write_tree(FILES | files, IMAGES))
    assert (dataset.concept_names, dataset.manual_concepts) == ({"C1": "CT"}, {"C1", "C3"})
    assert "Pelka" in dataset.credit


def test_read_caption_texts_needs_no_images(write_tree):
    directory = write_tree(FILES | {"own.csv": "caption,concepts\nCT,C1\n,C2\n", "none/a.txt": ""})
    assert [
        (example.caption, example.concepts, example.split, example.images)
        for example in read_caption_texts(directory)
    ] == [
        ("CT, axial", ("C1", "C2"), "train", ()),
        ("MRI", (), "val", ()),
    ]
    assert [(example.caption, example.concepts) for example in read_caption_texts(directory / "own.csv")] == [
        ("CT", ("C1",))
    ]
    with pytest.raises(InputError, match="holds no caption"):
        read_caption_texts(directory / "none")
