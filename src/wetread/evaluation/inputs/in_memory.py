"""Validate predictions, references and labels that a Python caller passes as a dict, a Series or a list."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wetread.datasets.readers.cell_parsing import parse_state
from wetread.errors import InputError
from wetread.evaluation.inputs.finding_tables import classify_probability
from wetread.evaluation.inputs.keyed_values import KeyedValues, Kind
from wetread.observations import OBSERVATIONS, OTHER_FINDINGS, State
from wetread.records.chest import Finding
from wetread.tables.row import MAX_CELL_LENGTH

Converter = Callable[[Any], Any]
"""Validates one study's value, and raises ValueError if it is invalid."""


def convert_values(source: Any, name: str, convert: Converter) -> KeyedValues:
    """Convert Python values.

    Args:
        source: A dict or a pandas Series by ID, or a list, whose IDs are "row 1" and so on. NaN is no value.
        name: The source's name.
        convert: Validates each value.

    Returns:
        The converted values by ID.

    Raises:
        InputError: If an ID is repeated or a value is invalid.
    """
    if hasattr(source, "items"):
        items = source.items()
    else:
        items = ((f"row {number}", value) for number, value in enumerate(source, 1))
    values: dict[str, Any] = {}
    for key, value in items:
        if str(key) in values:
            raise InputError(name, f'the id "{key}" is repeated')
        try:
            values[str(key)] = None if _is_missing(value) else convert(value)
        except ValueError as error:
            raise InputError(name, f"{key}: {error}") from None
    return KeyedValues(name, values)


def get_converter(kind: Kind, *, is_reference: bool) -> Converter:
    """Return the converter of the predictions or references of `kind`."""
    if kind == "findings":
        return _convert_reference_states if is_reference else _convert_findings
    return _convert_items if kind in ("concepts", "tags") else _convert_text


def convert_report_labels(value: object) -> dict[str, State]:
    """Convert one report's labels, in which a missing value is an observation that it does not mention."""
    labels = _check_mapping(value)
    if unknown := [name for name in labels if name not in OBSERVATIONS]:
        raise ValueError(f'"{unknown[0]}" is none of {", ".join(OBSERVATIONS)}')
    return {name: _convert_state(code) for name, code in labels.items() if not _is_missing(code)}


def check_finding_names(predictions: KeyedValues, references: KeyedValues) -> None:
    """Raise `InputError` for a predicted finding that is neither built in nor a label of `references`."""
    known_names = {*OBSERVATIONS, *OTHER_FINDINGS}.union(*filter(None, references.values.values()))
    for study_id, findings in predictions.values.items():
        if unknown := [name for name in findings or () if name not in known_names]:
            cause = f'"{unknown[0]}" is none of {", ".join(OBSERVATIONS)}, and no label of {references.name}'
            raise InputError(predictions.name, f"{study_id}: {cause}")


def _convert_reference_states(value: object) -> dict[str, State]:
    return {
        name: State.ABSENT if _is_missing(code) else _convert_state(code)
        for name, code in _check_mapping(value).items()
    }


def _convert_findings(value: object) -> dict[str, Finding]:
    return {
        name: _convert_finding(item) for name, item in _check_mapping(value).items() if not _is_missing(item)
    }


def _convert_finding(value: Any) -> Finding:
    if isinstance(value, Finding):
        return value
    if isinstance(value, str):
        return Finding(None, State(value) if value in tuple(State) else _convert_state(value))
    if not 0 <= value <= 1:
        raise ValueError(f"{value} is not a probability from 0 to 1")
    return classify_probability(float(value))


def _convert_state(code: object) -> State:
    if (state := parse_state(str(code))) is None:
        raise ValueError(f'unknown code "{code}"; use 1, 0, -1, present, absent or uncertain')
    return state


def _check_mapping(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError('give a dict by finding, as in {"Edema": 1}')
    return value


def _convert_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"give one text, not a value of type {type(value).__name__}")
    if len(value) > MAX_CELL_LENGTH:
        raise ValueError(f"the text has over {MAX_CELL_LENGTH:,} characters, which is the limit")
    return value.strip()


def _convert_items(value: object) -> tuple[str, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise ValueError(f'give the items as a list, not as "{value}"')
    return tuple(map(str, value))


def _is_missing(value: object) -> bool:
    """Return whether `value` is None, or pandas' value for an empty cell."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))
