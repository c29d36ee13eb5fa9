"""Signing, amending and withdrawing over HTTP."""

import pytest
from support.serving.service import add_drafted_study, create_image, list_study_ids, post_review

from wetread.service.api.schemas import MAX_TEXT_LENGTH

pytestmark = [pytest.mark.slow, pytest.mark.integration]

PNEUMOTHORAX_CODE, EFFUSION_CODE = "36118008", "60046008"


def test_review_keeps_draft_and_rejects_stale_version(client, service):
    add_drafted_study(service.store, create_image())
    draft = client.get("/api/studies/1.2.3").json()
    study = post_review(client, "1.2.3", impression="One.\r\nTwo.\x00\x0b").json()
    assert study["review"]["text"] == {"findings": "Draft.", "impression": "One.\nTwo."}
    assert study["review"]["draft"] == study["report"] == draft["report"]
    assert post_review(client, "1.2.3", version=draft["version"], impression="One.\nTwo.").json() == study
    assert post_review(client, "1.2.3", version=draft["version"], reviewer="Bo").status_code == 409
    amended = post_review(client, "1.2.3", reviewer="Bo", findings="Mine.").json()
    assert amended["review"]["text"] == {"findings": "Mine.", "impression": "One.\nTwo."}
    assert (amended["earlier_reviews"], amended["review"]["is_amendment"]) == ([study["review"]], True)
    assert client.get("/api/studies/1.2.3/fhir").json()["status"] == "amended"


def test_review_codes_only_confirmed_findings(client, service):
    add_drafted_study(service.store, create_image(), **{"Pleural Effusion": 0.9})
    post_review(client, "1.2.3", codes={"Pneumothorax": "present"})
    report = client.get("/api/studies/1.2.3/fhir").text
    assert (PNEUMOTHORAX_CODE in report, EFFUSION_CODE in report) == (True, False)
    post_review(client, "1.2.3")
    assert PNEUMOTHORAX_CODE not in client.get("/api/studies/1.2.3/fhir").text


def test_withdrawal_returns_documents_to_draft(client, service):
    version = post_review(client, add_drafted_study(service.store, create_image())).json()["version"]
    request = {"version": version, "reviewer": "Bo", "reason": "Wrong study."}
    study = client.post("/api/studies/1.2.3/withdrawal", json=request).json()
    assert (study["stage"], study["review"]) == ("drafted", None)
    assert (
        study["earlier_reviews"][0]["withdrawal"].items() >= {"user": "Bo", "reason": "Wrong study."}.items()
    )
    assert client.get("/api/studies/1.2.3/fhir").json()["status"] == "preliminary"


@pytest.mark.parametrize(
    "fields",
    [
        {"reviewer": " "},
        {"reviewer": None},
        {"findings": "", "impression": " "},
        {"findings": "x" * (MAX_TEXT_LENGTH + 1)},
        {"finding": "x"},
        {"codes": {"Flu": "present"}},
        {"codes": {"Edema": "not assessed"}},
        {"codes": {"No Finding": "present", "Edema": "uncertain"}},
        {"codes": {"Lung Opacity": "absent", "Pneumonia": "present"}},
        {"agreement": {"Flu": True}},
    ],
)
def test_review_rejects_invalid_fields(client, service, fields):
    response = post_review(client, add_drafted_study(service.store, create_image()), **fields)
    assert response.status_code == 422 and len(response.json()["detail"]) < 120
    assert list_study_ids(service.store, show="reviewed") == []
