"""Decide what each column of a user's table means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from wetread.datasets.example import SPLIT_NAMES
from wetread.datasets.masks import HEART, LUNGS
from wetread.datasets.readers.cell_parsing import is_missing, parse_state
from wetread.imaging.studies.manifest import AGE_COLUMNS
from wetread.observations import OBSERVATIONS, OTHER_FINDINGS
from wetread.tables import Row, normalize_column_name

PATH_NAMES = (
    *("path", "image path", "file path", "img path", "dicom path"),
    *("file name", "image file", "image name", "file", "image", "img"),
)
_PATIENT_NAMES = (
    *("patient", "patient id", "subject id", "mrn", "patient mrn", "mrn number", "medical record number"),
    *("patient number", "patient no", "pat id", "pid", "subject", "participant id", "person id"),
    *("nhs number", "hospital number"),
    # Without a patient, these at least keep a study's images in one split.
    *("study id", "study instance uid", "study uid", "accession", "accession number", "exam id", "case id"),
)
# The standard name comes first.
_FIELD_NAMES = {
    names[0]: names
    for names in (
        PATH_NAMES,
        _PATIENT_NAMES,
        AGE_COLUMNS,
        ("id",),
        ("view", "view position", "projection", "frontal/lateral", "ap/pa"),
        ("split", "set", "subset", "partition", "data split"),
        ("sex", "gender", "patient sex", "patient gender", "patient's sex"),
        ("report", "report text", "radiology report"),
        ("findings", "findings text"),
        ("impression", "impressions", "impression text", "conclusion"),
        ("caption",),
        ("tags",),
        ("concepts", "cuis"),
        ("boxes",),
    )
}
_MULTI_COLUMN_FIELDS = ("patient", "view")  # of several columns, the first nonempty cell counts
_LABEL_SYNONYMS = {
    "No Finding": ("no findings", "normal"),
    "Enlarged Cardiomediastinum": ("enlarged mediastinum", "widened mediastinum", "mediastinal widening"),
    "Cardiomegaly": ("enlarged heart", "cardiac enlargement"),
    "Lung Opacity": ("opacity", "lung opacities", "airspace opacity", "infiltration", "infiltrate"),
    "Lung Lesion": ("lesion", "nodule or mass", "nodule/mass", "mass/nodule"),
    "Edema": ("oedema", "pulmonary edema", "pulmonary oedema"),
    "Pneumothorax": ("ptx",),
    "Pleural Effusion": ("effusion", "effusions", "pleural effusions", "pleural fluid"),
    "Pleural Other": ("pleural thickening",),
    "Fracture": ("fractures", "rib fracture"),
    "Support Devices": ("support device", "devices", "lines and tubes"),
    "Mass": ("lung mass",),
    "Nodule": ("nodules", "lung nodule"),
    "Fibrosis": ("pulmonary fibrosis",),
    "Hiatal Hernia": ("hernia", "hiatus hernia"),
}


@dataclass(frozen=True)
class TableColumns:
    """The meaning of a table's columns. Each column is named as the table writes it.

    Attributes:
        names: All columns.
        fields: The columns of each standard field that the table has, in order of precedence.
        labels: The column of each label.
        masks: The column of mask files of each label.
        renamed: The standard name of each column that is read under another name.
        ignored: The columns that are none of the above.
    """

    names: tuple[str, ...]
    fields: Mapping[str, tuple[str, ...]]
    labels: Mapping[str, str]
    masks: Mapping[str, str]
    renamed: Mapping[str, str]
    ignored: tuple[str, ...]

    def get_cell(self, row: Row, field: str) -> str:
        """Return a row's value of a standard `field`, or an empty string."""
        return next(filter(None, map(row.get, self.fields.get(field, ()))), "")

    def format_notes(self) -> tuple[str, ...]:
        """Return notes that name every renamed and every ignored column."""
        notes = []
        if self.renamed:
            renames = ", ".join(f'"{column}" as {name}' for column, name in self.renamed.items())
            notes.append(f"Columns read under another name: {renames}")
        if self.ignored:
            names = ", ".join(f'"{column}"' for column in self.ignored)
            notes.append(f"Columns ignored, except as subgroups or where --labels names them: {names}")
            if "patient" not in self.fields:
                notes.append('No column names the patient; if an ignored one does, rename it to "patient"')
        return tuple(notes)


def resolve_columns(rows: Sequence[Row], own_labels: Sequence[str] = ()) -> TableColumns:
    """Match a table's columns to the standard fields and labels.

    A standard name takes precedence over its synonyms. A synonym of a label or of `split` counts only if all
    its cells are valid codes, since a column such as "Normal" or "Set" may mean something else.

    Args:
        rows: All rows of the table.
        own_labels: Further label columns to read. Those that the table lacks are skipped.

    Returns:
        The meaning of each column.
    """
    names_by_key: dict[str, str] = {}
    for row_columns in dict.fromkeys(tuple(row.columns) for row in rows):  # they vary in JSON Lines
        for name in filter(normalize_column_name, row_columns):
            names_by_key.setdefault(normalize_column_name(name), name)
    names = tuple(names_by_key.values())
    columns_by_key = {_normalize_synonym(name): name for name in reversed(names)}

    def find_columns(*synonyms: str) -> list[str]:
        return [columns_by_key[key] for key in map(_normalize_synonym, synonyms) if key in columns_by_key]

    def filter_columns(columns: Sequence[str], is_valid: Callable[[str], object]) -> list[str]:
        return [
            column
            for column in columns
            if all(is_missing(cell) or is_valid(cell) for cell in {row.get(column) for row in rows})
        ]

    fields = {}
    for field, (_, *synonyms) in _FIELD_NAMES.items():
        synonym_columns = find_columns(*synonyms)
        if field == "split":
            synonym_columns = filter_columns(synonym_columns, lambda cell: cell.lower() in SPLIT_NAMES)
        if columns := find_columns(field) + synonym_columns:
            fields[field] = tuple(columns if field in _MULTI_COLUMN_FIELDS else columns[:1])

    labels = {}
    for label in (*OBSERVATIONS, *OTHER_FINDINGS):
        columns = find_columns(label) if label in OBSERVATIONS else []
        if columns := columns or filter_columns(
            find_columns(label, *_LABEL_SYNONYMS.get(label, ())), parse_state
        ):
            labels[label] = columns[0]
    for label in own_labels:
        if column := names_by_key.get(normalize_column_name(label)):
            labels[label] = column

    masks = {}
    for label in (*labels, LUNGS, HEART):
        prefixes = (label, labels.get(label, label))
        if columns := find_columns(
            *(f"{prefix} {suffix}" for prefix in prefixes for suffix in ("mask", "mask path"))
        ):
            masks[label] = columns[0]
    present_own_labels = [label for label in own_labels if label in labels]
    if len(present_own_labels) == 1 and (columns := find_columns("mask", "mask path")):
        masks.setdefault(present_own_labels[0], columns[0])

    meanings = [(column, field) for field, columns in fields.items() for column in columns]
    meanings += [(column, label) for label, column in labels.items()]
    renamed = {
        column: name for column, name in meanings if _normalize_synonym(column) != _normalize_synonym(name)
    }
    used_columns = {column for column, _ in meanings} | set(masks.values())
    return TableColumns(
        names, fields, labels, masks, renamed, tuple(name for name in names if name not in used_columns)
    )


def _normalize_synonym(name: str) -> str:
    """Also ignore punctuation, as in `Patient-ID`, `Patient.ID` and `MRN #`."""
    return "".join(filter(str.isalnum, normalize_column_name(name)))
