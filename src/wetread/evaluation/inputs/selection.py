"""Select the studies of a data set to score, and divide them into subgroups."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from wetread.datasets import Dataset, Example
from wetread.datasets.readers.cell_parsing import is_missing
from wetread.errors import InputError, WetreadError
from wetread.tables import normalize_column_name

ReferenceLabels = Literal["auto", "radiologists", "all"]

ALL_SPLITS = "all"
UNKNOWN_SUBGROUP = "unknown"
MAX_SUBGROUP_COUNT = 30
MAX_NUMERIC_LEVELS = 10  # a numeric column with more distinct values is divided into bins
AGE_BIN_EDGES = (40, 60, 80)
EXAMPLE_FIELDS: Mapping[str, Callable[[Example], object]] = {
    "sex": lambda example: example.sex,
    "age": lambda example: example.age,
    "view": lambda example: example.position,
    "source": lambda example: example.source,
    "split": lambda example: example.split,
}


def select_split(dataset: Dataset, data_name: str, split: str) -> tuple[Example, ...]:
    """Return the studies of `split`, including those without an image, whose omission would inflate scores.

    Raises:
        InputError: If the split is empty.
    """
    if split == ALL_SPLITS:
        return dataset.examples + dataset.missing
    if not (examples := dataset.split(split)):
        raise InputError(
            data_name, f'has no study in the split "{split}"; --split {ALL_SPLITS} takes every study'
        )
    return examples + tuple(example for example in dataset.missing if example.split == examples[0].split)


def select_sources(
    examples: Sequence[Example], data_name: str, sources: Sequence[str]
) -> tuple[Example, ...]:
    """Return the studies of which one of the source sets `sources` has a copy.

    Raises:
        InputError: If one of `sources` has none of `examples`.
    """
    available = {source for example in examples for source in (example.source, *example.duplicate_sources)}
    if unknown := [source for source in sources if source not in available]:
        cause = f'has no study of the source "{unknown[0]}" in this split; use {", ".join(sorted(available))}'
        raise InputError(data_name, cause)
    return tuple(
        example for example in examples if {example.source, *example.duplicate_sources}.intersection(sources)
    )


def select_radiologist_labeled(
    dataset: Dataset, examples: Sequence[Example], data_name: str
) -> tuple[Example, ...]:
    """Return the studies that have radiologists' reference labels.

    Raises:
        InputError: If there are none.
    """
    selected = tuple(example for example in examples if example.reference)
    if dataset.reference_name != "radiologists" or not selected:
        raise InputError(data_name, "has no radiologists' labels in this split; use --reference-labels auto")
    return selected


def get_column_cells(examples: Sequence[Example], column: str) -> dict[str, str]:
    """Return each study's value in one of `EXAMPLE_FIELDS`, or else in a column of a user's table.

    Raises:
        WetreadError: If no study has a value.
    """
    key = normalize_column_name(column)
    cells = {}
    for example in examples:
        metadata = {normalize_column_name(name): cell for name, cell in (example.metadata or {}).items()}
        # A table's own column "source" says more than the constant `Example.source`.
        value = EXAMPLE_FIELDS[key](example) if key in EXAMPLE_FIELDS else None
        if value is None or (key == "source" and example.metadata and key in metadata):
            value = metadata.get(key, "")
        cells[example.id] = str(value)
    if not any(cells.values()):
        names = dict.fromkeys(
            [*EXAMPLE_FIELDS, *(name for example in examples for name in example.metadata or ())]
        )
        raise WetreadError(
            f'no study has a value for --by "{column}"; the columns are: {", ".join(names):.300}'
        )
    return cells


def assign_subgroups(column: str, cells: Sequence[str]) -> list[str]:
    """Return each cell's subgroup: its value, its age band, or for other continuous columns its quartile.

    Raises:
        WetreadError: If there would be more than `MAX_SUBGROUP_COUNT` subgroups.
    """
    values = {cell for cell in cells if not is_missing(cell)}
    subgroups = {value: value for value in values}
    numbers = _parse_numbers(values)
    if numbers and normalize_column_name(column) == "age":
        subgroups = _assign_bins(numbers, AGE_BIN_EDGES)
    elif len(numbers) > MAX_NUMERIC_LEVELS:
        quartiles = np.percentile([numbers[cell] for cell in cells if cell in numbers], (25, 50, 75))
        subgroups = _assign_bins(numbers, np.unique(quartiles).tolist())
    elif len(values) > MAX_SUBGROUP_COUNT:
        raise WetreadError(f'--by "{column}" has {len(values):,} values; the limit is {MAX_SUBGROUP_COUNT}')
    return [subgroups.get(cell, UNKNOWN_SUBGROUP) for cell in cells]


def _parse_numbers(values: set[str]) -> dict[str, float]:
    """Return each value as a number, or nothing unless all are finite numbers."""
    try:
        numbers = {value: float(value.replace(",", ".")) for value in values}
    except ValueError:
        return {}
    return numbers if all(map(math.isfinite, numbers.values())) else {}


def _assign_bins(numbers: Mapping[str, float], edges: Sequence[float]) -> dict[str, str]:
    """Name each number's bin as a half-open interval. The first bin starts at the smallest number, or 0."""
    bounds = [min(0, *numbers.values()), *edges]
    names = [f"{lower:g} to <{upper:g}" for lower, upper in pairwise(bounds)] + [f"{edges[-1]:g}+"]
    return {value: names[bisect_right(edges, number)] for value, number in numbers.items()}
