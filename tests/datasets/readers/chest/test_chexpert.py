"""CheXpert in each of its releases."""

import pytest

from wetread.datasets import read_dataset
from wetread.errors import InputError
from wetread.observations import OBSERVATIONS, State

NAMES = ",".join(OBSERVATIONS)
HEADER = f"Path,Sex,Age,Frontal/Lateral,AP/PA,{NAMES}\n"
TRAIN = [
    "patient00001/study1/view1_frontal.jpg",
    "patient00001/study1/view2_lateral.jpg",
    "patient00002/study1/view1_frontal.jpg",
]
VALID = "patient64541/study1/view1_frontal.jpg"


def create_tables(release):
    return {
        "train.csv": HEADER
        + f"{release}/train/{TRAIN[0]},Female,68,Frontal,PA,,-1.0,1.0,0.0{',' * 10}\n"
        + f"{release}/train/{TRAIN[1]},Female,68,Lateral,,,-1.0,1.0,0.0{',' * 10}\n"
        + f"{release}/train/{TRAIN[2]},Unknown,0,Frontal,AP,1.0{',' * 13}\n",
        "valid.csv": HEADER + f"{release}/valid/{VALID},Male,73,Frontal,AP,1.0{',0.0' * 13}\n",
    }


@pytest.mark.parametrize(
    ("release", "table_prefix", "train"),
    [
        ("CheXpert-v1.0-small", "", "train/"),
        ("CheXpert-v1.0", "CheXpert-v1.0/", "CheXpert-v1.0/train/"),
        ("CheXpert-v1.0", "CheXpert-v1.0 batch 1 (validate & csv)/", "CheXpert-v1.0 batch 2 (train 1)/"),
    ],
)
def test_read_chexpert_accepts_each_release(write_tree, release, table_prefix, train):
    images = [*(train + name for name in TRAIN), f"{table_prefix}valid/{VALID}"]
    directory = write_tree(
        {table_prefix + name: text for name, text in create_tables(release).items()}, images
    )
    dataset = read_dataset(directory)
    assert [
        (example.id, example.patient, example.split, example.age, example.sex) for example in dataset.examples
    ] == [
        ("patient00001/study1", "patient00001", "train", 68, "F"),
        ("patient00002/study1", "patient00002", "train", None, None),
        ("patient64541/study1", "patient64541", "val", 73, "M"),
    ]
    assert [image.path for example in dataset.examples for image in example.images] == [
        directory / name for name in images
    ]
    first = dataset.examples[0]
    assert [image.view for image in first.images] == ["frontal", "lateral"]
    assert list(first.labels.values()) == [State.ABSENT, State.UNCERTAIN, State.PRESENT] + [State.ABSENT] * 11
    assert (dataset.notes, dataset.reference_name) == ((), None)


def test_read_chexpert_uses_test_labels_as_reference(write_tree):
    image = "test/patient64741/study1/view1_frontal.jpg"
    dataset = read_dataset(
        write_tree({"test_labels.csv": f"Path,{NAMES}\n{image},0,1{',0' * 12}\n"}, [image])
    )
    (study,) = dataset.split("test")
    assert (study.images[0].view, study.reference["Enlarged Cardiomediastinum"]) == ("frontal", State.PRESENT)
    assert dataset.reference_name == "radiologists"


@pytest.mark.parametrize("text", ["path,report\na.png,Clear.", f"path,{NAMES}\na.png{',0' * 14}"])
def test_read_chexpert_rejects_user_table(write_tree, text):
    with pytest.raises(InputError, match=r"for your own data, give (a|the) table"):
        read_dataset(write_tree({"train.csv": text}, ["a.png"]))
