"""Write, validate and read the two run files of ImageCLEFmedical Caption, from 2023 on."""

import codecs
import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

from wetread.errors import InputError, WetreadError
from wetread.tables import Row, read_table
from wetread.tables.formulas import escape_formula
from wetread.tables.header import HEADER_SEARCH_LINES
from wetread.tables.lines import is_pair_line, read_lines, read_pairs
from wetread.tables.reader import has_columns
from wetread.utils.atomic_write import write_file_atomically

RunTask = Literal["captions", "concepts"]
RunRow = tuple[str, str | None, Iterable[str]]
"""An image's ID (its file's stem), its caption, and its CUIs by descending probability."""

FIRST_YEAR = 2023  # the only year whose lines are ID|value, without a header
MAX_CONCEPTS = 100
_FIRST_ORDERED_YEAR = 2026  # from this year, the IDs must be in the order of the organizers' list
_HEADERS = {"captions": "ID,Caption", "concepts": "ID,CUIs"}
_CUI_PATTERN = re.compile(r"C[0-9]+")


class RunPaths(NamedTuple):
    """The paths of the two run files."""

    captions: Path
    concepts: Path


def get_run_paths(directory: str | os.PathLike[str]) -> RunPaths:
    """Return the paths that `write_runs` writes in `directory`."""
    return RunPaths(
        Path(directory, "caption_prediction_run.csv"), Path(directory, "concept_detection_run.csv")
    )


def write_runs(rows: Iterable[RunRow], folder: str | os.PathLike[str], year: int) -> RunPaths:
    """Write both run files atomically, and validate them against the organizers' rules.

    Args:
        rows: The ID, caption and CUIs of each image. The caption and CUIs may be empty.
        folder: The output directory, which is created if necessary.
        year: The year of the competition, which determines the format.

    Returns:
        The paths of the two files.

    Raises:
        WetreadError: `year` is before 2023, or an ID or CUI is invalid. Invalid values are omitted, and the
            files are written before the exception is raised.
    """
    _check_year(year)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = get_run_paths(folder)
    with (
        write_file_atomically(paths.captions) as captions_path,
        write_file_atomically(paths.concepts) as concepts_path,
    ):
        with (
            captions_path.open("w", encoding="utf-8", errors="replace", newline="") as captions_file,
            concepts_path.open("w", encoding="utf-8", errors="replace", newline="") as concepts_file,
        ):
            errors = _write_rows(rows, captions_file, concepts_file, year)
        if year >= _FIRST_ORDERED_YEAR:
            _sort_lines_by_id(captions_path)
            _sort_lines_by_id(concepts_path)
    if errors:
        suffix = f", and {len(errors) - 1:,} more" if len(errors) > 1 else ""
        raise WetreadError(f"omitted from the run files: {errors[0]}{suffix}")
    tasks: tuple[RunTask, RunTask] = ("captions", "concepts")
    for path, task in zip(paths, tasks, strict=True):
        if error := next(check_run(path, task, year), None):
            raise InputError(path, error)
    return paths


def check_run(
    path: str | os.PathLike[str], task: RunTask, year: int, ids: Sequence[str] | None = None
) -> Iterator[str]:
    """Validate a run file against the organizers' rules.

    Args:
        path: The run file.
        task: "captions" or "concepts".
        year: The year of the competition.
        ids: The IDs of the official test set, in order. Without them, completeness is not checked.

    Yields:
        One message per violation.

    Raises:
        WetreadError: `year` is before 2023, or the file cannot be read.
    """
    _check_year(year)
    expected_ids = None if ids is None else set(ids)
    seen_ids: set[str] = set()
    ordered_ids: list[str] = []
    lines = (line.rstrip("\r\n") for line in read_lines(Path(path)))
    for line_number, line in enumerate(lines, 1):
        if line_number == 1 and _has_byte_order_mark(Path(path)):
            yield "line 1: the file starts with a byte order mark; save it as plain UTF-8"
            continue
        if line_number == 1 and year > FIRST_YEAR:
            if line != _HEADERS[task]:
                yield f"line 1: the header must be {_HEADERS[task]}"
            continue
        cells = line.split("|") if year == FIRST_YEAR else next(csv.reader([line]), [])
        if len(cells) != 2:
            yield f"line {line_number}: a line must be an id and one value, and this has {len(cells)} cells"
            continue
        image_id, value = cells
        errors = [_find_id_error(image_id, seen_ids, year), _find_value_error(value, task)]
        if expected_ids is not None and image_id not in expected_ids:
            errors.append(f'the id "{image_id}" is not in the test set')
        yield from (f"line {line_number}: {error}" for error in errors if error)
        seen_ids.add(image_id)
        ordered_ids.append(image_id)
    if ids is not None:
        yield from (f'the id "{image_id}" is missing' for image_id in ids if image_id not in seen_ids)
        if year >= _FIRST_ORDERED_YEAR and sorted(ordered_ids) == sorted(ids) and ordered_ids != list(ids):
            yield "the ids are not in the order of the test set's list"


def read_run(path: str | os.PathLike[str], column: str, id_column: str = "id") -> Iterator[Row]:
    """Read a run or label file of any year, or any other table.

    Args:
        path: The file.
        column: The name for the value column of a 2023 file, which has no header.
        id_column: The column that any other table must have.

    Raises:
        InputError: The file cannot be read, or lacks `id_column`.
    """
    path = Path(path)
    first_lines = islice(read_lines(path), HEADER_SEARCH_LINES) if path.is_file() else ()
    if any(is_pair_line(line, "|") for line in first_lines) and not has_columns(path, id_column):
        return read_pairs(path, ("id", column), "|")
    return read_table(path, (id_column,))


def _write_rows(rows: Iterable[RunRow], captions_file: TextIO, concepts_file: TextIO, year: int) -> list[str]:
    """Write the valid rows, and return one message for each row with an invalid ID or CUI."""
    if year > FIRST_YEAR:
        captions_file.write(_HEADERS["captions"] + "\n")
        concepts_file.write(_HEADERS["concepts"] + "\n")
    seen_ids: set[str] = set()
    errors = []
    for image_id, caption, row_cuis in rows:
        if error := _find_id_error(image_id, seen_ids, year):
            errors.append(error)
            continue
        seen_ids.add(image_id)
        cuis = list(dict.fromkeys(cui.upper() for cui in row_cuis))
        if error := _find_cui_error(cuis):
            errors.append(error)
        caption_text = escape_formula(" ".join((caption or "").replace("|", " ").split()))
        concepts_text = ";".join(islice(filter(_CUI_PATTERN.fullmatch, cuis), MAX_CONCEPTS))
        if year == FIRST_YEAR:
            captions_file.write(f"{image_id}|{caption_text}\n")
            concepts_file.write(f"{image_id}|{concepts_text}\n")
        else:
            quoted_text = caption_text.replace('"', '""')
            captions_file.write(f'{image_id},"{quoted_text}"\n')
            concepts_file.write(f"{image_id},{concepts_text}\n")
    return errors


def _has_byte_order_mark(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8


def _check_year(year: int) -> None:
    if year < FIRST_YEAR:
        raise WetreadError(f"ImageCLEF run files are written for {FIRST_YEAR} and later; got year {year}")


def _find_id_error(image_id: str, seen_ids: set[str], year: int) -> str | None:
    if image_id in seen_ids:
        return f'the id "{image_id}" is repeated'
    separators = {"|"} if year == FIRST_YEAR else {",", '"'}
    if (
        not image_id
        or image_id != image_id.strip()
        or not image_id.isprintable()
        or separators & set(image_id)
    ):
        return f'the id "{image_id}" is empty, or contains a separator or surrounding white space'
    return None


def _find_cui_error(cuis: Sequence[str]) -> str | None:
    for cui in cuis:
        if not _CUI_PATTERN.fullmatch(cui):
            return f'"{cui}" is not a CUI (a C followed by digits)'
    return None


def _find_value_error(value: str, task: RunTask) -> str | None:
    if value != value.strip():
        return "the value starts or ends with white space"
    if task == "captions" or not value:
        return None
    cuis = value.split(";")
    if len(set(cuis)) < len(cuis):
        return "a concept is given twice"
    if len(cuis) > MAX_CONCEPTS:
        return f"there are over {MAX_CONCEPTS} concepts"
    return _find_cui_error(cuis)


def _sort_lines_by_id(path: Path) -> None:
    """Sort in natural order: the organizers' IDs are not zero-padded, so image 2 precedes image 10."""

    def get_sort_key(line: bytes) -> bytes:
        return re.sub(rb"\d+", lambda digits: digits[0].zfill(20), line.partition(b",")[0])

    header, *lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([header, *sorted(lines, key=get_sort_key)]))
