"""Deterministic UIDs.

A PACS files a document with a new UID as a second report, so these values are stored data. Every hash input
is spelled out here. Its labels, such as `Sources` and `issuer`, are part of the format and name no class.
"""

import hashlib
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import TYPE_CHECKING

from wetread.records.base import ModelIdentity
from wetread.records.chest import Finding, Location, Priority

if TYPE_CHECKING:
    from wetread.formats.clinical.content import DocumentContent
    from wetread.formats.clinical.source_metadata import SourceMetadata

_LATIN9_CHARACTER_SETS = ("ISO_IR 203", "ISO 2022 IR 203")


@dataclass(frozen=True)
class _Record:
    """A labeled group of values in a hash input."""

    label: str
    fields: Mapping[str, object]


@dataclass(frozen=True)
class _Member:
    """An enumeration value in a hash input."""

    label: str
    value: str


def derive_uid(*parts: object) -> str:
    """Return the UID that is determined by `parts`.

    Args:
        *parts: Strings, numbers, dates, None, and tuples or dicts of these.

    Returns:
        A UUID-derived UID under the root 2.25.

    Raises:
        TypeError: A part has a type with no fixed serialization.
    """
    digest = hashlib.sha256(_serialize(parts).encode()).digest()
    return f"2.25.{uuid.UUID(bytes=digest[:16], version=5).int}"


def derive_series_uid(document_uid: str) -> str:
    """Return the UID of the series whose only instance is `document_uid`."""
    return derive_uid("series", document_uid)


def derive_model_uid(model: ModelIdentity) -> str:
    """Return the Device Observer UID of `model`."""
    return derive_uid("model", _describe_model(model))


def derive_document_uid(content: "DocumentContent") -> str:
    """Return the UID of the document with `content`. The time of writing an unsigned one does not count."""
    report = content.report
    findings = {**content.findings, **content.other_findings}
    # A document that has none of these has the hash input of release 0.2.0.
    extensions = {
        "cardiothoracic_ratio": content.cardiothoracic_ratio and (content.cardiothoracic_ratio, content.view),
        "warnings": content.warnings,
        "predecessors": content.predecessor_uids,
        "confirmed": content.has_confirmed_findings,
    }
    return derive_uid(
        content.study,
        _describe_sources(content.sources, content.is_legacy),
        _describe_model(content.model),
        _Record("Report", {"findings": report.findings, "impression": report.impression}),
        {name: _describe_finding(finding) for name, finding in findings.items()},
        _describe_priority(content.priority),
        content.reviewer,
        content.time.timestamp() if content.reviewer else None,
        *((name, value) for name, value in extensions.items() if value),
    )


def _describe_model(model: ModelIdentity) -> _Record:
    return _Record("ModelIdentity", {"name": model.name, "version": model.version})


def _describe_finding(finding: Finding | None) -> _Record | None:
    if finding is None:
        return None
    fields = {"probability": finding.probability, "state": _Member("State", finding.state)}
    location = finding.location or Location()
    extensions = {
        "side": location.side,
        "zone": location.zone,
        "box": tuple(map(float, location.box or ())),
        "size": finding.size,
        "multiplicity": finding.multiplicity,
    }
    return _Record("Finding", fields | {name: value for name, value in extensions.items() if value})


def _describe_priority(priority: Priority | None) -> _Record | None:
    if priority is None:
        return None
    return _Record("Priority", {"level": _Member("Level", priority.level), "score": priority.score})


def _describe_sources(sources: "SourceMetadata", is_legacy: bool) -> _Record:
    def describe_text(text: str) -> str:
        if is_legacy and sources.character_set in _LATIN9_CHARACTER_SETS:  # Release 0.2.0 read it as Latin-1.
            return text.encode("iso8859_15", "replace").decode("latin-1")
        return text

    instances = tuple(
        _Record(
            "Instance",
            {
                "study_uid": instance.study_uid,
                "series_uid": instance.series_uid,
                "class_uid": instance.class_uid,
                "uid": instance.uid,
            },
        )
        for instance in sources.instances
    )
    fields = {
        "study_uid": sources.study_uid,
        "is_dicom_study": sources.is_dicom_study,
        "fingerprint": sources.fingerprint,
        "instances": instances,
        "patient_name": describe_text(sources.patient_name),
        "patient_id": describe_text(sources.patient_id),
        "issuer": describe_text(sources.issuer),
        "birth_date": sources.birth_date,
        "sex": sources.sex,
        "study_date": sources.study_date,
        "study_time": sources.study_time,
        "study_id": describe_text(sources.study_id),
        "description": describe_text(sources.description),
        "accession": describe_text(sources.accession),
        "referrer": describe_text(sources.referrer),
        "institution": describe_text(sources.institution),
        "character_set": sources.character_set,
    }
    return _Record("Sources", fields)


def _serialize(value: object) -> str:
    match value:
        case None | bool() | int():
            return str(value)
        case Real():
            return repr(float(value))
        case str():
            return ascii(str(value))
        case date():
            return f"datetime.date({value.year}, {value.month}, {value.day})"
        case tuple() if len(value) == 1:
            return f"({_serialize(value[0])},)"
        case tuple():
            return f"({_join(map(_serialize, value))})"
        case dict():
            return f"{{{_join(f'{_serialize(key)}: {_serialize(item)}' for key, item in value.items())}}}"
        case _Record(label, fields):
            return f"{label}({_join(f'{name}={_serialize(item)}' for name, item in fields.items())})"
        case _Member(label, text):
            return f"<{label}.{text.upper().replace(' ', '_')}: {_serialize(text)}>"
    raise TypeError(f"a hash input cannot contain a value of type {type(value).__name__}")


def _join(items: Iterable[str]) -> str:
    return ", ".join(items)
