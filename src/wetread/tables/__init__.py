"""The one reader for users' tables: CSV, TSV, JSON Lines, Excel workbooks and DataFrames."""

from wetread.tables.header import normalize_column_name
from wetread.tables.reader import TableSource, get_table_name, read_table
from wetread.tables.row import Row

__all__ = ["Row", "TableSource", "get_table_name", "normalize_column_name", "read_table"]
