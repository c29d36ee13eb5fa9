"""Format figure readings as text, JSON Lines or CSV."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wetread.formats.tabular.rows import format_csv_lines, format_header, format_json_lines
from wetread.records.figures import NOTICE, FigureReading
from wetread.utils.progress import escape_control_characters

_LINE_WIDTH = 88
_INDENT = " " * len("Concepts: ")
_COLUMNS = (
    *("id", "images", "status", "reason", "caption", "concepts", "concept names", "concept probabilities"),
    *("model", "model version", "notice", "attributes", "attribute probabilities"),
)


def as_jsonl(readings: Iterable[FigureReading]) -> Iterator[str]:
    """Return one line per reading, with its `to_dict()` as JSON."""
    return format_json_lines(reading.to_dict() for reading in readings)


def from_record(record: Mapping[str, Any]) -> FigureReading:
    """Return the reading whose `to_dict()` is `record`, without its attention weights.

    Raises:
        ValueError: A value in `record` does not have its field's type.
    """
    return FigureReading.from_dict(record)


def as_csv(readings: Iterable[FigureReading]) -> Iterator[str]:
    """Return a CSV header and one line per reading. Lists are joined with semicolons."""
    return format_csv_lines(_COLUMNS, map(make_row, readings))


def as_text(readings: Iterable[FigureReading]) -> Iterator[str]:
    """Yield the notice and the model's name, then one block of text per reading."""
    for index, reading in enumerate(readings):
        if index == 0:
            yield format_header(NOTICE, reading.model)
        yield "\n".join(["", *map(escape_control_characters, _format_lines(reading)), ""])


def _format_lines(reading: FigureReading) -> Iterator[str]:
    yield f"Figure:   {reading.id}"
    if reading.images and reading.images != (reading.id,):
        suffix = f", of {len(reading.images)} in the study" if len(reading.images) > 1 else ""
        yield f"Image:    {reading.images[0]}{suffix}"
    if reading.reason:
        yield f"Status:   {reading.status.upper()}: {reading.reason}"
    elif not (reading.caption or reading.concepts):
        yield "Concepts: none"
    yield from textwrap.wrap(
        reading.caption or "", _LINE_WIDTH, initial_indent="Caption:  ", subsequent_indent=_INDENT
    )
    for index, concept in enumerate(reading.concepts):
        prefix = "Concepts: " if index == 0 else _INDENT
        yield f"{prefix}{concept.probability:.2f}  {concept.cui}  {concept.name or ''}".rstrip()


def make_row(reading: FigureReading) -> dict[str, object]:
    """Return the cells of a reading, by CSV column."""
    stated = {name: attribute for name, attribute in reading.attributes.items() if attribute.stated}
    return reading.to_dict() | {
        "images": ";".join(reading.images),
        "concepts": ";".join(reading.cuis),
        "concept names": ";".join((concept.name or "").replace(";", ",") for concept in reading.concepts),
        "concept probabilities": ";".join(str(concept.probability) for concept in reading.concepts),
        "attributes": ";".join(f"{name}={attribute.value}" for name, attribute in stated.items()),
        "attribute probabilities": ";".join(str(attribute.probability) for attribute in stated.values()),
        "model": reading.model.name,
        "model version": reading.model.version,
    }
