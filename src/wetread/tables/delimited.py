"""Read a table whose cells are separated by commas, semicolons or tabs."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from wetread.errors import InputError
from wetread.tables.header import (
    EMPTY_TABLE_MESSAGE,
    HEADER_SEARCH_LINES,
    RequiredColumns,
    check_header,
    find_required_key,
    normalize_column_name,
    rank_header,
)
from wetread.tables.lines import MARKDOWN_FENCE, MAX_LINE_LENGTH, read_lines
from wetread.tables.row import LONG_CELL_MESSAGE, Row, build_row

_DELIMITERS = ",;\t"
_SINGLE_COLUMN_DELIMITER = "\x1f"  # text has no unit separator, so each line stays one cell
_MAX_HEADER_LENGTH = 500_000  # HEADER_SEARCH_LINES of this length stay within the csv module's field limit


def read_delimited_rows(path: Path, required: RequiredColumns) -> Iterator[Row]:
    """Yield the nonempty rows of a CSV or TSV file.

    Raises:
        InputError: If the header lacks a `required` column, or a row does not fit the header.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    lines = read_lines(path)
    first_lines = list(islice(lines, HEADER_SEARCH_LINES))
    header_index, delimiter = _find_header(path, first_lines, required)
    records = _parse_records(path, chain(first_lines, lines), header_index, delimiter)
    line, names = next(records)
    keys = check_header(path, line, names, required)
    named_count = max(number for number, key in enumerate(keys, 1) if key)
    required_keys = {find_required_key(set(keys), column) for column in required}
    min_cell_count = max((number for number, key in enumerate(keys, 1) if key in required_keys), default=0)
    for line, cells in records:
        row = build_row(path, line, names, keys, cells)
        if len(cells) > len(keys) or any(cells[named_count:]):
            raise row.create_error(
                f"{len(cells)} cells under {named_count} column names; "
                f"quote any text with {delimiter!r} in it"
            )
        if len(cells) < min_cell_count:
            raise row.create_error(
                f'the row ends before the column "{names[min_cell_count - 1]}"; '
                "quote any text with a line break in it"
            )
        yield row


def _find_header(path: Path, first_lines: Sequence[str], required: RequiredColumns) -> tuple[int, str]:
    """Return the index of the header's line, and the table's delimiter."""
    candidates = []
    for delimiter in _DELIMITERS:
        truncated_lines = (line[:_MAX_HEADER_LENGTH] for line in first_lines)
        reader = csv.reader(truncated_lines, delimiter=delimiter, skipinitialspace=True)
        line_index = 0
        for cells in reader:
            names = [cell for cell in cells if normalize_column_name(cell.strip(_DELIMITERS + " "))]
            if names:
                rank = (*rank_header(names, line_index, required), len(cells))
                candidates.append(
                    (rank, line_index, delimiter if len(cells) > 1 else _SINGLE_COLUMN_DELIMITER)
                )
            line_index = reader.line_num
    if not candidates:
        raise InputError(path, EMPTY_TABLE_MESSAGE)
    _, line_index, delimiter = max(candidates)
    return line_index, delimiter


def _parse_records(
    path: Path, lines: Iterable[str], start_index: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each nonempty record from `start_index` on, with the number of its first line."""
    reader = csv.reader(
        islice(lines, start_index, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = start_index + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells) and cells != [MARKDOWN_FENCE]:
                yield line, cells
            line = start_index + reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise InputError(path, f"line {line}: {LONG_CELL_MESSAGE}, or a quote is not closed") from None
        raise InputError(
            path,
            f"line {line}: a quote is not closed at the end of its cell; "
            "put the whole cell in quotes, and double each quote inside it",
        ) from None
