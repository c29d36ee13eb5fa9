"""MIMIC-CXR (DICOM files and reports) and MIMIC-CXR-JPG (JPEGs, split, views and labels), alone or mixed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wetread.datasets.example import Dataset, Example, ExampleImage, Position, Split, View
from wetread.datasets.readers.archives import read_archive_members
from wetread.datasets.readers.cell_parsing import parse_position, parse_split, parse_view, read_report_labels
from wetread.datasets.readers.chest.mimic_reports import extract_sections
from wetread.datasets.readers.image_index import ImageIndex
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.table_search import find_first_table, find_table
from wetread.datasets.splits import assign_seeded_split
from wetread.observations import OBSERVATIONS, State
from wetread.tables import Row, read_table

NAME = "mimic-cxr"
CREDIT = "MIMIC-CXR (Johnson et al., 2019), from PhysioNet, under its Credentialed Health Data License"
_SPLIT_TABLE = "mimic-cxr-*-split.csv"
_METADATA_TABLE = "mimic-cxr-*-metadata.csv"
MARKERS = (_SPLIT_TABLE, "cxr-record-list.csv", _METADATA_TABLE)  # each lists every image


@dataclass(slots=True)
class _MimicStudy:
    patient: str
    split: Split
    images: list[ExampleImage] = field(default_factory=list)
    position: Position | None = None
    sections: tuple[str, str] | None = None  # None if the report is missing


def read_mimic(directory: Path, seed: int) -> Dataset:
    """Read MIMIC-CXR, with its own split if the split table exists and a seeded split otherwise.

    Raises:
        InputError: If a table or the archive of reports is invalid.
    """
    has_split = find_table(directory, _SPLIT_TABLE) is not None
    index = ImageIndex(directory, extra_suffixes=(".txt",))
    studies, leaked_studies = _read_studies(directory, index, None if has_split else seed)
    for study_id, report in _iter_reports(directory, index, studies):
        studies[study_id].sections = extract_sections(report.decode(errors="replace"))
    notes, missing_names = index.format_notes(), tuple(index.missing_names)
    del index  # frees 600,000 paths

    labels = _read_labels(directory)
    examples, sectionless_ids, reportless_ids = [], [], []
    for study_id, study in (*studies.items(), *leaked_studies):
        if study.sections is None:
            reportless_ids.append(study_id)
        elif not any(study.sections):
            sectionless_ids.append(study_id)
            continue
        findings, impression = study.sections or ("", "")
        examples.append(
            Example(
                id=study_id,
                source=NAME,
                patient=study.patient,
                split=study.split,
                images=tuple(study.images),
                findings=findings or None,
                impression=impression or None,
                labels=labels.get(study_id, {}),
                position=study.position,
            )
        )
    notes += format_note(
        "Studies left out because their report has neither findings nor impression", sectionless_ids
    )
    notes += format_note(
        "Studies without a report, which MIMIC-CXR has in mimic-cxr-reports.zip", reportless_ids
    )
    if not has_split:
        notes += ("The split is a seeded one. For the official one, add mimic-cxr-2.0.0-split.csv.gz",)
    corpus = tuple(example.findings for example in examples if example.split == "train" and example.findings)
    return Dataset(NAME, tuple(examples), notes, corpus=corpus, credit=CREDIT, missing_images=missing_names)


def _read_studies(
    directory: Path, index: ImageIndex, seed: int | None
) -> tuple[dict[str, _MimicStudy], list[tuple[str, _MimicStudy]]]:
    """Return the studies by ID, and the rows that put a study in a second split.

    If `seed` is None, the table gives the split.
    """
    views = _read_views(directory)
    table = find_first_table(directory, *MARKERS)
    columns = ["dicom_id", "study_id", "subject_id"]
    if seed is None:
        columns.append("split")
    studies: dict[str, _MimicStudy] = {}
    leaked_studies = []
    for row in read_table(table, columns) if table else ():
        study_id, patient = _parse_study_id(row), row["subject_id"].removesuffix(".0")
        split = parse_split(row) if seed is None or "split" in row else assign_seeded_split(patient, seed)
        study = studies.get(study_id)
        if study is None:
            study = studies[study_id] = _MimicStudy(patient, split)
        elif study.split != split:
            study = _MimicStudy(patient, split)
            leaked_studies.append((study_id, study))
        view, position = views.get(row["dicom_id"], (None, None))
        study.images += index.find_images([(row["dicom_id"], view)])
        study.position = study.position or position
    return studies, leaked_studies


def _iter_reports(
    directory: Path, index: ImageIndex, study_ids: Iterable[str]
) -> Iterator[tuple[str, bytes]]:
    """Yield each study's ID and report, from its own file or else from the archive of reports."""
    remaining_ids = set()
    for study_id in study_ids:
        if path := index.get_path(f"s{study_id}.txt"):
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (speed)
                yield study_id, file.read()
        else:
            remaining_ids.add(study_id)
    if remaining_ids and (
        archive := find_table(directory, "mimic-cxr-reports.zip", "mimic-cxr-reports.tar.gz")
    ):
        for file_name, report in read_archive_members(archive, ".txt"):
            study_id = file_name.removeprefix("s").removesuffix(".txt")
            if study_id in remaining_ids:
                yield study_id, report


def _read_views(directory: Path) -> dict[str, tuple[View | None, Position | None]]:
    table = find_table(directory, _METADATA_TABLE)
    views = {}
    for row in read_table(table, ("dicom_id", "ViewPosition")) if table else ():
        tag, code = row["ViewPosition"], row.get("ViewCodeSequence_CodeMeaning")
        views[row["dicom_id"]] = parse_view(tag) or parse_view(code), parse_position(tag, code)
    return views


def _read_labels(directory: Path) -> dict[str, Mapping[str, State]]:
    table = find_first_table(directory, "mimic-cxr-*-chexpert.csv", "mimic-cxr-*-negbio.csv")
    rows = read_table(table, ("study_id", *OBSERVATIONS)) if table else ()
    return {_parse_study_id(row): read_report_labels(row) for row in rows}


def _parse_study_id(row: Row) -> str:
    """File names have `s50414267`, and a table that pandas saved may have `50414267.0`."""
    return row["study_id"].removeprefix("s").removesuffix(".0")
