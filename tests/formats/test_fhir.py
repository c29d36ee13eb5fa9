"""FHIR resources, validated by the R4B models of fhir.resources."""

import base64
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from hypothesis import given
from hypothesis import strategies as st
from support.documents import (
    DRAFT,
    EDITED_REVIEW,
    EFFUSION_BOX,
    UNEDITED_REVIEW,
    make_confirmed_review,
    make_issuer_tags,
    make_located_reading,
    make_reading,
    make_source_dataset,
    make_unread_reading,
)

from wetread.formats.fhir import diagnostic_report
from wetread.observations import OBSERVATIONS
from wetread.records.base import Status
from wetread.records.chest import NOTICE, Report


def iterate_leaves(value, key=None):
    if isinstance(value, dict | list) and value:
        for child_key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iterate_leaves(child, child_key)
    else:
        yield key, value


def create_valid_report(*arguments):
    """The models check the schema. The other assertions are rules of the specification that they omit."""
    resource = diagnostic_report(*arguments)
    DiagnosticReport.model_validate_json(json.dumps(resource))
    assert [key for key, value in iterate_leaves(resource) if value in (None, "", [], {})] == []
    contained_ids = sorted(f"#{item['id']}" for item in resource.get("contained", ()))
    assert sorted({value for key, value in iterate_leaves(resource) if key == "reference"}) == contained_ids
    assert {element.tag.split("}")[1] for element in parse_narrative(resource).iter()} <= {"div", "p", "br"}
    return resource


def parse_narrative(resource):
    return ElementTree.fromstring(resource["text"]["div"])


def get_plain_text(resource):
    return base64.b64decode(resource["presentedForm"][0]["data"]).decode()


def get_observations(resource):
    return {item["code"]["text"]: item for item in resource.get("contained", ()) if "code" in item}


def get_value(item):
    if "valueQuantity" in item:
        return item["valueQuantity"]["value"]
    return item["valueCodeableConcept"]["coding"][0]["display"]


def get_identifier_systems(**tags):
    resource = create_valid_report(make_reading(), [make_source_dataset(**tags)])
    return [
        reference["identifier"].get("system") for reference in (resource["subject"], *resource["basedOn"])
    ]


def test_fhir_draft_has_observation_for_each_finding():
    resource = create_valid_report(make_reading(), [make_source_dataset()])
    assert (resource["status"], resource["conclusion"]) == ("preliminary", DRAFT.impression)
    assert resource["subject"] == {"identifier": {"value": "P123"}, "display": "Doe, Jane"}
    assert resource["imagingStudy"][0]["identifier"]["value"] == "urn:oid:1.2.3"
    assert resource["effectiveDateTime"] == "2025-03-04"
    assert [concept["coding"][0]["code"] for concept in resource["conclusionCode"]] == ["8186001"]
    observations = get_observations(resource)
    assert tuple(observations) == (*OBSERVATIONS, "priority")
    assert get_value(observations["Cardiomegaly"]["component"][0]) == 0.8123456789
    assert get_value(observations["Pneumothorax"]["component"][0]) == 0
    assert get_value(observations["Pneumothorax"]) == "Absent"
    assert observations["Fracture"]["dataAbsentReason"]["coding"][0]["code"] == "not-performed"
    assert "valueCodeableConcept" not in observations["Fracture"]
    assert all(text in get_plain_text(resource) for text in (DRAFT.findings, NOTICE, "chest 7.1"))


def test_fhir_draft_has_locations_ratio_and_warnings():
    resource = create_valid_report(
        make_located_reading(), [make_source_dataset(TimezoneOffsetFromUTC="-0330")]
    )
    assert resource["effectiveDateTime"] == "2025-03-04T10:11:12-03:30"
    observations = get_observations(resource)
    components = [get_value(component) for component in observations["Pleural Effusion"]["component"]]
    assert components == [0.9, "Left", "Lower zone of lung", "Large", *EFFUSION_BOX]
    values = [get_value(observations[name]) for name in ("Lung Lesion", "Scoliosis", "cardiothoracic ratio")]
    assert values == ["Indeterminate", "Absent", 0.625]
    assert "AP view" in observations["cardiothoracic ratio"]["note"][0]["text"]
    present_names = [concept["text"] for concept in resource["conclusionCode"]]
    assert present_names == ["Cardiomegaly", "Pleural Effusion", "Nodule", "Rib <notch> 肋"]
    assert "Warning: Image 1: the image looks mirrored" in get_plain_text(resource)


def test_fhir_signed_report_has_only_confirmed_findings():
    resource = create_valid_report(make_located_reading(), [make_source_dataset()], make_confirmed_review())
    assert (resource["status"], resource["issued"]) == ("final", "2025-03-04T15:06:07+09:00")
    assert resource["resultsInterpreter"] == [{"display": "Dr Who"}]
    observations = get_observations(resource)
    states = {name: get_value(item) for name, item in observations.items()}
    assert states == {"Pneumothorax": "Present", "Pleural Effusion": "Absent", "Scoliosis": "Present"}
    assert all(item["performer"] == [{"display": "Dr Who"}] for item in resource["contained"])
    unconfirmed = create_valid_report(
        make_reading(), [make_source_dataset()], replace(UNEDITED_REVIEW, findings={})
    )
    assert not {"contained", "result", "conclusionCode"} & unconfirmed.keys()


def test_fhir_amendment_continues_first_report():
    first = create_valid_report(make_reading(), [make_source_dataset()], make_confirmed_review())
    review = make_confirmed_review(predecessor_uids=(first["id"],))
    second = create_valid_report(make_reading(), [make_source_dataset()], review)
    assert (second["status"], second["id"], second["identifier"][1:]) == (
        "amended",
        first["id"],
        first["identifier"],
    )
    assert second["identifier"][0] != first["identifier"][0]
    assert {item["status"] for item in second["contained"]} == {"amended"}


def test_fhir_legacy_review_drops_findings_that_edited_text_does_not_state():
    observations = get_observations(
        create_valid_report(make_reading(), [make_source_dataset()], EDITED_REVIEW)
    )
    assert tuple(observations) == OBSERVATIONS
    assert [name for name, item in observations.items() if "valueCodeableConcept" in item] == ["Cardiomegaly"]


def test_fhir_identifier_system_prefers_header_then_environment(monkeypatch):
    local_systems = [get_identifier_systems(IssuerOfPatientID=issuer)[0] for issuer in ("A", "A", "B")]
    assert local_systems[0].startswith("urn:oid:2.25.")
    assert local_systems[0] == local_systems[1] != local_systems[2]
    monkeypatch.setenv("WETREAD_PATIENT_ID_SYSTEM", "urn:oid:1.5")
    monkeypatch.setenv("WETREAD_ACCESSION_SYSTEM", "urn:oid:1.6")
    assert get_identifier_systems(IssuerOfPatientID="A") == ["urn:oid:1.5", "urn:oid:1.6"]
    assert get_identifier_systems(IssuerOfPatientID="1.2.8")[0] == "urn:oid:1.2.8"
    assert get_identifier_systems(**make_issuer_tags()) == ["urn:oid:1.2.9", "https://example.org/orders"]


@pytest.mark.parametrize("status", [Status.REFUSED, Status.ERROR])
def test_fhir_unread_study_is_never_normal(status):
    reading = make_unread_reading("missing.dcm", status)
    resource = create_valid_report(reading, reading.images)
    assert resource["status"] == "cancelled"
    assert resource["conclusion"].startswith("NOT READ")
    assert "result" not in resource
    assert create_valid_report(reading, reading.images, make_confirmed_review())["status"] == "final"


def test_fhir_image_without_header_has_no_subject():
    resource = create_valid_report(make_reading(id="a.png"), [np.eye(4)])
    assert "subject" not in resource
    assert resource["imagingStudy"] == [{"display": "a.png"}]


def test_fhir_names_file_as_reading_does(tmp_path):
    (path := tmp_path / "0123abcd").write_bytes(b"")
    resource = create_valid_report(make_reading("C:\\scans\\chest.jpg"), [path])
    assert "Source file: chest.jpg (SHA-256 e3b0c442" in get_plain_text(resource)


def test_fhir_narrative_escapes_markup():
    text = "<script>alert(1)</script> & <b>"
    review = make_confirmed_review(reviewer=text, report=Report(text, ""))
    resource = create_valid_report(make_reading(), [make_source_dataset()], review)
    assert "".join(parse_narrative(resource).itertext()).count(text) == 2


@given(reviewer=st.text(), findings=st.text(st.characters()), patient_text=st.text())
def test_fhir_is_valid_for_any_text(reviewer, findings, patient_text):
    review = make_confirmed_review(reviewer=reviewer, report=Report(findings, ""))
    source = make_source_dataset(
        PatientName=patient_text, PatientID=patient_text, IssuerOfPatientID=patient_text
    )
    create_valid_report(make_reading(), [source], review)
