"""Format records as JSON Lines and CSV, one string per record, so that output can be streamed."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wetread.records.base import ModelIdentity
from wetread.tables.formulas import escape_formula
from wetread.utils.progress import escape_control_characters


def format_header(notice: str, model: ModelIdentity) -> str:
    """Return the lines that precede the first record in text output."""
    return f"{notice}\nModel: {escape_control_characters(f'{model.name} {model.version}')}\n"


def format_json_lines(records: Iterable[Mapping[str, object]]) -> Iterator[str]:
    """Return one line of strict JSON per record."""
    return (json.dumps(record, allow_nan=False) + "\n" for record in records)


def format_csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    """Yield a header and one line per row. A missing cell is empty, and formula prefixes are escaped."""
    yield _format_csv_line(columns)
    for row in rows:
        yield _format_csv_line([row.get(column) for column in columns])


def _format_csv_line(cells: Sequence[object]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    return buffer.getvalue()
