"""JSRT and Wingspan with lung and heart masks, in the layout of Dong et al. (2018)."""

from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example
from wetread.datasets.masks import HEART, LUNGS, FileMask
from wetread.datasets.readers.cell_parsing import parse_number
from wetread.datasets.readers.image_index import ImageIndex, get_stem
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.table_search import find_table
from wetread.datasets.splits import assign_seeded_split
from wetread.observations import NO_FINDING, State
from wetread.tables import read_table

JSRT = "jsrt"
WINGSPAN = "wingspan"
MARKERS = ("mask/left_lung",)

_CREDITS = {
    JSRT: "JSRT (Shiraishi et al., 2000), for research use",
    WINGSPAN: "Wingspan (Dong et al., 2018), MIT license",
}
_LABELS_BY_MASK_DIRECTORY = {"left_lung": LUNGS, "right_lung": LUNGS, "heart": HEART}
# JSRT's file names say whether the image shows a nodule, which CT confirmed or excluded.
_LABELS_BY_PREFIX = {
    "JPCLN": {NO_FINDING: State.ABSENT, "Lung Lesion": State.PRESENT, "Nodule": State.PRESENT},
    "JPCNN": {"Lung Lesion": State.ABSENT, "Nodule": State.ABSENT, "Mass": State.ABSENT},
}


def read_mask_set(directory: Path, seed: int) -> Dataset:
    """Read the images in `png/` with their masks in `mask/`, and any `ctr_ground_truth.csv`.

    Raises:
        InputError: If the table of cardiothoracic ratios is invalid.
    """
    marker = find_table(directory, *MARKERS)
    root = marker.parent.parent if marker else directory
    index = ImageIndex(root / "png")
    mask_indices = {name: ImageIndex(root / "mask" / name) for name in _LABELS_BY_MASK_DIRECTORY}
    ratios = _read_ratios(find_table(root, "ctr_ground_truth.csv"))
    source = JSRT if all(name.startswith("JPC") for name in index.list_keys()) else WINGSPAN

    examples, incomplete_names = [], []
    for name in index.list_keys():
        masks = tuple(
            FileMask(label, Path(path))
            for mask_directory, label in _LABELS_BY_MASK_DIRECTORY.items()
            if (path := mask_indices[mask_directory].get_path(name))
        )
        if len(masks) < len(mask_indices):
            incomplete_names.append(name)
            masks = ()  # one lung alone would be a wrong target
        labels = _LABELS_BY_PREFIX.get(name[: len("JPCLN")], {})
        examples.append(
            Example(
                id=name,
                source=source,
                patient=name,
                split=assign_seeded_split(name, seed),
                images=tuple(replace(image, masks=masks) for image in index.find_images([(name, "frontal")])),
                labels=labels,
                expert_labels=tuple(labels),
                position="PA" if source == JSRT else None,
                cardiothoracic_ratio=ratios.get(name),
            )
        )
    notes = format_note("Images read without masks because one of the three is missing", incomplete_names)
    return Dataset(source, tuple(examples), index.format_notes() + notes, credit=_CREDITS[source])


def _read_ratios(path: Path | None) -> dict[str, float]:
    rows = read_table(path, ("id", "ctr")) if path else ()
    return {get_stem(row["id"]): parse_number(row, "ctr") for row in rows if row["ctr"]}
