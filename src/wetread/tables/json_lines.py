"""Read a JSON Lines file as a table."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from wetread.errors import InputError
from wetread.tables.header import RequiredColumns, check_header
from wetread.tables.lines import read_lines
from wetread.tables.row import Row, build_row


def read_json_rows(path: Path, required: RequiredColumns) -> Iterator[Row]:
    """Yield one row for each line. A nested member is the column `parent.member`; a list is joined by `;`.

    Raises:
        InputError: If a line is not a JSON object, or lacks a `required` member.
    """
    for line, text in enumerate(read_lines(path), 1):
        if not text.strip():
            continue
        try:
            # Numbers keep their spelling, and an object becomes a tuple of pairs, which keeps repeated names.
            record = json.loads(
                text, parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=tuple
            )
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, tuple):
            raise InputError(path, f"line {line}: not a JSON object; JSON Lines has one whole object a line")
        fields = list(_flatten_value(record, ""))
        names = [name for name, _ in fields]
        keys = check_header(path, line, names, required)
        yield build_row(path, line, names, keys, [cell for _, cell in fields])


def _flatten_value(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, tuple):
        for member, member_value in value:
            yield from _flatten_value(member_value, f"{name}.{member}" if name else member)
    elif isinstance(value, list):
        columns: dict[str, list[str]] = {} if value else {name: []}
        for column, cell in chain.from_iterable(_flatten_value(item, name) for item in value):
            columns.setdefault(column, []).append(cell)
        yield from ((column, ";".join(cells)) for column, cells in columns.items())
    elif isinstance(value, str):
        yield name, value.strip()
    else:
        yield name, "" if value is None else json.dumps(value)
