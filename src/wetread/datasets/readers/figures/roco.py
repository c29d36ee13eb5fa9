"""ROCOv2, and ImageCLEF Caption since 2023, whose releases hold the same tables under other names."""

import re
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import SPLIT_NAMES, Dataset, Example
from wetread.datasets.readers.cell_parsing import parse_list
from wetread.datasets.readers.figures.common import build_figure_dataset, read_optional_list
from wetread.datasets.readers.table_search import find_first_table, find_table, iter_matches_by_depth
from wetread.errors import InputError
from wetread.tables import read_table

NAME = "roco"
CREDIT = (
    "ROCO (Pelka et al., 2018) and ROCOv2 (Rückert et al., 2024), CC BY-NC 4.0, "
    "with each figure under its article's Creative Commons licence"
)
IMAGECLEF = "imageclef"
_IMAGECLEF_CREDIT = "ImageCLEFmedical Caption {year} (Rückert et al.), under ImageCLEF's end user agreement"
_IMAGECLEF_ID_PATTERN = re.compile(r"ImageCLEFmedical_Caption_(?P<year>\d{4})_")

_SPLIT_NAMES = ("train", "valid", "test")
# The names of a table of one split. A table of all splits has no prefix.
_TABLE_PATTERNS = {
    "captions": ("{}_captions.csv", "ImageCLEF*_caption_prediction_{}_labels.csv"),
    "concepts": ("{}_concepts.csv", "ImageCLEF*_concept_detection_{}_labels.csv"),
    "concepts_manual": ("{}_concepts_manual.csv",),
}
MARKERS = tuple(
    pattern.format(split_name)
    for pattern in (*_TABLE_PATTERNS["captions"], *_TABLE_PATTERNS["concepts"])
    for split_name in _SPLIT_NAMES
)
# Since 2026, either in a directory for each split, or once for all splits with IDs that name their split.
UNPREFIXED_MARKERS = (
    "captions.csv",
    "concepts.csv",
    *(f"{split_name}/{table}.csv" for table in ("captions", "concepts") for split_name in _SPLIT_NAMES),
)
_MISSING_CONCEPT_NAMES = ("", "Name nicht gefunden")  # the second is in the release of 2025


def read_roco(directory: Path, seed: int) -> Dataset:
    """Read ROCOv2 or ImageCLEF Caption with its own split, so `seed` is unused.

    Raises:
        InputError: If a table is invalid, or none lists a figure.
    """
    figures = read_figures(directory)
    if not figures:
        raise InputError(
            directory,
            "lists no figure of ROCOv2 or ImageCLEF; for your own data, give the table, not its directory",
        )
    name, credit = NAME, CREDIT
    if match := _IMAGECLEF_ID_PATTERN.match(figures[0].id):
        name, credit = IMAGECLEF, _IMAGECLEF_CREDIT.format(year=match["year"])
    manual_concepts = frozenset(
        cui
        for split_name in _SPLIT_NAMES
        for cell in _read_split_column(directory, "concepts_manual", split_name, "CUIs").values()
        for cui in parse_list(cell)
    )
    return replace(
        build_figure_dataset(name, credit, directory, figures),
        concept_names=_read_concept_names(directory),
        manual_concepts=manual_concepts,
    )


def read_figures(directory: Path) -> list[Example]:
    """Return the listed figures, without images. A figure's `patient` is its article.

    Raises:
        InputError: If a table is invalid.
    """
    articles: dict[str, str] = {}
    for table in next(filter(None, iter_matches_by_depth(directory, ("license_information.csv",))), ()):
        articles |= _read_column(table, "PMCID")
    examples = []
    for split_name in _SPLIT_NAMES:
        captions = _read_split_column(directory, "captions", split_name, "Caption")
        concepts = _read_split_column(directory, "concepts", split_name, "CUIs")
        examples += [
            Example(
                id=figure_id,
                source=IMAGECLEF if _IMAGECLEF_ID_PATTERN.match(figure_id) else NAME,
                patient=articles.get(figure_id) or figure_id,
                split=SPLIT_NAMES[split_name],
                images=(),
                caption=captions.get(figure_id) or None,
                concepts=parse_list(concepts.get(figure_id, "")),
            )
            for figure_id in captions | concepts
        ]
    return examples


def _read_split_column(directory: Path, table_name: str, split_name: str, column: str) -> dict[str, str]:
    """Return one split's cells by figure ID, from whichever form of the table the release has."""
    prefixed_patterns = (pattern.format(split_name) for pattern in _TABLE_PATTERNS[table_name])
    file_name = f"{table_name}.csv"
    if table := find_table(directory, *prefixed_patterns) or find_table(
        directory, f"{split_name}/{file_name}"
    ):
        return _read_column(table, column)
    if find_first_table(directory, *(f"{name}/{file_name}" for name in _SPLIT_NAMES)):
        return {}  # the release has a directory for each split, but none for this one
    cells = _read_column(find_table(directory, file_name), column)
    return {figure_id: cell for figure_id, cell in cells.items() if f"_{split_name}_" in figure_id}


def _read_column(table: Path | None, column: str) -> dict[str, str]:
    cells: dict[str, str] = {}
    for row in read_table(table, ("ID", column)) if table else ():
        if cells.setdefault(row["ID"], row[column]) != row[column]:
            raise row.create_error(f'the ID "{row["ID"]}" is repeated')
    return cells


def _read_concept_names(directory: Path) -> dict[str, str]:
    names = read_optional_list(find_table(directory, "ImageCLEF*_cui_mapping.csv"))
    for table in next(
        filter(None, iter_matches_by_depth(directory, ("cui_mapping.csv", "cui_names.csv"))), ()
    ):
        names |= {
            row["CUI"]: row.get("Canonical name") or row.get("Name") for row in read_table(table, ("CUI",))
        }
    return {cui: name for cui, name in names.items() if name not in _MISSING_CONCEPT_NAMES}
