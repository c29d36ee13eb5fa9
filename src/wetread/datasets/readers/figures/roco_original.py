"""The radiology figures of the first ROCO, as its repository and its download script lay them out."""

import re
from pathlib import Path

from wetread.datasets.example import SPLIT_NAMES, Dataset, Example
from wetread.datasets.readers.figures.common import build_figure_dataset, read_optional_list
from wetread.datasets.readers.figures.roco import NAME
from wetread.datasets.readers.table_search import find_table

CREDIT = "ROCO (Pelka et al., 2018), with each figure under its article's Creative Commons licence"
_SPLIT_NAMES = ("train", "validation", "test")
MARKERS = tuple(f"{split_name}/radiology/captions.txt" for split_name in _SPLIT_NAMES)
_LINK_PATTERN = re.compile(r"(?P<article>PMC\d+)\.tar\.gz.*\t(?P<file_name>.+)")


def read_roco_original(directory: Path, seed: int) -> Dataset:
    """Read the first ROCO with its own split, so `seed` is unused.

    Raises:
        InputError: If a list is invalid.
    """
    figures, file_names = [], {}
    for split_name, marker in zip(_SPLIT_NAMES, MARKERS, strict=True):
        captions_path = find_table(directory, marker)
        if not captions_path:
            continue
        links, cuis, keywords = (
            read_optional_list(captions_path.with_name(name))
            for name in ("dlinks.txt", "cuis.txt", "keywords.txt")
        )
        for figure_id, caption in read_optional_list(captions_path).items():
            link = _LINK_PATTERN.search(links.get(figure_id, ""))
            if link:
                file_names[figure_id] = f"{link['article']}_{link['file_name']}"
            figures.append(
                Example(
                    id=figure_id,
                    source=NAME,
                    patient=link["article"] if link else figure_id,
                    split=SPLIT_NAMES[split_name],
                    images=(),
                    tags=tuple(dict.fromkeys(filter(None, keywords.get(figure_id, "").split("\t")))),
                    caption=caption or None,
                    concepts=tuple(dict.fromkeys(cuis.get(figure_id, "").split())),
                )
            )
    return build_figure_dataset(NAME, CREDIT, directory, figures, file_names)
