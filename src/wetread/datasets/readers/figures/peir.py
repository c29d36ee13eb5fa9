"""PEIR Gross: photographs of specimens, as the scripts of Kougia et al. collect and split them."""

from pathlib import Path

from pydantic import TypeAdapter

from wetread.datasets.example import Dataset, Example, Split
from wetread.datasets.readers.archives import read_json
from wetread.datasets.readers.figures.common import build_figure_dataset, read_optional_list
from wetread.datasets.readers.image_index import get_stem
from wetread.datasets.readers.table_search import find_first_table, find_table
from wetread.datasets.splits import assign_seeded_split, assign_train_or_val

NAME = "peir-gross"
CREDIT = (
    "PEIR Gross (Jing et al., 2018), from the PEIR Digital Library of the University of Alabama at "
    "Birmingham, under that library's terms"
)
MARKERS = ("peir_gross.tsv", "peir_gross_captions.json", "peir_gross_images")


def read_peir(directory: Path, seed: int) -> Dataset:
    """Read PEIR Gross, with its test list if that exists and a seeded split otherwise.

    Raises:
        InputError: If a list or a JSON file is invalid.
    """
    train_captions = read_optional_list(find_table(directory, "train_images.tsv"))
    test_captions = read_optional_list(find_table(directory, "test_images.tsv"))
    captions = train_captions | test_captions | _read_captions(directory)
    tags = _read_tags(directory)

    assign_split = assign_train_or_val if test_captions else assign_seeded_split
    names_and_splits: list[tuple[str, Split]] = [(name, "test") for name in test_captions]
    for name, caption in captions.items():
        if name in train_captions or name not in test_captions:
            # Photographs of one specimen share a caption, so splitting by caption keeps them together.
            names_and_splits.append((name, assign_split(caption.strip() or name, seed)))
    figures = (
        Example(
            id=get_stem(name),
            source=NAME,
            patient=get_stem(name),
            split=split,
            images=(),
            tags=tuple(dict.fromkeys(filter(None, tags.get(name, ())))),
            caption=captions[name].strip() or None,
        )
        for name, split in names_and_splits
    )
    return build_figure_dataset(NAME, CREDIT, directory, figures)


def _read_captions(directory: Path) -> dict[str, str]:
    if path := find_table(directory, "peir_gross_captions.json"):
        return read_json(path, TypeAdapter(dict[str, str]), "a caption for each image")
    return read_optional_list(find_table(directory, "peir_gross.tsv"))


def _read_tags(directory: Path) -> dict[str, list[str | None]]:
    path = find_first_table(directory, "peir_gross_tags.json", "peir_gross.json")
    return read_json(path, TypeAdapter(dict[str, list[str | None]]), "tags for each image") if path else {}
