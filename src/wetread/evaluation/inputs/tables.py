"""Read predictions or references from a table."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from wetread.datasets.example import SPLIT_NAMES, Split
from wetread.datasets.readers.cell_parsing import parse_list, parse_split
from wetread.datasets.readers.user_columns import TableColumns, resolve_columns
from wetread.errors import InputError
from wetread.evaluation.inputs.keyed_values import KeyedValues, Kind
from wetread.formats.imageclef import read_run
from wetread.records.base import Status
from wetread.tables import Row, TableSource, get_table_name, read_table
from wetread.tables.formulas import escape_formula
from wetread.tables.reader import has_columns

# The default column first, then those of wetread's own records and of ImageCLEF's files.
VALUE_COLUMNS: Mapping[Kind, tuple[str, ...]] = {
    "reports": ("report", "report.findings", "findings"),
    "captions": ("caption",),
    "concepts": ("concepts", "concepts.cui", "CUIs"),
    "tags": ("tags",),
    "findings": ("",),
}


@dataclass(frozen=True)
class StudyTable:
    """A table's rows by study ID. A table of references may have one row for each image of a study."""

    name: str
    rows_by_id: Mapping[str, Sequence[Row]]

    @cached_property
    def rows(self) -> list[Row]:
        """All rows."""
        return [row for rows in self.rows_by_id.values() for row in rows]

    @cached_property
    def columns(self) -> TableColumns:
        """The meaning of the columns, as in a user's table of images."""
        return resolve_columns(self.rows)

    def extract_values(self, read_value: Callable[[Row], Any]) -> KeyedValues:
        """Return each study's images, and the value that `read_value` gives for its rows.

        Raises:
            InputError: If two rows of a study have different values.
        """
        values = {key: _merge_rows(key, rows, read_value) for key, rows in self.rows_by_id.items()}
        images = {key: paths for key, rows in self.rows_by_id.items() if (paths := _read_image_paths(rows))}
        return KeyedValues(self.name, values, images)

    def add_groups(self, values: KeyedValues, subgroup_columns: Sequence[str]) -> KeyedValues:
        """Return `values` with each study's patient, and its cells in `subgroup_columns`.

        Raises:
            InputError: If the table lacks one of `subgroup_columns`.
        """
        cells = {}
        for column in subgroup_columns:
            has_column = any(column in row for row in self.rows)
            if not has_column and column.lower() not in self.columns.fields:
                names = ", ".join(self.columns.names)
                raise InputError(
                    self.name, f'has no column "{column}" for --by; the columns are: {names:.300}'
                )
            cells[column] = self._read_cells([column] if has_column else self.columns.fields[column.lower()])
        return replace(
            values, patients=self._read_cells(self.columns.fields.get("patient", ())), columns=cells
        )

    def _read_cells(self, columns: Sequence[str]) -> dict[str, str]:
        """Return each study's first non-empty cell in `columns`, or an empty string."""
        return {
            key: next(filter(None, (row.get(column) for column in columns for row in rows)), "")
            for key, rows in self.rows_by_id.items()
        }


def read_study_table(
    source: TableSource,
    id_columns: Sequence[str],
    value_column: str = "",
    *,
    is_reference: bool = False,
    split: Split | None = None,
) -> StudyTable:
    """Read a table or an ImageCLEF run file.

    Args:
        source: A path or a DataFrame.
        id_columns: The names of the ID column, of which the first that the table has is used.
        value_column: The name for the second column of a run file without a header.
        is_reference: Whether the table may have a row for each image, and use "path" as its ID.
        split: If given, only the studies with this value in the column "split" are kept.

    Returns:
        The rows by ID.

    Raises:
        InputError: If the table cannot be read, has no rows, or has an empty or repeated ID.
    """
    name = get_table_name(source)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        raise InputError(source, "is a directory, but a table is expected")
    candidates = (*id_columns, "path") if is_reference else id_columns
    id_column = next((column for column in candidates if has_columns(source, column)), id_columns[-1])
    if isinstance(source, str | os.PathLike):
        table_rows = read_run(source, value_column, id_column)
    else:
        table_rows = read_table(source, (id_column,))
    rows_by_id: dict[str, list[Row]] = {}
    for row in table_rows:
        if not (study_id := _unescape_formula(row[id_column])):
            raise row.create_error(f'the cell "{id_column}" is empty')
        rows = rows_by_id.setdefault(study_id, [])
        is_new_image = is_reference and row.get("path") not in ("", *(other.get("path") for other in rows))
        if rows and not is_new_image:
            raise row.create_error(f'the id "{study_id}" is repeated; it is on line {rows[0].line} too')
        rows.append(row)
    if split:
        rows_by_id = {
            study_id: rows
            for study_id, rows in rows_by_id.items()
            if any(parse_split(row) == split for row in rows if row["split"])
        }
    if not rows_by_id:
        raise InputError(name, f'has no row in the split "{split}"' if split else "has no rows")
    return StudyTable(f"the {split} split of {name}" if split else name, rows_by_id)


def read_cell_value(row: Row, kind: Kind, column: str | None, option: str) -> str | tuple[str, ...]:
    """Read a row's text, concepts or tags.

    Args:
        row: The row.
        kind: What the cell holds.
        column: The cell's column; by default one of `VALUE_COLUMNS`.
        option: The option that sets `column`, for error messages.

    Returns:
        The text, or the items.

    Raises:
        InputError: If the column is missing, or concepts have another separator than a semicolon.
    """
    candidates = (column, f"report.{column}") if column else VALUE_COLUMNS[kind]
    if (found_column := next((name for name in candidates if name in row), None)) is None:
        raise row.create_error(f'there is no column "{candidates[0]}"; name the right one with {option}')
    text = _unescape_formula(row[found_column])
    if kind not in ("concepts", "tags"):
        return text
    items = parse_list(text)
    if kind == "concepts" and any(re.search(r"C\d+\W+C\d|\|", item) for item in items):
        raise row.create_error(f'join the concepts of "{text:.60}" with a semicolon')
    return items


def read_corpus(source: TableSource, kind: Kind, column: str | None) -> list[Any]:
    """Return one training value for each study. If the table has a column "split", only those of train."""
    column = next(
        (name for name in (column, *VALUE_COLUMNS[kind]) if name and has_columns(source, name)), None
    )
    values: dict[str | int, Any] = {}
    held_out_keys = set()
    for row in read_table(source, (column or VALUE_COLUMNS[kind][0],)):
        # Only a table of images has several rows for one study.
        key = row.get("id") if row.get("path") and row.get("id") else row.line
        values[key] = values.get(key) or read_cell_value(row, kind, column, "--reference-column")
        if SPLIT_NAMES.get(row.get("split").lower() or "train") != "train":
            held_out_keys.add(key)
    return [value for key, value in values.items() if value != "" and key not in held_out_keys]


def _merge_rows(study_id: str, rows: Sequence[Row], read_value: Callable[[Row], Any]) -> Any:
    """Return the study's value, which any of its rows may give, or None if the study was not read."""
    first_row, *other_rows = rows
    if first_row.get("status") in (Status.REFUSED, Status.ERROR) and "reason" in first_row:
        return None
    value = read_value(first_row)
    for row in other_rows:
        other_value = read_value(row)
        if value and other_value and other_value != value:
            raise row.create_error(
                f'the id "{study_id}" is repeated with another value; see line {first_row.line}'
            )
        value = value or other_value
    return value


def _read_image_paths(rows: Sequence[Row]) -> tuple[str, ...]:
    paths = tuple(str(row.get_path("path")) for row in rows if row.get("path"))
    return paths or parse_list(_unescape_formula(rows[0].get("images")))


def _unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return cell[1:] if cell.startswith("'") and escape_formula(cell[1:]) == cell else cell
