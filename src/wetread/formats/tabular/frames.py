"""Readings as pandas DataFrames."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from wetread.errors import require_extra
from wetread.formats import figures, readings
from wetread.records.base import BaseReading
from wetread.records.chest import Location, Reading
from wetread.records.figures import FigureReading

if TYPE_CHECKING:
    from pandas import DataFrame

ReadingT = TypeVar("ReadingT", bound=BaseReading)


class ReadingStream(Generic[ReadingT]):
    """An iterator over readings that can also collect them as a DataFrame."""

    def __init__(self, stream: Iterator[ReadingT]) -> None:
        self._stream = stream

    def __iter__(self) -> "ReadingStream[ReadingT]":
        return self

    def __next__(self) -> ReadingT:
        return next(self._stream)

    def close(self) -> None:
        """Stop reading, and release the worker threads."""
        if close := getattr(self._stream, "close", None):
            close()

    def to_frame(self) -> "DataFrame":
        """Read the remaining studies, and return `wetread.to_frame` of them."""
        return to_frame(self)


def to_frame(results: Iterable[BaseReading]) -> "DataFrame":
    """Build a table with one row for each reading.

    Args:
        results: Chest readings or figure readings.

    Returns:
        A DataFrame with the columns of `--format csv` that any reading has a value for.

    Raises:
        MissingExtraError: pandas is not installed.
    """
    return _build_frame([_make_row(reading) for reading in results])


def list_finding_rows(reading: BaseReading) -> list[dict[str, Any]]:
    """Return a row for each finding of a chest reading, or for each concept of a figure reading."""
    if isinstance(reading, FigureReading):
        return [
            {"concept": each.cui, "name": each.name, "probability": each.probability}
            for each in reading.concepts
        ]
    assert isinstance(reading, Reading)
    rows = []
    for name, finding in reading.all_findings.items():
        location = finding.location or Location()
        rows.append(
            {"finding": name, "probability": finding.probability, "state": finding.state}
            | {"side": location.side, "zone": location.zone, "size": finding.size}
        )
    return rows


def build_findings_frame(reading: BaseReading) -> "DataFrame":
    """Return `list_finding_rows(reading)` as a DataFrame, indexed by finding or concept."""
    frame = _build_frame(list_finding_rows(reading))
    return frame if frame.empty else frame.set_index(frame.columns[0])


def _make_row(reading: BaseReading) -> dict[str, object]:
    if isinstance(reading, FigureReading):
        return figures.make_row(reading)
    assert isinstance(reading, Reading)
    return readings.make_row(reading, readings.make_other_column_names(reading.other_findings))


def _build_frame(rows: list[dict[str, Any]]) -> "DataFrame":
    with require_extra("A DataFrame", "notebook"):
        from pandas import DataFrame
    # str() turns the members of string enums into plain strings.
    return DataFrame(
        [{key: str(value) if isinstance(value, str) else value for key, value in row.items()} for row in rows]
    )
