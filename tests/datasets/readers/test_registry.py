"""Recognizing a layout, and finding its images."""

import pytest

from wetread.datasets import read_dataset
from wetread.errors import InputError

FILES = {
    "train_captions.csv": 'ID,Caption\nR1,"CT, axial"\n',
    "train_concepts.csv": "ID,CUIs\nR1,C1;C2\n",
    "valid_captions.csv": "ID,Caption\nR2,MRI\n",
}
IMAGES = ["train/R1.jpg", "valid/R2.jpg"]


def test_read_dataset_searches_subdirectories_and_rejects_two_sets(write_tree):
    directory = write_tree({f"download/v2/{name}": text for name, text in FILES.items()}, IMAGES)
    assert len(read_dataset(directory).examples) == 2
    with pytest.raises(InputError, match=r"holds both download.v1.train_captions\.csv and"):
        read_dataset(write_tree({"download/v1/train_captions.csv": ""}))
    with pytest.raises(InputError, match=r"more than one data set: NIH ChestX-ray14 .*, ROCOv2"):
        read_dataset(write_tree({"download/nih/Data_Entry_2017.csv": ""}))


def test_read_dataset_skips_link_loops_and_notes_repeated_stem(write_tree):
    directory = write_tree(FILES, [*IMAGES, "train/._R1.jpg", "train/R1.txt", ".cache/R1.jpg", "zoom/R2.png"])
    (directory / "train" / "loop").symlink_to(directory)
    dataset = read_dataset(directory)
    assert [example.images[0].path for example in dataset.examples] == [directory / name for name in IMAGES]
    assert dataset.notes == (
        f"Images skipped because another file has the same stem: 1 ({directory / 'zoom/R2.png'})",
    )


def test_read_dataset_rejects_directory_without_images(write_tree):
    with pytest.raises(InputError, match=r"no study with an image\. Listed images that are missing: 2"):
        read_dataset(write_tree(FILES))


def test_read_dataset_rejects_unknown_layout(write_tree):
    with pytest.raises(InputError, match=r"holds none of .* indiana_reports\.csv .* give a table"):
        read_dataset(write_tree({}, IMAGES))
