"""One row of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wetread.errors import InputError
from wetread.tables.header import normalize_column_name

MAX_CELL_LENGTH = 1_000_000
LONG_CELL_MESSAGE = f"a cell has over {MAX_CELL_LENGTH:,} characters, which is the limit"


@dataclass(frozen=True)
class Row:
    """A row's cells as stripped text. Column names match regardless of case, spaces and underscores.

    Attributes:
        source: The table's path.
        line: The line on which the row starts, counted from 1.
        columns: The column names as they are written.
    """

    source: Path
    line: int
    columns: Sequence[str]
    _cells: Mapping[str, str]

    def __contains__(self, name: str) -> bool:
        return normalize_column_name(name) in self._cells

    def __getitem__(self, name: str) -> str:
        cell = self._cells.get(normalize_column_name(name))
        if cell is None:
            raise self.create_error(f'there is no column "{name}"')
        return cell

    def get(self, name: str) -> str:
        """Return a cell, or an empty string if the table has no column `name`."""
        return self._cells.get(normalize_column_name(name), "")

    def get_path(self, name: str) -> Path:
        """Return a cell as a path relative to the table's directory. Backslashes are separators too.

        Raises:
            InputError: If the table has no column `name`.
        """
        return self.source.parent / self[name].replace("\\", "/")

    def create_error(self, cause: str) -> InputError:
        """Return an error that names this row's file and line, for the caller to raise."""
        return InputError(self.source, f"line {self.line}: {cause}")


def build_row(path: Path, line: int, names: Sequence[str], keys: Sequence[str], cells: Sequence[str]) -> Row:
    """Return the row of `cells` under the column `names`, whose `keys` `check_header` gave.

    Raises:
        InputError: If a cell is longer than `MAX_CELL_LENGTH`.
    """
    padded_cells = [*cells, *[""] * (len(keys) - len(cells))]
    row = Row(path, line, names, dict(zip(keys, padded_cells, strict=False)))
    if max(map(len, cells), default=0) > MAX_CELL_LENGTH:
        raise row.create_error(LONG_CELL_MESSAGE)
    return row
