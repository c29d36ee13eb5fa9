"""A reading as a FHIR R4B DiagnosticReport that contains an Observation for each finding."""

import base64
import os
import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from wetread.formats.clinical import codes
from wetread.formats.clinical.content import DocumentContent, DocumentStatus, build_content
from wetread.formats.clinical.identifiers import derive_uid
from wetread.formats.clinical.source_metadata import Issuer, SourceMetadata, is_valid_uid
from wetread.imaging import ImageSource
from wetread.imaging.dicom.metadata import format_person_name
from wetread.observations import NO_FINDING, OBSERVATIONS, State
from wetread.records.chest import Finding, Reading, Review

_Json = dict[str, Any]

_STATUSES = {
    DocumentStatus.DRAFT: "preliminary",
    DocumentStatus.UNREAD: "cancelled",
    DocumentStatus.SIGNED: "final",
    DocumentStatus.AMENDED: "amended",
    DocumentStatus.WITHDRAWN: "entered-in-error",
}
_DEVICE_ID = "model"
_URI = re.compile(r"(https?://|urn:)\S+")


def diagnostic_report(
    reading: Reading, sources: Sequence[ImageSource], review: Review | None = None
) -> _Json:
    """Create the DiagnosticReport of a reading.

    Args:
        reading: The model's reading.
        sources: The study's images, in the order of `reading.images`.
        review: The signed report, which replaces the draft.

    Returns:
        The resource, as JSON values.

    Raises:
        InputError: The images belong to different patients.
    """
    return create_diagnostic_report(build_content(reading, sources, review))


def create_diagnostic_report(
    content: DocumentContent, patient_id_system: str | None = None, accession_system: str | None = None
) -> _Json:
    """Create the DiagnosticReport of a document.

    Args:
        content: The document.
        patient_id_system: The system of a patient ID whose header names no issuer by OID or URI. The
            default is the environment variable WETREAD_PATIENT_ID_SYSTEM.
        accession_system: The same for an accession number, by default WETREAD_ACCESSION_SYSTEM.

    Returns:
        The resource, as JSON values.
    """
    sources = content.sources
    patient_system, order_system = _get_identifier_systems(content, patient_id_system, accession_system)
    common_fields: _Json = {
        "status": _STATUSES[content.status],
        "subject": _create_patient_reference(sources, patient_system),
        "effectiveDateTime": _format_study_time(sources),
        "issued": content.time.isoformat(timespec="seconds"),
    }
    if content.has_confirmed_findings:
        author_fields: _Json = {"performer": [{"display": content.reviewer}]}
    else:
        author_fields = {"device": {"reference": f"#{_DEVICE_ID}"}}
    observations: list[_Json] = [
        fields | common_fields | author_fields for fields in _create_observations(content)
    ]
    devices = [_create_device(content)] if observations and "device" in author_fields else []
    narrative = "".join(f"<p>{escape(text)}</p>".replace("\n", "<br/>") for text in content.paragraphs)
    plain_text = "\n\n".join(content.paragraphs)
    resource = {
        "resourceType": "DiagnosticReport",
        "id": [*content.predecessor_uids, content.uid][0],  # An amendment is a version of the first report.
        "text": {
            "status": "generated",
            "div": f'<div xmlns="http://www.w3.org/1999/xhtml">{narrative}</div>',
        },
        "contained": observations + devices,
        "identifier": [_create_uid_identifier(uid) for uid in (content.uid, *content.predecessor_uids)],
        "basedOn": [_create_order_reference(sources, order_system)],
        "category": [_create_hl7_concept("v2-0074", "RAD", "Radiology")],
        "code": _create_concept(codes.REPORT),
        **common_fields,
        "resultsInterpreter": [{"display": content.reviewer}],
        "result": [{"reference": f"#{item['id']}", "display": item["code"]["text"]} for item in observations],
        "imagingStudy": _create_study_references(content),
        "conclusion": content.report.impression or content.report.findings,
        "conclusionCode": [
            _create_concept(codes.get_finding_code(name), name)
            for name, finding in content.coded_findings.items()
            if finding.state is State.PRESENT and name != NO_FINDING
        ],
        "presentedForm": [
            {
                "contentType": "text/plain; charset=utf-8",
                "data": base64.b64encode(plain_text.encode()).decode(),
            }
        ],
    }
    pruned_resource: _Json = _remove_empty_values(resource)
    return pruned_resource


def _create_observations(content: DocumentContent) -> Iterator[_Json]:
    for name, finding in {**content.findings, **content.other_findings}.items():
        code = codes.get_finding_code(name)
        # A user's own label may have characters that an id cannot.
        resource_id = (
            name.lower().replace(" ", "-") if name in OBSERVATIONS else f"other-{code.value.lower()}"
        )
        yield _create_observation(resource_id, code, name) | _create_finding_value(finding)
    if content.cardiothoracic_ratio is not None:
        observation = _create_observation("ctr", codes.CARDIOTHORACIC_RATIO, "cardiothoracic ratio")
        yield observation | {
            "valueQuantity": _create_quantity(content.cardiothoracic_ratio),
            "note": [{"text": content.ratio_comment}],
        }
    if priority := content.priority:
        yield _create_observation("priority", codes.PRIORITY, "priority") | {
            "valueCodeableConcept": _create_concept(codes.get_priority_code(priority.level)),
            "component": [_create_numeric_component(codes.PRIORITY_SCORE, priority.score)],
        }


def _create_observation(resource_id: str, code: codes.Code, name: str) -> _Json:
    return {
        "resourceType": "Observation",
        "id": resource_id,
        "category": [_create_hl7_concept("observation-category", "imaging", "Imaging")],
        "code": _create_concept(code, name),
    }


def _create_finding_value(finding: Finding | None) -> _Json:
    if finding is None:
        reason = _create_hl7_concept("data-absent-reason", "as-text", "As Text")
        return {"dataAbsentReason": reason | {"text": "The reviewer changed the text: see the report."}}
    if finding.state is State.NOT_ASSESSED:
        reason = _create_hl7_concept("data-absent-reason", "not-performed", "Not Performed")
        return {"dataAbsentReason": reason | {"text": finding.state.value}}
    components = []
    if finding.probability is not None:
        components.append(_create_numeric_component(codes.PROBABILITY, finding.probability))
    for concept, value in codes.get_qualifier_codes(finding).items():
        components.append({"code": _create_concept(concept), "valueCodeableConcept": _create_concept(value)})
    if finding.location and finding.location.box:
        components += map(_create_numeric_component, codes.BOX_EDGE_CODES, finding.location.box)
    state = _create_concept(codes.STATE_CODES[finding.state], finding.state.value)
    return {"valueCodeableConcept": state, "component": components}


def _create_device(content: DocumentContent) -> _Json:
    model = content.model
    return {
        "resourceType": "Device",
        "id": _DEVICE_ID,
        "manufacturer": "wetread",
        "deviceName": [{"name": model.name, "type": "model-name"}] if model.name else [],
        "version": [{"value": model.version}],
    }


def _get_identifier_systems(
    content: DocumentContent, patient_id_system: str | None, accession_system: str | None
) -> tuple[str | None, str | None]:
    if content.is_legacy:
        return None, None
    sources = content.sources
    patient_default = patient_id_system or os.environ.get("WETREAD_PATIENT_ID_SYSTEM")
    accession_default = accession_system or os.environ.get("WETREAD_ACCESSION_SYSTEM")
    patient_issuer = (sources.patient_id_issuer or Issuer())._replace(namespace=sources.issuer)
    return (
        _get_identifier_system("patient ID", patient_issuer, patient_default),
        _get_identifier_system("accession number", sources.accession_issuer or Issuer(), accession_default),
    )


def _get_identifier_system(identifier_kind: str, issuer: Issuer, default: str | None) -> str | None:
    """An issuer that has only a local name gets an OID derived from that name, unless there is a default."""
    if issuer.universal_id_type == "UUID" and re.fullmatch(r"[0-9a-fA-F-]{36}", issuer.universal_id):
        return f"urn:uuid:{issuer.universal_id.lower()}"
    for name in (issuer.universal_id, issuer.namespace):
        if is_valid_uid(name):
            return f"urn:oid:{name}"
        if _URI.fullmatch(name):
            return name
    local_name = issuer.universal_id or issuer.namespace
    if default or not local_name:
        return default
    return f"urn:oid:{derive_uid('issuer', identifier_kind, local_name)}"


def _create_patient_reference(sources: SourceMetadata, system: str | None) -> _Json:
    """The reference is by identifier, since only the receiving server knows its Patient's URL."""
    identifier = {"system": system, "value": sources.patient_id, "assigner": {"display": sources.issuer}}
    return {
        "identifier": identifier if sources.patient_id else None,
        "display": format_person_name(sources.patient_name),
    }


def _create_order_reference(sources: SourceMetadata, system: str | None) -> _Json | None:
    if not sources.accession:
        return None
    identifier = {
        "type": _create_hl7_concept("v2-0203", "ACSN", "Accession ID"),
        "system": system,
        "value": sources.accession,
        "assigner": {"display": sources.accession_issuer.namespace} if sources.accession_issuer else None,
    }
    return {"type": "ServiceRequest", "identifier": identifier}


def _create_study_references(content: DocumentContent) -> list[_Json]:
    if content.sources.is_dicom_study:
        return [{"identifier": _create_uid_identifier(content.sources.study_uid)}]
    return [{"display": content.study}]


def _format_study_time(sources: SourceMetadata) -> str | None:
    """FHIR allows a time only with its zone."""
    if sources.study_date is None:
        return None
    if not (sources.study_time and sources.timezone_offset):
        return sources.study_date.isoformat()
    time, offset = sources.study_time[:6].ljust(6, "0"), sources.timezone_offset
    return f"{sources.study_date.isoformat()}T{time[:2]}:{time[2:4]}:{time[4:]}{offset[:3]}:{offset[3:]}"


def _create_uid_identifier(uid: str) -> _Json:
    return {"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"}


def _create_quantity(value: float) -> _Json:
    return {"value": float(value), "system": "http://unitsofmeasure.org", "code": "1"}


def _create_numeric_component(code: codes.Code, value: float) -> _Json:
    return {"code": _create_concept(code), "valueQuantity": _create_quantity(value)}


def _create_concept(code: codes.Code, text: str = "") -> _Json:
    coding = {"system": codes.FHIR_SYSTEMS[code.scheme], "code": code.value, "display": code.meaning}
    return {"coding": [coding], "text": text}


def _create_hl7_concept(system_name: str, code: str, display: str) -> _Json:
    system = f"http://terminology.hl7.org/CodeSystem/{system_name}"
    return {"coding": [{"system": system, "code": code, "display": display}]}


def _remove_empty_values(value: Any) -> Any:
    """FHIR forbids null, and empty strings, arrays and objects."""
    empty_values: tuple[object, ...] = (None, "", [], {})
    if isinstance(value, dict):
        items = {key: _remove_empty_values(item) for key, item in value.items()}
        return {key: item for key, item in items.items() if item not in empty_values}
    if isinstance(value, list):
        return [item for item in map(_remove_empty_values, value) if item not in empty_values]
    return value
