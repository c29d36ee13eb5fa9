"""Match column names, and find the header row below any title."""

import functools
import re
from collections.abc import Sequence, Set
from pathlib import Path
from typing import TypeAlias

from wetread.errors import InputError

# Each item is a column's name, or a tuple of names of which any one is enough.
RequiredColumns: TypeAlias = Sequence[str | tuple[str, ...]]

HEADER_SEARCH_LINES = 30
EMPTY_TABLE_MESSAGE = "is empty: a table starts with a line of column names"


@functools.lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Return a key that is the same for names that differ only in case, spaces or underscores."""
    return re.sub(r"[\s_]", "", name).casefold()


def find_required_key(keys: Set[str], required: str | tuple[str, ...]) -> str | None:
    """Return the first of `keys` that satisfies one item of `RequiredColumns`, or None."""
    names = (required,) if isinstance(required, str) else required
    return next((key for key in map(normalize_column_name, names) if key in keys), None)


def rank_header(cells: Sequence[str], line_index: int, required: RequiredColumns) -> tuple[int, ...]:
    """Return a rank that is highest for the line that is most likely the header."""
    keys = set(map(normalize_column_name, cells)) - {""}
    match_count = sum(find_required_key(keys, column) is not None for column in required)
    # The title "Report" matches the column "report" too, so a wider line with a match ranks higher.
    return match_count, match_count > 0 and len(keys) > 1, -line_index


def check_header(path: Path, line: int, names: Sequence[str], required: RequiredColumns) -> list[str]:
    """Return the keys of the column `names` on `line` of the table `path`.

    Raises:
        InputError: If a column is repeated, or a required one is missing.
    """
    keys = [normalize_column_name(name) for name in names]
    unique_keys: set[str] = set()
    for name, key in zip(names, keys, strict=True):
        if key and key in unique_keys:
            raise InputError(path, f'line {line}: the column "{name}" is repeated')
        unique_keys.add(key)
    missing_names = [
        f'"{column if isinstance(column, str) else column[0]}"'
        for column in required
        if find_required_key(unique_keys, column) is None
    ]
    if missing_names:
        found = ", ".join(name for name in names if name.strip())
        raise InputError(
            path,
            f"line {line}: there is no column {' or '.join(missing_names)}; the columns are: {found:.300}",
        )
    return keys
