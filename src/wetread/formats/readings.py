"""Format chest readings as text, JSON Lines or CSV."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from wetread.errors import WetreadError
from wetread.formats.tabular.rows import format_csv_lines, format_header, format_json_lines
from wetread.observations import FINDINGS, OBSERVATIONS, State
from wetread.records.base import Status
from wetread.records.chest import NOTICE, Finding, Location, Reading
from wetread.utils.progress import escape_control_characters

_LINE_WIDTH = 88
_NAME_WIDTH = 28
_LOCATION_FIELDS = ("side", "zone", "box")
_FIXED_COLUMNS = (
    *("id", "images", "status", "reason", "priority", "priority score", "findings", "impression"),
    *(column for name in OBSERVATIONS for column in (name, f"{name} probability")),
    *("tags", "neighbours", "model", "model version", "notice"),
    *("warnings", "view", "cardiothoracic ratio", "urgent findings", "qualifiers"),
    *(f"{name} {field}" for name in FINDINGS for field in _LOCATION_FIELDS),
)


def as_jsonl(readings: Iterable[Reading]) -> Iterator[str]:
    """Return one line per reading, with its `to_dict()` as JSON."""
    return format_json_lines(reading.to_dict() for reading in readings)


def from_record(record: Mapping[str, Any]) -> Reading:
    """Return the reading whose `to_dict()` is `record`, without its heat maps.

    Raises:
        ValueError: A value in `record` does not have its field's type.
    """
    return Reading.from_dict(record)


def as_csv(readings: Iterable[Reading]) -> Iterator[str]:
    """Format readings as CSV.

    Args:
        readings: The readings. The first with status ok determines the columns for `other_findings`.

    Yields:
        The header, then one line per reading.

    Raises:
        WetreadError: A reading has other findings that the first lacks, because it is from another model.
    """
    remaining = iter(readings)
    leading: list[Reading] = []
    for reading in remaining:
        leading.append(reading)
        if reading.status is Status.OK:
            break
    other_names = leading[-1].other_findings if leading else ()
    other_columns = make_other_column_names(other_names)
    suffixes = ("", " probability", *(f" {field}" for field in _LOCATION_FIELDS))
    columns = (
        *_FIXED_COLUMNS,
        *(column + suffix for column in other_columns.values() for suffix in suffixes),
    )
    rows = (make_row(reading, other_columns) for reading in chain(leading, remaining))
    yield from format_csv_lines(columns, rows)


def as_text(readings: Iterable[Reading]) -> Iterator[str]:
    """Yield the notice and the model's name, then one block of text per reading."""
    for index, reading in enumerate(readings):
        if index == 0:
            yield format_header(NOTICE, reading.model)
        yield "\n".join(["", "=" * _LINE_WIDTH, *map(escape_control_characters, _format_lines(reading)), ""])


def format_qualifiers(finding: Finding) -> str:
    """Return a finding's multiplicity, size, side and zone, such as "small left upper zone", or ""."""
    location = finding.location or Location()
    zone = f"{location.zone} zone" if location.zone else None
    return " ".join(filter(None, (finding.multiplicity, finding.size, location.side, zone)))


def format_ratio(ratio: float, view: str | None) -> str:
    """Return a cardiothoracic ratio with two decimals, qualified if `view` is AP."""
    return f"{ratio:.2f} (AP view, which magnifies the heart)" if view == "AP" else f"{ratio:.2f}"


def format_caveat(findings: Mapping[str, Finding | None]) -> str:
    """Return a sentence that names the observations that were not assessed, or "" if there are none."""
    names = [name for name in FINDINGS if (found := findings.get(name)) and found.state is State.NOT_ASSESSED]
    return f"Not assessed, so the draft does not rule out: {', '.join(names)}." if names else ""


def _format_lines(reading: Reading) -> Iterator[str]:
    yield f"Study:    {reading.id}"
    if reading.images != (reading.id,):
        yield f"Images:   {', '.join(reading.images)}"
    for warning in reading.warnings:
        yield f"WARNING:  {warning}"
    if reading.report is None or reading.priority is None:
        yield f"Status:   {reading.status.upper()}: not read, so a person must look at this study"
        yield f"Reason:   {reading.reason or ''}"
        return
    priority = reading.priority
    cause = f": {', '.join(priority.urgent_findings)}" if priority.urgent_findings else ""
    yield f"Priority: {priority.level.upper()} (score {priority.score:.2f}){cause}"
    yield from ("", "FINDINGS", *_wrap_text(reading.report.findings))
    if reading.report.impression:
        yield from ("", "IMPRESSION", *_wrap_text(reading.report.impression))
    if reading.tags is not None:
        yield from ("", "TAGS", *_wrap_text("; ".join(reading.tags)), "", "NEIGHBOURS")
        for neighbor in reading.neighbours or ():
            yield from _wrap_text(f"{neighbor.similarity:.3f} {neighbor.id}: {'; '.join(neighbor.tags)}")
    yield from _format_table("OBSERVATION", reading.findings)
    if reading.other_findings:
        yield from _format_table("OTHER FINDING", reading.other_findings)
    if (ratio := reading.measurements.cardiothoracic_ratio) is not None:
        yield from ("", f"Cardiothoracic ratio: {format_ratio(ratio, reading.view)}")
    if caveat := format_caveat(reading.findings):
        yield from ("", *_wrap_text(caveat))


def _format_table(title: str, findings: Mapping[str, Finding]) -> Iterator[str]:
    rows = [
        (title, "PROBABILITY", "STATE", "DETAIL" if any(map(format_qualifiers, findings.values())) else "")
    ]
    for name, finding in findings.items():
        probability = "-" if finding.probability is None else f"{finding.probability:.2f}"
        rows.append((name, probability, finding.state, format_qualifiers(finding)))
    yield ""
    for name, probability, state, qualifiers in rows:
        yield f"{name:<{_NAME_WIDTH}}{probability:>11}  {state:<15}{qualifiers}".rstrip()


def _wrap_text(text: str) -> Iterator[str]:
    """Wrap each line of `text` separately, so that a draft keeps its sections."""
    for line in text.split("\n"):
        yield from textwrap.wrap(" ".join(line.split()), _LINE_WIDTH) or [""]


def make_other_column_names(names: Iterable[str]) -> dict[str, str]:
    """Return each other finding's column. A user's label may clash with a fixed one, such as "view"."""
    return {name: f"{name} finding" if name in _FIXED_COLUMNS else name for name in names}


def make_row(reading: Reading, other_columns: Mapping[str, str]) -> dict[str, object]:
    """Return the cells of a reading, by CSV column."""
    if unknown := reading.other_findings.keys() - other_columns.keys():
        raise WetreadError(
            f"{reading.id}: the CSV header has no column for {', '.join(sorted(unknown))}; "
            "write the readings of each model to a separate file"
        )
    qualifiers = {name: format_qualifiers(finding) for name, finding in reading.all_findings.items()}
    row: dict[str, object] = {
        "id": reading.id,
        "images": ";".join(reading.images),
        "status": reading.status,
        "reason": reading.reason,
        "tags": ";".join(reading.tags or ()),
        "neighbours": ";".join(neighbor.id for neighbor in reading.neighbours or ()),
        "model": reading.model.name,
        "model version": reading.model.version,
        "notice": NOTICE,
        "warnings": "; ".join(reading.warnings),
        "view": reading.view,
        "cardiothoracic ratio": reading.measurements.cardiothoracic_ratio,
        "qualifiers": "; ".join(f"{name}: {text}" for name, text in qualifiers.items() if text),
    }
    if reading.report and reading.priority:
        row["findings"] = reading.report.findings
        row["impression"] = reading.report.impression
        row["priority"] = reading.priority.level
        row["priority score"] = reading.priority.score
        row["urgent findings"] = ";".join(reading.priority.urgent_findings)
    for name, finding in reading.all_findings.items():
        column = other_columns.get(name, name)
        row[column] = finding.state
        row[f"{column} probability"] = finding.probability
        if location := finding.location:
            row[f"{column} side"] = location.side
            row[f"{column} zone"] = location.zone
            row[f"{column} box"] = ";".join(map(str, location.box or ()))
    return row
