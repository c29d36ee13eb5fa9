"""The record of the studies that a model was trained on."""

import json
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from support.dicom_factory import create_dicom, save_dicom

from wetread.datasets import Dataset, Example, ExampleImage
from wetread.datasets.training_manifest import MANIFEST_FILENAME, find_seen_examples, write_training_manifest
from wetread.errors import InputError


def create_image(seed):
    coarse = np.random.default_rng(seed).integers(20, 236, (16, 16), dtype=np.uint8)
    return PIL.Image.fromarray(coarse).resize((128, 128), PIL.Image.Resampling.BICUBIC)


def save_example(path, image, split="train"):
    if path.suffix == ".dcm":
        save_dicom(create_dicom(np.asarray(image) * np.uint16(16), 12), path)
    else:
        image.save(path)
    return Example(path.name, "table", path.name, split, (ExampleImage(path),))


def write_manifest(directory, *examples, inherited=None):
    directory.mkdir()
    write_training_manifest(directory, [Dataset("table", examples)], inherited)
    return directory


def find_seen(directory, *examples):
    return find_seen_examples(directory, Dataset("table", examples), examples)


def test_find_seen_examples_recognizes_converted_and_resized_copies(tmp_path):
    directory = write_manifest(
        tmp_path / "model",
        save_example(tmp_path / "a.dcm", create_image(0)),
        save_example(tmp_path / "b.jpg", create_image(1), "val"),
        save_example(tmp_path / "c.jpg", create_image(2), "test"),
        save_example(tmp_path / "blank.jpg", PIL.Image.new("L", (64, 64))),
    )
    copies = [
        save_example(tmp_path / "a.png", create_image(0)),
        save_example(tmp_path / "b.png", create_image(1).resize((90, 70))),
        save_example(tmp_path / "c.png", create_image(2)),
        save_example(tmp_path / "blank.png", PIL.Image.new("L", (64, 64))),
    ]
    assert find_seen(directory, *copies) == {"a.png": "train", "b.png": "val"}


def test_write_training_manifest_inherits_copies_of_test_images(tmp_path):
    parent = write_manifest(tmp_path / "parent", save_example(tmp_path / "a.jpg", create_image(0)))
    copy = save_example(tmp_path / "a.png", create_image(0), "test")
    assert find_seen(write_manifest(tmp_path / "child", copy, inherited=parent), copy) == {"a.png": "train"}


def test_find_seen_examples_reads_manifest_of_version_0_2(tmp_path):
    (tmp_path / "a.png").write_bytes(b"pixels")
    by_content = Example("a", "table", "a", "test", (ExampleImage(tmp_path / "a.png"),))
    by_public_id = Example("00000001_000", "nih", "1", "test", ())
    (tmp_path / MANIFEST_FILENAME).write_text(
        json.dumps({"train": ["f347d73ed2cab1"], "val": ["09ce0a6ec6c188"]})
    )
    dataset = Dataset("nih", (by_content, by_public_id), credit="NIH")
    assert find_seen_examples(tmp_path, dataset, dataset.examples) == {"a": "train", "00000001_000": "val"}
    assert find_seen_examples(tmp_path, replace(dataset, credit=""), dataset.examples) == {"a": "train"}


def test_find_seen_examples_returns_none_without_manifest(tmp_path):
    assert find_seen(tmp_path) is None


@pytest.mark.parametrize("text", ["{", '{"train": [], "val": [], "perceptual_hashes": {"val": "00"}}'])
def test_find_seen_examples_rejects_damaged_manifest(tmp_path, text):
    (tmp_path / MANIFEST_FILENAME).write_text(text)
    with pytest.raises(InputError, match="is damaged"):
        find_seen(tmp_path)
