"""Read the tables whose cells have types: Excel workbooks and pandas DataFrames."""

import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

from wetread.errors import InputError
from wetread.tables.header import (
    EMPTY_TABLE_MESSAGE,
    HEADER_SEARCH_LINES,
    RequiredColumns,
    check_header,
    rank_header,
)
from wetread.tables.lines import MAX_TABLE_BYTES
from wetread.tables.row import Row, build_row

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
DATAFRAME_NAME = "<DataFrame>"  # as a path, its parent is the working directory


def read_workbook_rows(path: Path, required: RequiredColumns) -> Iterator[Row]:
    """Yield the nonempty rows of the first visible sheet that has the `required` columns.

    A formula gives the value that Excel last computed.

    Raises:
        InputError: If the file is not a readable workbook, or no sheet has the columns.
    """
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_TABLE_BYTES:
                raise InputError(
                    path, f"has over {MAX_TABLE_BYTES / 1e9:g} GB, the limit of a table; split it"
                )
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            yield from _read_best_sheet(path, sheets, required)
    except InputError:
        raise
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    except Exception as error:  # on damaged XML, openpyxl raises exceptions of every class
        raise InputError(path, f"is damaged, protected by a password, or not a workbook ({error})") from None


def read_dataframe_rows(frame: Any, required: RequiredColumns) -> Iterator[Row]:
    """Yield the nonempty rows of a DataFrame, numbered as in its CSV file. A named index is a column too.

    Raises:
        InputError: If a column is repeated, or a `required` one is missing.
    """
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index_names:
        frame = frame.reset_index(level=index_names)
    records = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    texts = ([_format_value(value) for value in record] for record in chain([frame.columns], records))
    yield from _build_rows(Path(DATAFRAME_NAME), enumerate(texts, 1), required)


def _read_best_sheet(path: Path, sheets: list[Any], required: RequiredColumns) -> Iterator[Row]:
    candidates = []
    for sheet_index, sheet in enumerate(sheets):
        sheet.reset_dimensions()  # some programs declare too few rows
        for line_index, cells in enumerate(islice(_iter_sheet_cells(sheet), HEADER_SEARCH_LINES)):
            if any(cells):
                *match_rank, line_rank = rank_header(cells, line_index, required)
                candidates.append(((*match_rank, -sheet_index, line_rank), sheet_index, line_index))
    if not candidates:
        raise InputError(path, EMPTY_TABLE_MESSAGE)
    _, sheet_index, header_index = max(candidates)
    records = islice(enumerate(_iter_sheet_cells(sheets[sheet_index]), 1), header_index, None)
    return _build_rows(path, records, required)


def _iter_sheet_cells(sheet: Any) -> Iterator[list[str]]:
    for cells in sheet.iter_rows():
        yield [_format_sheet_cell(cell) for cell in cells]


def _format_sheet_cell(cell: Any) -> str:
    """A number under a format such as `00000` is an identifier that is shown with leading zeros."""
    text = _format_value(cell.value)
    is_zero_padded = cell.data_type == "n" and text.isdecimal() and set(cell.number_format) == {"0"}
    return text.zfill(len(cell.number_format)) if is_zero_padded else text


def _build_rows(
    path: Path, records: Iterator[tuple[int, list[str]]], required: RequiredColumns
) -> Iterator[Row]:
    line, names = next(records)
    keys = check_header(path, line, names, required)
    for line, cells in records:
        if any(cells):
            yield build_row(path, line, names, keys, cells)


def _format_value(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():  # a column of integers with a missing value
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return ";".join(map(_format_value, value))
    return str(value).strip()
