"""Indiana University chest X-rays: Kaggle's tables, Open-i's XML or R2Gen's release, alone or mixed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from wetread.datasets.example import SPLIT_NAMES, Dataset, Example, Split, View
from wetread.datasets.readers.archives import read_json
from wetread.datasets.readers.cell_parsing import parse_list, parse_view, read_report_labels
from wetread.datasets.readers.chest import openi
from wetread.datasets.readers.chest.mesh_codes import derive_other_findings, parse_code
from wetread.datasets.readers.chest.openi import OpenIReport
from wetread.datasets.readers.image_index import ImageIndex, get_nested_stem, get_stem
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.table_search import find_table
from wetread.datasets.splits import assign_seeded_split
from wetread.errors import InputError
from wetread.observations import OBSERVATIONS, State
from wetread.tables import read_table

NAME = "iu-xray"
CREDIT = "Indiana University chest X-rays, from Open-i (Demner-Fushman et al., 2016), CC BY-NC-ND 4.0"
_KAGGLE_REPORTS = "indiana_reports.csv"
_R2GEN_ANNOTATION = "annotation.json"
MARKERS = (_KAGGLE_REPORTS, _R2GEN_ANNOTATION, openi.ARCHIVE_NAME, openi.XML_PATTERN)


@dataclass(frozen=True)
class _R2GenEntry:
    """A study in R2Gen's `annotation.json`."""

    id: str
    report: str
    image_path: tuple[str, ...] = ()


def read_iu_xray(directory: Path, seed: int) -> Dataset:
    """Read IU X-ray, with R2Gen's split if `annotation.json` exists and a seeded split otherwise.

    Raises:
        InputError: If a table, a report or the annotation is invalid.
    """
    r2gen_entries = _read_r2gen_entries(find_table(directory, _R2GEN_ANNOTATION))
    references = _read_references(find_table(directory, "reference/chexbert_labels.csv"))
    views_by_uid = _read_projections(find_table(directory, "indiana_projections.csv"))
    kaggle_table = find_table(directory, _KAGGLE_REPORTS)
    listed_reports = _read_kaggle_reports(kaggle_table) if kaggle_table else openi.read_reports(directory)
    reports = {report.uid: report for report in listed_reports}
    reports |= {uid: OpenIReport(uid, "") for uid in r2gen_entries if uid not in reports}

    index = ImageIndex(directory, get_image_key)
    keys_by_uid = defaultdict(list)
    for key in index.list_keys():
        keys_by_uid[_parse_uid(key)].append(key)

    examples, imageless_ids = [], []
    for uid, report in reports.items():
        views = views_by_uid.get(uid, {})
        default_split = "train" if r2gen_entries else assign_seeded_split(uid, seed)
        entries = r2gen_entries.get(uid) or {default_split: _R2GenEntry(f"CXR{uid}", report.findings)}
        for split, entry in entries.items():
            releases = (list(views), report.image_names, entry.image_path, keys_by_uid[uid])
            image_names = _select_image_names(index, releases)
            if not image_names and uid not in r2gen_entries:
                imageless_ids.append(entry.id)
                continue
            examples.append(
                Example(
                    id=entry.id,
                    source=NAME,
                    patient=uid,  # each patient has one study
                    split=split,
                    images=index.find_images((name, views.get(name)) for name in image_names),
                    findings=entry.report.strip() or None,
                    impression=report.impression or None,
                    labels=derive_other_findings(report.codes, f"{entry.report} {report.impression}"),
                    reference=references.get(uid),
                    tags=report.tags,
                    codes=report.codes,
                )
            )

    # Studies outside R2Gen's split are trained on, but their words are not part of its scoring protocol.
    corpus = tuple(
        example.findings
        for example in examples
        if example.findings
        and example.split == "train"
        and (example.patient in r2gen_entries or not r2gen_entries)
    )
    return Dataset(
        NAME,
        tuple(examples),
        index.format_notes()
        + format_note("Reports left out because the set lists no image for them", imageless_ids),
        reference_name="CheXbert" if references else None,
        corpus=corpus,
        credit=CREDIT,
        missing_images=tuple(index.missing_names),
    )


def read_iu_xray_images(directory: Path, seed: int) -> Dataset:
    """Read a directory of IU X-ray images that has no reports, as one example for each image."""
    index = ImageIndex(directory, get_image_key)
    examples = tuple(
        Example(
            id=key,
            source=NAME,
            patient=_parse_uid(key),
            split=assign_seeded_split(_parse_uid(key), seed),
            images=index.find_images([(key, None)]),
        )
        for key in index.list_keys()
    )
    return Dataset(NAME, examples, index.format_notes(), credit=CREDIT)


def is_image_name(name: str) -> bool:
    """Return whether `name` has the form of the names of IU X-ray's images."""
    return re.match(r"\d+_IM-\d+", get_image_key(name)) is not None


def get_image_key(path: str) -> str:
    """Return a key that is the same for an image in every release.

    Kaggle's `1_IM-0001-3001.dcm.png` is Open-i's `CXR1_IM-0001-3001.png` or `CXR1_1_IM-0001-3001.png`.
    R2Gen's `CXR1_IM-0001/0.png` is unique only with its directory.
    """
    name = get_nested_stem(path, 1) if get_stem(path).isdigit() else get_stem(path)
    return re.sub(r"^(?:CXR)?(\d+_)\1?", r"\1", name)


def _select_image_names(index: ImageIndex, releases: Sequence[Sequence[str]]) -> Sequence[str]:
    """Return a study's image names in the first release whose files exist, or else the first that has any."""
    on_disk = (names for names in releases if any(map(index.get_path, names)))
    return next(on_disk, None) or next(filter(None, releases), ())


def _parse_uid(study_id: str) -> str:
    """Study 1 is `1`, `CXR1` or `CXR1_IM-0001`, depending on the release."""
    return study_id.removeprefix("CXR").partition("_")[0]


def _read_kaggle_reports(path: Path) -> list[OpenIReport]:
    reports: dict[str, OpenIReport] = {}
    for row in read_table(path, ("uid", "findings", "impression")):
        uid = row["uid"]
        if uid in reports:
            raise row.create_error(f'the uid "{uid}" is repeated')
        codes = tuple(map(parse_code, parse_list(row.get("MeSH"))))
        reports[uid] = OpenIReport(
            uid, row["findings"], row["impression"], parse_list(row.get("Problems")), codes
        )
    return list(reports.values())


def _read_projections(path: Path | None) -> dict[str, dict[str, View | None]]:
    views_by_uid: dict[str, dict[str, View | None]] = defaultdict(dict)
    for row in read_table(path, ("uid", "filename", "projection")) if path else ():
        views_by_uid[row["uid"]][row["filename"]] = parse_view(row["projection"])
    return views_by_uid


def _read_r2gen_entries(path: Path | None) -> dict[str, dict[Split, _R2GenEntry]]:
    """Return each study's entries by split. More than one is a leak, which the caller reports."""
    if not path:
        return {}
    description = 'the lists "train", "val" and "test" of "id" and "report"'
    entries_by_uid: dict[str, dict[Split, _R2GenEntry]] = defaultdict(dict)
    for split_name, entries in read_json(
        path, TypeAdapter(dict[str, list[_R2GenEntry]]), description
    ).items():
        if split_name not in SPLIT_NAMES:
            raise InputError(path, f'is not JSON with {description} (it has a list "{split_name}")')
        for entry in entries:
            if not re.fullmatch(r"CXR\d+(_.*)?|\d+", entry.id):
                raise InputError(path, f'"{entry.id}" is not a study of IU X-ray, such as "CXR1_IM-0001"')
            entries_by_uid[_parse_uid(entry.id)][SPLIT_NAMES[split_name]] = entry
    return entries_by_uid


def _read_references(path: Path | None) -> dict[str, Mapping[str, State]]:
    rows = read_table(path, ("id", *OBSERVATIONS)) if path else ()
    return {_parse_uid(row["id"]): read_report_labels(row) for row in rows}
