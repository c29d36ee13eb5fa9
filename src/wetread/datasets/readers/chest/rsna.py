"""The RSNA Pneumonia Detection Challenge: NIH images with radiologists' boxes of lung opacities."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example, Marked
from wetread.datasets.readers.cell_parsing import parse_pixel_box, parse_state
from wetread.datasets.readers.chest.siim import add_header_fields
from wetread.datasets.readers.image_index import ImageIndex, get_stem
from wetread.datasets.readers.table_search import find_table
from wetread.datasets.splits import assign_seeded_split
from wetread.observations import NO_FINDING, PATHOLOGIES, State
from wetread.tables import read_table

NAME = "rsna"
CREDIT = "RSNA Pneumonia Detection Challenge (Shih et al., 2019), under the competition's rules"
MARKERS = ("stage_[12]_train_labels.csv",)
_BOX_COLUMNS = ("x", "y", "width", "height")
_COLUMNS = ("patientId", *_BOX_COLUMNS, "Target")

_BOX_IMAGE_SIZE = 1024  # also for resized copies of the images
_OPACITY_LABELS = {NO_FINDING: State.ABSENT, "Lung Opacity": State.PRESENT}
_NORMAL_LABELS = {NO_FINDING: State.PRESENT} | dict.fromkeys((*PATHOLOGIES, "Mass", "Nodule"), State.ABSENT)
# RSNA's "Lung Opacity" means one that suggests pneumonia, so its third class may show other opacities.
_OTHER_LABELS = {"Pneumonia": State.ABSENT}


def read_rsna(directory: Path, seed: int) -> Dataset:
    """Read the RSNA challenge's training set. It names no patients, so the split is seeded by image.

    An image without a box is normal if the table of classes says so. The COVID-19 Radiography Database has
    no such table, and names RSNA's normal images `Normal-*` instead.

    Raises:
        InputError: If a table is invalid.
    """
    table = find_table(directory, *MARKERS)
    boxes_by_image: dict[str, list[Marked]] = defaultdict(list)
    for row in read_table(table, _COLUMNS) if table else ():
        boxes = boxes_by_image[get_stem(row["patientId"])]
        target = parse_state(row["Target"])
        if target is State.PRESENT:
            boxes.append(Marked("Lung Opacity", parse_pixel_box(row, _BOX_COLUMNS, _BOX_IMAGE_SIZE)))
        elif target is not State.ABSENT:
            raise row.create_error(f'unknown code "{row["Target"]}" for Target; use 1 or 0')
    normal_names = _read_normal_names(find_table(directory, "stage_[12]_detailed_class_info.csv"))

    index = ImageIndex(directory)
    examples = []
    for name, boxes in boxes_by_image.items():
        if boxes:
            labels = _OPACITY_LABELS
        elif name in normal_names or name.startswith("Normal-"):
            labels = _NORMAL_LABELS
        else:
            labels = _OTHER_LABELS
        example = Example(
            id=name,
            source=NAME,
            patient=name,
            split=assign_seeded_split(name, seed),
            images=tuple(
                replace(image, boxes=tuple(boxes)) for image in index.find_images([(name, "frontal")])
            ),
            labels=labels,
            expert_labels=tuple(labels),
        )
        examples.append(add_header_fields(example))
    return Dataset(
        NAME, tuple(examples), index.format_notes(), credit=CREDIT, missing_images=tuple(index.missing_names)
    )


def _read_normal_names(path: Path | None) -> set[str]:
    rows = read_table(path, ("patientId", "class")) if path else ()
    return {row["patientId"] for row in rows if row["class"].lower() == "normal"}
