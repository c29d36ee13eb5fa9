"""PEIR Gross."""

import json

import pytest

from wetread.datasets import read_dataset
from wetread.errors import InputError

PHOTOGRAPHS = [f"{number:08}.jpg" for number in range(200)]
CAPTIONS = {name: f"HEART: specimen {number // 2}" for number, name in enumerate(PHOTOGRAPHS)}


def format_caption_list(names):
    return "".join(f"{name}\t{CAPTIONS[name]}\n" for name in names)


@pytest.fixture
def read_peir_files(write_tree):
    return lambda files: read_dataset(
        write_tree(files, [f"peir_gross_images/{name}" for name in PHOTOGRAPHS])
    )


@pytest.mark.parametrize("tags_name", ["peir_gross.json", "peir_gross_tags.json"])
def test_read_peir_uses_split_lists(read_peir_files, tags_name):
    dataset = read_peir_files(
        {
            "peir_gross.tsv": format_caption_list(PHOTOGRAPHS),
            "train_images.tsv": format_caption_list(PHOTOGRAPHS[2:]),
            "test_images.tsv": format_caption_list(PHOTOGRAPHS[:2]),
            tags_name: json.dumps({PHOTOGRAPHS[0]: ["gross", "heart", None]}),
        }
    )
    assert [(example.id, example.caption, example.tags) for example in dataset.split("test")] == [
        ("00000000", "HEART: specimen 0", ("gross", "heart")),
        ("00000001", "HEART: specimen 0", ()),
    ]
    assert len(dataset.examples) == 200 and 4 <= len(dataset.split("val")) <= 40


def test_read_peir_keeps_caption_in_one_split(read_peir_files):
    examples = read_peir_files({"peir_gross_captions.json": json.dumps(CAPTIONS)}).examples
    assert len({(example.caption, example.split) for example in examples}) == 100
    assert {example.split for example in examples} == {"train", "val", "test"}
    with pytest.raises(InputError, match=r"peir_gross_captions\.json: is not JSON with a caption"):
        read_peir_files({"peir_gross_captions.json": "[1]"})
