"""NIH ChestX-ray14, with radiologists' boxes and Google's radiologist labels where their tables exist."""

from collections.abc import Mapping, Set
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example, Marked, Split
from wetread.datasets.labels import get_binary_state, merge_labels
from wetread.datasets.readers.cell_parsing import parse_pixel_box, parse_position, parse_sex
from wetread.datasets.readers.image_index import ImageIndex, get_stem
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.table_search import find_first_table, find_table
from wetread.datasets.splits import assign_seeded_split, assign_train_or_val
from wetread.imaging.age import parse_age
from wetread.observations import NO_FINDING, PATHOLOGIES, State
from wetread.tables import Row, read_table
from wetread.tables.lines import read_keyed_lines

NAME = "nih"
CREDIT = "NIH ChestX-ray14, from the NIH Clinical Center (Wang et al., 2017), free to use with this credit"
MARKERS = ("Data_Entry_2017*.csv",)

# NIH has no label for Enlarged Cardiomediastinum, Fracture or Support Devices.
_NIH_LABELS_BY_FINDING = {
    "Cardiomegaly": {"Cardiomegaly"},
    "Lung Opacity": {"Infiltration", "Atelectasis", "Consolidation", "Edema", "Pneumonia", "Mass", "Nodule"},
    "Lung Lesion": {"Mass", "Nodule"},
    "Edema": {"Edema"},
    "Consolidation": {"Consolidation"},
    "Pneumonia": {"Pneumonia"},
    "Atelectasis": {"Atelectasis"},
    "Pneumothorax": {"Pneumothorax"},
    "Pleural Effusion": {"Effusion"},
    "Pleural Other": {"Pleural_Thickening"},
    "Mass": {"Mass"},
    "Nodule": {"Nodule"},
    "Emphysema": {"Emphysema"},
    "Fibrosis": {"Fibrosis"},
    "Hiatal Hernia": {"Hernia"},
}
_NIH_LABELS = frozenset[str]().union(*_NIH_LABELS_BY_FINDING.values())
_OPTIONAL_EXPERT_COLUMNS = frozenset({"Emphysema", "Fibrosis", "Hernia"})
_FINDINGS_BY_BOX_LABEL = {
    "Atelectasis": "Atelectasis",
    "Cardiomegaly": "Cardiomegaly",
    "Pneumonia": "Pneumonia",
    "Pneumothorax": "Pneumothorax",
    "Infiltrate": "Lung Opacity",
    "Infiltration": "Lung Opacity",
    "Mass": "Lung Lesion",
    "Nodule": "Lung Lesion",
    "Effusion": "Pleural Effusion",
}
_BOX_COLUMNS = ("Bbox [x", "y", "w", "h]")  # the header "Bbox [x,y,w,h]" is not quoted
_BOX_IMAGE_SIZE = 1024

_LabelsByImage = dict[str, dict[str, State]]


def read_nih(directory: Path, seed: int, given_splits: Mapping[str, Split] | None = None) -> Dataset:
    """Read NIH ChestX-ray14.

    Google's validation labels override the mined labels. Its test labels are the `reference` of test images,
    and override the mined labels only under `given_splits`, so that a seeded split never trains on them.

    Args:
        directory: The data set's directory.
        seed: Determines val, and the whole split if the split lists are missing.
        given_splits: Splits by image stem, which override the lists.

    Returns:
        The data set, with one example for each image.

    Raises:
        InputError: If a table is invalid.
    """
    test_names = _read_split_list(find_table(directory, "test_list.txt"))
    train_val_names = _read_split_list(find_table(directory, "train_val_list.txt"))
    test_labels = _read_test_labels(directory)
    val_labels = _read_four_findings(_find_expert_table(directory, "four_findings", "validation"))
    boxes = _read_boxes(find_table(directory, "BBox_List_2017.csv"))
    table = find_table(directory, *MARKERS)
    rows = read_table(table, ("Image Index", "Finding Labels", "Patient ID")) if table else ()

    index = ImageIndex(directory)
    examples, unlisted_names = [], []
    for row in rows:
        name, patient = get_stem(row["Image Index"]), row["Patient ID"].removesuffix(".0")
        if given_splits and name in given_splits:
            splits = [given_splits[name]]
        else:
            splits = _assign_splits(name, patient, test_names, train_val_names, seed)
        if not splits:
            unlisted_names.append(name)
        mined_labels = _parse_mined_labels(row)
        expert_labels = val_labels.get(name, {})
        if given_splits:
            expert_labels = test_labels.get(name, expert_labels)
        for split in splits:
            references = {"train": None, "val": expert_labels, "test": test_labels.get(name, expert_labels)}
            images = index.find_images([(row["Image Index"], "frontal")])
            examples.append(
                Example(
                    id=name,
                    source=NAME,
                    patient=patient,
                    split=split,
                    images=tuple(replace(image, boxes=boxes.get(name, ())) for image in images),
                    labels=merge_labels(expert_labels, mined_labels) if expert_labels else mined_labels,
                    reference=references[split] or None,
                    expert_labels=tuple(expert_labels),
                    age=parse_age(row.get("Patient Age")),
                    sex=parse_sex(row.get("Patient Gender") or row.get("Patient Sex")),
                    position=parse_position(row.get("View Position")),
                )
            )
    return Dataset(
        NAME,
        tuple(examples),
        index.format_notes()
        + format_note("Images left out because neither split list has them", unlisted_names),
        reference_name="radiologists" if test_labels or val_labels else None,
        credit=CREDIT,
        missing_images=tuple(index.missing_names),
    )


def _assign_splits(
    name: str, patient: str, test_names: Set[str], train_val_names: Set[str], seed: int
) -> list[Split]:
    """Return an image's splits. One list implies the other. An image in both lists is a leak."""
    if not test_names and not train_val_names:
        return [assign_seeded_split(patient, seed)]
    is_train_val = name in train_val_names if train_val_names else name not in test_names
    is_test = name in test_names if test_names else name not in train_val_names
    splits: list[Split] = []
    if is_train_val:
        splits.append(assign_train_or_val(patient, seed))
    if is_test:
        splits.append("test")
    return splits


def _parse_mined_labels(row: Row) -> dict[str, State]:
    nih_labels = {label.strip() for label in row["Finding Labels"].split("|")}
    if unknown_labels := nih_labels - _NIH_LABELS - {NO_FINDING}:
        raise row.create_error(f'unknown label "{min(unknown_labels)}"')
    labels = _convert_labels(nih_labels)
    # Emphysema, fibrosis or a hernia alone is abnormal, but is none of the 14 observations. Either state
    # of No Finding would be a wrong target, so it stays masked.
    if any(labels.get(name) is State.PRESENT for name in PATHOLOGIES):
        labels[NO_FINDING] = State.ABSENT
    elif NO_FINDING in nih_labels:
        labels[NO_FINDING] = State.PRESENT
    return labels


def _convert_labels(present: Set[str], assessed: Set[str] = _NIH_LABELS) -> dict[str, State]:
    return {
        finding: get_binary_state(not present.isdisjoint(nih_labels))
        for finding, nih_labels in _NIH_LABELS_BY_FINDING.items()
        if nih_labels <= assessed
    }


def _read_split_list(path: Path | None) -> set[str]:
    return set(map(get_stem, read_keyed_lines(path))) if path else set()


def _read_boxes(path: Path | None) -> dict[str, tuple[Marked, ...]]:
    boxes: dict[str, tuple[Marked, ...]] = {}
    for row in read_table(path, ("Image Index", "Finding Label", *_BOX_COLUMNS)) if path else ():
        label = row["Finding Label"]
        if label not in _FINDINGS_BY_BOX_LABEL:
            raise row.create_error(
                f'unknown Finding Label "{label}"; use one of {", ".join(_FINDINGS_BY_BOX_LABEL)}'
            )
        finding = _FINDINGS_BY_BOX_LABEL[label]
        box = parse_pixel_box(row, _BOX_COLUMNS, _BOX_IMAGE_SIZE)
        name = get_stem(row["Image Index"])
        boxes[name] = (
            *boxes.get(name, ()),
            Marked(finding, box, label if finding == "Lung Lesion" else None),
        )
    return boxes


def _read_test_labels(directory: Path) -> _LabelsByImage:
    test_labels = _read_four_findings(_find_expert_table(directory, "four_findings", "test"))
    all_findings_table = find_table(directory, "expert_labels.csv") or _find_expert_table(
        directory, "all_findings", "test"
    )
    for name, labels in _read_all_findings(all_findings_table).items():
        test_labels[name] = merge_labels(labels, test_labels.get(name, {}))
    return test_labels


def _find_expert_table(directory: Path, study: str, split_name: str) -> Path | None:
    """Google's directory is a prefix of the file name if the file was downloaded singly."""
    prefix, name = f"{study}_expert_labels", f"{split_name}_labels.csv"
    return find_first_table(directory, f"{prefix}_{name}", f"{prefix}/{name}")


def _read_all_findings(path: Path | None) -> _LabelsByImage:
    required_columns = ("Image ID", "Abnormal", *sorted(_NIH_LABELS - _OPTIONAL_EXPERT_COLUMNS))
    labels_by_image = {}
    for row in read_table(path, required_columns) if path else ():
        assessed = {label for label in _NIH_LABELS if label in row}
        present = {label for label in sorted(assessed) if _parse_answer(row, label)}
        is_abnormal = _parse_answer(row, "Abnormal") or bool(present - _OPTIONAL_EXPERT_COLUMNS)
        labels = _convert_labels(present, assessed) | {NO_FINDING: get_binary_state(not is_abnormal)}
        labels_by_image[get_stem(row["Image ID"])] = labels
    return labels_by_image


def _read_four_findings(path: Path | None) -> _LabelsByImage:
    columns = ("Fracture", "Pneumothorax", "Airspace opacity", "Nodule or mass")
    labels_by_image = {}
    for row in read_table(path, ("Image Index", *columns)) if path else ():
        has_fracture, has_pneumothorax, has_opacity, has_lesion = (
            _parse_answer(row, name) for name in columns
        )
        labels = {
            "Fracture": get_binary_state(has_fracture),
            "Pneumothorax": get_binary_state(has_pneumothorax),
            "Lung Opacity": get_binary_state(has_opacity or has_lesion),
            "Lung Lesion": get_binary_state(has_lesion),
        }
        if not has_lesion:
            labels |= {"Mass": State.ABSENT, "Nodule": State.ABSENT}
        labels_by_image[get_stem(row["Image Index"])] = labels
    return labels_by_image


def _parse_answer(row: Row, column: str) -> bool:
    answer = row[column].upper()
    if answer not in ("YES", "NO"):
        raise row.create_error(f'unknown code "{row[column]}" for {column}; use YES or NO')
    return answer == "YES"
