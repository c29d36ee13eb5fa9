"""Conversion between record dataclasses and JSON values, driven by their fields."""

from collections.abc import Mapping
from dataclasses import Field, fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import TypeAdapter

# Values for `dataclasses.field(metadata=...)`.
NOT_IN_JSON = {"json": "never"}
OMITTED_IF_DEFAULT = {"json": "unless default"}


def serialize_record(value: Any) -> Any:
    """Convert a record to dicts, lists and scalars.

    Unlike pydantic's JSON mode, this keeps the surrogate escapes of file names that are not valid UTF-8.

    Args:
        value: A dataclass instance, or a mapping, sequence or scalar inside one.

    Returns:
        A value that `json.dumps` accepts. Enum members are kept, since they are strings.
    """
    if value is None or isinstance(value, str | float | int):
        return value
    record_type: type = type(value)
    if is_dataclass(value):
        return {
            field.name: serialize_record(getattr(value, field.name))
            for field in get_json_fields(record_type)
            if field.metadata != OMITTED_IF_DEFAULT or getattr(value, field.name) != field.default
        }
    if isinstance(value, Mapping):
        return {key: serialize_record(item) for key, item in value.items()}
    return [serialize_record(item) for item in value]


def parse_fields(record_type: type, record: Mapping[str, Any]) -> dict[str, Any]:
    """Validate a JSON object as the constructor arguments of a record class.

    Args:
        record_type: The dataclass.
        record: The JSON object. Keys that are not JSON fields of `record_type` are ignored.

    Returns:
        The fields that `record` has, converted to their declared types.

    Raises:
        ValueError: A value does not have its field's type.
    """
    adapters = _build_adapters(record_type)
    return {
        name: adapter.validate_python(record[name]) for name, adapter in adapters.items() if name in record
    }


@cache
def get_json_fields(record_type: type) -> tuple[Field[Any], ...]:
    """Return the fields of a record dataclass that its JSON form can have."""
    return tuple(field for field in fields(record_type) if field.metadata != NOT_IN_JSON)


@cache
def _build_adapters(record_type: type) -> dict[str, "TypeAdapter[Any]"]:
    from pydantic import TypeAdapter  # keeps `import wetread` fast

    annotations: dict[str, Any] = {field.name: field.type for field in get_json_fields(record_type)}
    return {name: TypeAdapter(annotation) for name, annotation in annotations.items()}
