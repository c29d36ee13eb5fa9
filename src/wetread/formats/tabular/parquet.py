"""Write readings as Parquet, with a schema that is derived from the record's dataclass."""

from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from wetread.errors import require_extra
from wetread.observations import OBSERVATIONS
from wetread.records.base import BaseReading
from wetread.records.schema import get_json_fields

with require_extra("Parquet", "notebook"):
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

_ROW_GROUP_SIZE = 10_000  # also the number of records in memory


def write_parquet(readings: Iterable[BaseReading], reading_type: type, path: Path) -> None:
    """Write one row per reading, with the fields of its JSON record.

    Args:
        readings: The readings, which are consumed lazily.
        reading_type: Their class, which determines the columns.
        path: The file to write.
    """
    columns = _get_arrow_fields(reading_type) | {"notice": pa.string()}
    if "findings" in columns:  # the 14 keys are fixed, so a struct lets a query select one as a column
        columns["findings"] = pa.struct(dict.fromkeys(OBSERVATIONS, columns["findings"].item_type))
    schema = pa.schema(columns)
    records = (_convert_value(reading.to_dict()) for reading in readings)
    with path.open("wb") as file, ParquetWriter(file, schema) as writer:
        while row_group := list(islice(records, _ROW_GROUP_SIZE)):
            writer.write_table(pa.Table.from_pylist(row_group, schema))


def _get_arrow_fields(record_type: type) -> dict[str, Any]:
    return {field.name: _get_arrow_type(field.type) for field in get_json_fields(record_type)}


def _get_arrow_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if type(None) in arguments:  # every Arrow type is nullable
        return _get_arrow_type(arguments[0])
    if origin is tuple:
        return pa.list_(_get_arrow_type(arguments[0]))
    if origin in (Mapping, dict):
        return pa.map_(pa.string(), _get_arrow_type(arguments[1]))
    if origin is Literal or issubclass(annotation, str):
        return pa.string()
    if is_dataclass(annotation):
        return pa.struct(_get_arrow_fields(annotation))  # type: ignore[arg-type]
    return {float: pa.float64(), int: pa.int64(), bool: pa.bool_()}[annotation]


def _convert_value(value: Any) -> Any:
    """Replace empty objects with null, and escape the non-UTF-8 bytes that a file name can have."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {key: _convert_value(item) for key, item in value.items()} or None
    if isinstance(value, list):
        return [_convert_value(item) for item in value]
    return value
