"""Uploading, reading and downloading studies over HTTP."""

import errno
import io
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pydicom
import pytest
from support.dicom_factory import encode_png
from support.serving.service import add_drafted_study, create_image, list_study_ids, post_review, upload_files

from wetread.service.api.routes import inference
from wetread.service.storage import files
from wetread.service.storage.study import StudyKind

pytestmark = [pytest.mark.slow, pytest.mark.integration]


def test_upload_gives_same_reading_as_python(client, service, model, example_path):
    expected = json.loads(json.dumps(model.read(example_path).to_dict())) | {"images": ["chest.dcm"]}
    named_file = ("chest.dcm", example_path.read_bytes())
    assert upload_files(client, named_file, path="/api/read").json() == expected
    assert (list_study_ids(service.store), service.store.files.list_incoming_files()) == ([], [])
    response = upload_files(client, named_file)
    (study,) = response.json()["studies"]
    assert response.status_code == 201
    assert {name: study[name] for name in expected} == expected
    assert client.get(f"/api/studies/{expected['id']}").json() == study
    assert client.get("/api/worklist/next").json()["study"] == study
    assert upload_files(client, named_file).json()["duplicates"] == 1
    drawings = client.get(f"/api/studies/{study['id']}/drawings").json()
    assert study["heatmaps"] and {outline["finding"] for outline in drawings["outlines"]} == set(
        study["heatmaps"]
    )
    heatmap = client.get(f"/api/studies/{study['id']}/heatmaps/{next(iter(study['heatmaps']))}")
    assert PIL.Image.open(io.BytesIO(heatmap.content)).mode == "RGBA"


def test_read_gives_concurrent_requests_their_own_reading(client, model, chest_pixels):
    images = [np.ascontiguousarray(chest_pixels[top:]) for top in range(3)]
    with ThreadPoolExecutor(3) as pool:
        responses = pool.map(
            lambda image: upload_files(client, ("a.png", encode_png(image)), path="/api/read"), images
        )
    expected_scores = [model.read(image).priority.score for image in images]
    assert [response.json()["priority"]["score"] for response in responses] == expected_scores


def test_read_does_not_join_two_patients(client, chest_pixels):
    named_files = [
        (f"{number}.dcm", create_image(number=number, pixels=chest_pixels, PatientID=f"P{number}"))
        for number in (1, 2)
    ]
    record = upload_files(client, *named_files, path="/api/read").json()
    assert (record["status"] != "ok", record["report"]) == (True, None)


def test_figure_is_captioned_and_reviewed(client, service_models, chest_pixels):
    expected = service_models[StudyKind.FIGURE].read(chest_pixels)
    named_file = ("figure.png", encode_png(chest_pixels))
    assert upload_files(client, named_file, path="/api/caption").json()["caption"] == expected.caption
    (study,) = upload_files(client, named_file, kind="figure").json()["studies"]
    assert (study["caption"], study["flags"]) == (expected.caption, [])
    assert post_review(client, study["id"], findings="A chest study's field.").status_code == 422
    assert post_review(client, study["id"], caption="Stripes.", concepts=["C1"]).json()["stage"] == "reviewed"
    assert ",Stripes.,C1,Ada," in client.get("/api/export.csv?kind=figure").text


def test_label_returns_evidence_spans(client):
    labels = client.post("/api/label", json={"text": "No pneumothorax."}).json()["labels"]
    assert labels["Pneumothorax"].items() >= {"state": "absent", "evidence": [[3, 15]]}.items()


def test_upload_flags_bad_images_by_sender_name(client, service):
    bad_files = [("a/damaged.png", b"words"), ("empty", b""), ("tiny.dcm", create_image())]
    response = upload_files(client, *bad_files, ("a/.DS_Store", b"metadata"), ("a/README", b"words"))
    studies = response.json()["studies"]
    assert [study["status"] for study in studies] == ["error", "error", "refused"]
    assert [line.partition(":")[0] for line in response.json()["skipped"]] == ["a/README"]
    assert studies[0]["flags"][0].startswith("Not read: a/damaged.png: ")
    assert set(list_study_ids(service.store, show="flagged")) == {study["id"] for study in studies}
    image_response = client.get(f"/api/studies/{studies[0]['id']}/images/0")
    assert image_response.status_code == 422
    read_response = upload_files(client, bad_files[0], path="/api/read")
    assert read_response.json()["reason"] == studies[0]["reason"]
    assert str(service.store.directory) not in response.text + image_response.text + read_response.text


def test_study_has_reading_room_fields(client, service):
    tags = {
        "PatientID": "P1",
        "PatientName": "Doe^Jane",
        "PatientAge": "045Y",
        "ImagerPixelSpacing": [0.1, 0.2],
    }
    add_drafted_study(service.store, create_image("1.1", **tags))
    tags |= {"ReasonForTheRequestedProcedure": "Cough", "CurrentPatientLocation": "Ward 4"}
    add_drafted_study(service.store, create_image("1.2", **tags))
    study = client.get("/api/studies/1.2").json()
    assert (study["indication"], study["location"]) == ("Cough", "Ward 4")
    assert (study["pixel_spacing"], study["image_sizes"]) == ([[0.1, 0.2]], [[32, 32]])
    assert (study["patient"]["display_name"], study["patient"]["display_age"]) == ("Doe, Jane", "45 y")
    assert [prior["id"] for prior in client.get("/api/studies/1.2/priors").json()["studies"]] == ["1.1"]
    assert 'wetread_studies{state="open"} 2.0' in client.get("/metrics").text
    assert client.get("/api/quality").json()["weeks"][-1]["volume"] >= 2


def test_invalid_requests_get_one_line_errors(client, service):
    path = f"/api/studies/{add_drafted_study(service.store, create_image())}"
    json_header = {"content-type": "application/json"}
    cases = [
        (404, client.get("/api/studies/..%2F..%2Fwetread.sqlite")),
        (404, client.delete("/api/studies/9.9")),
        (404, client.get(f"{path}/images/-1")),
        (404, client.get(f"{path}/heatmaps/Edema")),
        (404, client.get("/api/oidc/login")),
        (409, client.post(f"{path}/delivery")),
        (409, client.delete(f"{path}/images/0?version=-1")),
        (422, client.get("/api/studies?finding=Flu")),
        (422, client.post("/api/studies")),
        (422, client.post("/api/label", content=b'{"text": "\\ud800"}', headers=json_header)),
        (422, client.post("/api/label", content=b"{", headers=json_header)),
        (422, upload_files(client, ("a", create_image("1.1")), ("b", create_image("1.2")), path="/api/read")),
    ]
    actual = [(response.status_code, type(response.json()["detail"])) for _, response in cases]
    assert actual == [(status_code, str) for status_code, _ in cases]


def test_documents_are_preliminary_until_signed_and_not_stored_again(client, service):
    path = f"/api/studies/{add_drafted_study(service.store, create_image())}"

    def get_document_states():
        sr = pydicom.dcmread(io.BytesIO(client.get(f"{path}/sr").content))
        return sr.StudyInstanceUID, sr.VerificationFlag, client.get(f"{path}/fhir").json()["status"]

    assert get_document_states() == ("1.2.3", "UNVERIFIED", "preliminary")
    post_review(client, "1.2.3", impression="<b>Masses</b>")
    assert get_document_states() == ("1.2.3", "VERIFIED", "final")
    assert "&lt;b&gt;Masses" in client.get(f"{path}/html").text
    sr_file = ("sr.dcm", client.get(f"{path}/sr").content)
    assert upload_files(client, sr_file).status_code == 422
    assert client.get(path).json()["stage"] == "reviewed"
    assert upload_files(client, sr_file, ("a.dcm", create_image()), path="/api/read").json()["images"] == [
        "a.dcm"
    ]
    assert upload_files(client, sr_file, path="/api/read").json()["status"] == "refused"
    assert max(PIL.Image.open(io.BytesIO(client.get(f"{path}/images/0?side=16").content)).size) == 16
    assert (client.delete(path).status_code, client.get(path).status_code) == (204, 404)


def test_upload_reports_spooling_failure_as_full_disk(client, monkeypatch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", raise_no_space)
    assert upload_files(client, ("a", create_image())).status_code == 507


def test_upload_reports_full_queue_and_full_disk(client, service, monkeypatch):
    monkeypatch.setattr(service.store, "max_queue", 1)
    monkeypatch.setattr(inference, "MAX_WAITING_REQUESTS", 0)
    assert upload_files(client, ("a", create_image("1.1")), wait=False, settle=600).status_code == 202
    for path in ("/api/studies", "/api/read"):
        response = upload_files(client, ("b", create_image("1.2")), path=path)
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")
    assert client.get("/health").json() == {"status": "ok"}
    monkeypatch.setattr(files, "RESERVED_DISK_BYTES", 2**62)
    assert upload_files(client, ("b", create_image("1.2"))).status_code == 507
    assert client.get("/health").status_code == 507
    assert [study["id"] for study in client.get("/api/studies").json()["studies"]] == ["1.1"]
    assert client.delete("/api/studies/1.1").status_code == 204
