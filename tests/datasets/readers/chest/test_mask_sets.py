"""JSRT and Wingspan, with their lung and heart masks."""

import numpy as np
import PIL.Image

from wetread.datasets import read_dataset
from wetread.datasets.masks import HEART, LUNGS

STRUCTURES = ("right_lung", "heart", "left_lung")


def test_read_mask_set_joins_lungs_and_labels_nodules(write_tree):
    directory = write_tree({}, ["png/JPCLN001.png", "png/JPCNN001.png", "mask/heart/JPCNN001.png"])
    for column, (structure, value) in enumerate(zip(STRUCTURES, (255, 255, 1), strict=True)):
        mask = np.zeros((2, 3), np.uint8)
        mask[0, column] = value
        (directory / "mask" / structure).mkdir(exist_ok=True)
        PIL.Image.fromarray(mask).save(directory / "mask" / structure / "JPCLN001.png")
    dataset = read_dataset(directory)
    nodule, normal = dataset.examples
    assert nodule.images[0].decode_mask(LUNGS).tolist() == [[1, 0, 1], [0, 0, 0]]
    assert nodule.images[0].decode_mask(HEART).tolist() == [[0, 1, 0], [0, 0, 0]]
    assert (dataset.name, nodule.labels["Nodule"], normal.labels["Nodule"]) == ("jsrt", "present", "absent")
    assert normal.images[0].masks == ()
    assert "one of the three is missing: 1 (JPCNN001)" in dataset.notes[0]


def test_read_mask_set_reads_cardiothoracic_ratio(write_tree):
    images = ["png/1.2.png", *(f"mask/{structure}/1.2.png" for structure in STRUCTURES)]
    (example,) = read_dataset(write_tree({"ctr_ground_truth.csv": "id,ctr\n1.2.png,0.54\n"}, images)).examples
    assert (example.source, example.cardiothoracic_ratio, example.labels) == ("wingspan", 0.54, {})
