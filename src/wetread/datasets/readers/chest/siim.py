"""SIIM-ACR Pneumothorax Segmentation: NIH images with radiologists' pneumothorax masks."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example
from wetread.datasets.labels import get_binary_state
from wetread.datasets.masks import RunLengthMask
from wetread.datasets.readers.cell_parsing import parse_position, parse_sex
from wetread.datasets.readers.image_index import ImageIndex, get_stem
from wetread.datasets.readers.table_search import find_first_table
from wetread.datasets.splits import assign_seeded_split
from wetread.imaging.loader import read_metadata
from wetread.tables import Row, read_table

NAME = "siim"
CREDIT = "SIIM-ACR Pneumothorax Segmentation (2019), under the competition's rules"
MARKERS = ("stage_2_train.csv", "train-rle.csv")
_COLUMNS = ("ImageId", "EncodedPixels")

_FINDING = "Pneumothorax"
_MASK_SIZE = 1024


def read_siim(directory: Path, seed: int) -> Dataset:
    """Read SIIM-ACR. It labels only pneumothorax, and names no patients, so the split is seeded by image.

    Raises:
        InputError: If the table is invalid.
    """
    table = find_first_table(directory, *MARKERS)
    masks_by_image: dict[str, list[RunLengthMask]] = defaultdict(list)
    for row in read_table(table, _COLUMNS) if table else ():
        masks_by_image[get_stem(row["ImageId"])] += _parse_masks(row)

    index = ImageIndex(directory)
    examples = []
    for name, masks in masks_by_image.items():
        images = index.find_images([(name, "frontal")])
        example = Example(
            id=name,
            source=NAME,
            patient=name,
            split=assign_seeded_split(name, seed),
            images=tuple(replace(image, masks=tuple(masks)) for image in images),
            labels={_FINDING: get_binary_state(bool(masks))},
            expert_labels=(_FINDING,),
        )
        examples.append(add_header_fields(example))
    return Dataset(
        NAME, tuple(examples), index.format_notes(), credit=CREDIT, missing_images=tuple(index.missing_names)
    )


def add_header_fields(example: Example) -> Example:
    """Return `example` with the age, sex and position in its image's DICOM header, if that is readable."""
    if not example.images or example.images[0].path.suffix.lower() != ".dcm":
        return example

    metadata = read_metadata(example.images[0].path)
    if metadata is None:
        return example
    return replace(
        example,
        age=metadata.age,
        sex=parse_sex(metadata.get_code("PatientSex")),
        position=parse_position(metadata.get_code("ViewPosition")),
    )


def _parse_masks(row: Row) -> list[RunLengthMask]:
    cell = row["EncodedPixels"]
    if cell == "-1":
        return []
    run_lengths = cell.split()
    is_valid = len(run_lengths) % 2 == 0 and "".join(run_lengths).isdecimal()
    if not is_valid or sum(map(int, run_lengths)) > _MASK_SIZE**2:
        raise row.create_error(
            f'EncodedPixels "{cell:.40}" is neither -1 nor pairs of relative run lengths '
            f"within {_MASK_SIZE} x {_MASK_SIZE} pixels"
        )
    return [RunLengthMask(_FINDING, cell, _MASK_SIZE)]
