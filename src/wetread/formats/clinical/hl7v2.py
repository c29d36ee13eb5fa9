"""A document as an HL7 v2.5.1 ORU^R01 message."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from wetread.formats.clinical import codes
from wetread.formats.clinical.content import DocumentContent, DocumentStatus
from wetread.formats.clinical.source_metadata import Issuer, SourceMetadata
from wetread.formats.clinical.text import sanitize_text
from wetread.observations import NO_FINDING
from wetread.records.chest import Level

_ENCODING_CHARACTERS = "^~\\&"
_ESCAPES = str.maketrans(
    {"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "&": "\\T\\", "\n": " "},
)
_CONTROL_ID_LENGTH = 20
_STUDY_UID_CODE = codes.Code("113014", "DCM", "Study")
# OBR-25 and OBX-11, from HL7 tables 0123 and 0085.
_RESULT_STATUSES = {
    DocumentStatus.DRAFT: "P",
    DocumentStatus.UNREAD: "X",
    DocumentStatus.SIGNED: "F",
    DocumentStatus.AMENDED: "C",
    DocumentStatus.WITHDRAWN: "C",
}
# TQ1-9, from HL7 table 0485.
_PRIORITIES = {
    Level.URGENT: codes.Code("S", "HL70485", "Stat"),
    Level.SOON: codes.Code("A", "HL70485", "ASAP"),
    Level.ROUTINE: codes.Code("R", "HL70485", "Routine"),
}
# OBX-8, from HL7 table 0078: very abnormal, and abnormal.
_ABNORMAL_FLAGS = {Level.URGENT: "AA", Level.SOON: "A"}


class MessageRouting(NamedTuple):
    """The fields MSH-4 to MSH-6."""

    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""


def get_control_id(content: DocumentContent) -> str:
    """Return MSH-10. It is the same for the same document, so a receiver can discard a repeated message."""
    return content.uid[-_CONTROL_ID_LENGTH:]


def create_oru_message(content: DocumentContent, routing: MessageRouting) -> str:
    """Create the message of a document.

    Args:
        content: The document.
        routing: The sending facility and the receiver.

    Returns:
        The segments, each ended by a carriage return. The text must be encoded as UTF-8.
    """
    segments = [_create_header(content, routing), _create_patient(content.sources), _create_request(content)]
    if content.priority:
        segments.append(
            _format_segment("TQ1", {1: "1", 9: _format_code(_PRIORITIES[content.priority.level])})
        )
    for set_id, fields in enumerate(_create_observations(content), 1):
        segments.append(
            _format_segment("OBX", {1: str(set_id), 11: _RESULT_STATUSES[content.status]} | fields)
        )
    if content.ratio_comment:  # The ratio is the last observation, so this note belongs to it.
        segments.append(_format_segment("NTE", {1: "1", 3: _escape(content.ratio_comment)}))
    return "".join(f"{segment}\r" for segment in segments)


def _create_header(content: DocumentContent, routing: MessageRouting) -> str:
    fields = {
        2: _ENCODING_CHARACTERS,
        3: "WETREAD",
        4: _escape(routing.sending_facility),
        5: _escape(routing.receiving_application),
        6: _escape(routing.receiving_facility),
        7: _format_time(datetime.now().astimezone()),
        9: "ORU^R01^ORU_R01",
        10: get_control_id(content),
        11: "P",
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    # MSH-1 is the field separator itself, so the other fields are one position earlier.
    return _format_segment("MSH", {number - 1: value for number, value in fields.items()})


def _create_patient(sources: SourceMetadata) -> str:
    issuer = sources.patient_id_issuer or Issuer()
    authority = _join("&", sources.issuer, issuer.universal_id, issuer.universal_id_type)
    identifier = f"{_escape(sources.patient_id)}^^^{authority}^{_escape(issuer.identifier_type)}"
    names = [_format_name(group) for group in sources.patient_name.split("=") if group.strip("^")]
    fields = {
        1: "1",
        3: identifier.rstrip("^"),
        5: "~".join(names) or "^^^^^^U",  # PID-5 is required, and the name type U means unspecified.
        7: f"{sources.birth_date:%Y%m%d}" if sources.birth_date else "",
        8: sources.sex,
    }
    return _format_segment("PID", fields)


def _create_request(content: DocumentContent) -> str:
    sources = content.sources
    issuer = sources.accession_issuer or Issuer()
    fields = {
        1: "1",
        4: _format_code(codes.REPORT),
        18: _escape(sources.accession),  # Some receivers match on this field, and others on OBR-3.
        22: _format_time(content.time),
        24: "RAD",
        25: _RESULT_STATUSES[content.status],
    }
    if sources.accession:
        fields[3] = _join(
            "^", sources.accession, issuer.namespace, issuer.universal_id, issuer.universal_id_type
        )
    if sources.study_date:
        fields[7] = f"{sources.study_date:%Y%m%d}{sources.study_time[:6]}{sources.timezone_offset}"
    if content.priority:
        fields[27] = f"^^^^^{_PRIORITIES[content.priority.level].value}"  # For receivers that ignore TQ1.
    if content.reviewer:
        fields[32] = f"&{_escape(content.reviewer)}"
    return _format_segment("OBR", fields)


def _create_observations(content: DocumentContent) -> Iterator[dict[int, str]]:
    if content.sources.is_dicom_study:
        yield {2: "ST", 3: _format_code(_STUDY_UID_CODE), 5: content.sources.study_uid}
    if content.priority:
        level = content.priority.level
        value = _format_code(codes.get_priority_code(level))
        yield {2: "CE", 3: _format_code(codes.PRIORITY), 5: value, 8: _ABNORMAL_FLAGS.get(level, "")}
    lines = "\n\n".join(content.paragraphs).split("\n")
    yield {2: "TX", 3: _format_code(codes.REPORT), 5: "~".join(map(_escape, lines))}
    for group_id, (name, finding) in enumerate(content.coded_findings.items(), 1):
        fields = {2: "CE", 4: str(group_id)}  # OBX-4 ties a finding's qualifiers to it.
        flag = "A" if finding.state.positive and name != NO_FINDING else ""
        state = _format_code(codes.STATE_CODES[finding.state])
        yield fields | {3: _format_code(codes.get_finding_code(name)), 5: state, 8: flag}
        for concept, value_code in codes.get_qualifier_codes(finding).items():
            yield fields | {3: _format_code(concept), 5: _format_code(value_code)}
    if content.cardiothoracic_ratio is not None:
        yield {2: "NM", 3: _format_code(codes.CARDIOTHORACIC_RATIO), 5: f"{content.cardiothoracic_ratio:.2f}"}


def _format_segment(name: str, fields: Mapping[int, str]) -> str:
    values = [fields.get(number, "") for number in range(1, max(fields) + 1)]
    return "|".join([name, *values]).rstrip("|")


def _format_name(component_group: str) -> str:
    """HL7 has the suffix before the prefix, and DICOM has it after."""
    family, given, middle, prefix, suffix = [*component_group.split("^"), "", "", "", ""][:5]
    return _join("^", family, given, middle, suffix, prefix)


def _format_code(code: codes.Code) -> str:
    return _join("^", code.value, code.meaning, code.scheme)


def _format_time(time: datetime) -> str:
    return f"{time:%Y%m%d%H%M%S%z}"


def _join(separator: str, *values: str) -> str:
    return separator.join(map(_escape, values)).rstrip(separator)


def _escape(text: str) -> str:
    return sanitize_text(text).translate(_ESCAPES)
