"""CheXpert, full or small, in one directory or in Stanford's batches, with CheXlocalize's test set."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example, Split
from wetread.datasets.readers.cell_parsing import parse_position, parse_sex, parse_view, read_report_labels
from wetread.datasets.readers.image_index import ImageIndex, get_nested_stem
from wetread.datasets.readers.table_search import find_first_table
from wetread.imaging.age import parse_age
from wetread.observations import OBSERVATIONS
from wetread.tables import Row, read_table

NAME = "chexpert"
CREDIT = "CheXpert (Irvin et al., 2019), from Stanford, under its research use agreement"
MARKERS = ("train.csv", "valid.csv", "val_labels.csv", "test_labels.csv")
COLUMNS = ("Path", *OBSERVATIONS)

_TABLE_NAMES: Mapping[Split, tuple[str, ...]] = {
    "train": ("train.csv",),
    "val": ("valid.csv", "val_labels.csv"),
    "test": ("test_labels.csv",),
}


def read_chexpert(directory: Path, seed: int) -> Dataset:
    """Read CheXpert with its own split, so `seed` is unused. The test labels are radiologists'.

    Raises:
        InputError: If a table is invalid.
    """
    index = ImageIndex(directory, _get_image_key)
    studies: dict[tuple[str, Split], Example] = {}
    for split, table_names in _TABLE_NAMES.items():
        table = find_first_table(directory, *table_names)
        for row in read_table(table, COLUMNS) if table else ():
            example = _parse_row(row, split, index)
            if earlier := studies.get((example.id, split)):
                example = replace(
                    earlier,
                    images=earlier.images + example.images,
                    position=earlier.position or example.position,
                )
            studies[example.id, split] = example
    return Dataset(
        NAME,
        tuple(studies.values()),
        index.format_notes(),
        reference_name="radiologists" if any(split == "test" for _, split in studies) else None,
        credit=CREDIT,
        missing_images=tuple(index.missing_names),
    )


def _parse_row(row: Row, split: Split, index: ImageIndex) -> Example:
    parts = _get_image_key(row["Path"]).split("/")
    if len(parts) != 3 or not parts[0].startswith("patient"):
        raise row.create_error(
            f'"{row["Path"]}" does not end as CheXpert\'s paths do, in patient00001/study1/view1_frontal.jpg'
            "; for your own data, give the table, not its directory"
        )
    patient, study, stem = parts
    view = parse_view(row.get("Frontal/Lateral") or stem.rpartition("_")[2])
    labels = read_report_labels(row)
    return Example(
        id=f"{patient}/{study}",
        source=NAME,
        patient=patient,
        split=split,
        images=index.find_images([(row["Path"], view)]),
        labels=labels,
        reference=labels if split == "test" else None,
        age=parse_age(row.get("Age")) or None,  # all patients are adults, so 0 means unknown
        sex=parse_sex(row.get("Sex")),
        position=parse_position(row.get("AP/PA")),
    )


def _get_image_key(path: str) -> str:
    """The directories above `patient00001/study1/view1_frontal` differ between releases."""
    return get_nested_stem(path, 2)
