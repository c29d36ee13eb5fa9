"""Read any supported table as rows of text."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from wetread.errors import InputError, WetreadError
from wetread.tables.delimited import read_delimited_rows
from wetread.tables.header import RequiredColumns
from wetread.tables.json_lines import read_json_rows
from wetread.tables.row import Row
from wetread.tables.typed_cells import (
    DATAFRAME_NAME,
    WORKBOOK_SUFFIXES,
    read_dataframe_rows,
    read_workbook_rows,
)

_UNSUPPORTED_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")


class DataFrameLike(Protocol):
    """A pandas DataFrame. pandas is not a dependency, so its type cannot be named."""

    def itertuples(self) -> Any:
        """Iterate over the rows."""


TableSource: TypeAlias = str | os.PathLike[str] | DataFrameLike


def read_table(path: TableSource, required: RequiredColumns = ()) -> Iterator[Row]:
    """Stream the nonempty rows of a table.

    Args:
        path: A DataFrame, or a file: `.xlsx`, `.jsonl`, or else CSV or TSV. Text may be gzipped (`.gz`).
        required: Columns that the table must have. The header is the first line that has them, so a title
            above it is skipped. Of the names in a tuple, any one is enough.

    Yields:
        The rows, whose cells are text.

    Raises:
        InputError: If the table cannot be read. The message names the line.
        WetreadError: If `path` is neither a path nor a DataFrame.
    """
    if not isinstance(path, str | os.PathLike):
        if not hasattr(path, "itertuples"):
            raise WetreadError(f"a table must be a path or a pandas DataFrame; got {type(path).__name__}")
        yield from read_dataframe_rows(path, required)
        return
    file = Path(path)
    name = file.name.lower()
    if name.endswith(_UNSUPPORTED_WORKBOOK_SUFFIXES):
        raise InputError(file, f"the {file.suffix} format is not read; save it as .xlsx or CSV")
    if name.endswith(WORKBOOK_SUFFIXES):
        yield from read_workbook_rows(file, required)
    elif name.endswith((".jsonl", ".jsonl.gz")):
        yield from read_json_rows(file, required)
    else:
        yield from read_delimited_rows(file, required)


def has_columns(path: TableSource, *names: str) -> bool:
    """Return whether a table is readable, and has all the columns `names` and at least one row."""
    with suppress(InputError):
        return any(read_table(path, names))
    return False


def get_table_name(source: TableSource) -> str:
    """Return the path of `source`, or `<DataFrame>`, for use in messages."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else DATAFRAME_NAME
