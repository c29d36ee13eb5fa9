"""The STOW-RS route, against dicomweb-client."""

import io

import pytest
import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, dcmread
from support.dicom_factory import create_dicom_bytes

from wetread.service.remote.multipart import encode_multipart

pytestmark = pytest.mark.integration


def make_file(study_uid):
    return create_dicom_bytes(StudyInstanceUID=study_uid, SOPInstanceUID=f"{study_uid}.1")


def test_stow_stores_instances_from_dicomweb_client(service):
    datasets = [dcmread(io.BytesIO(make_file(study_uid))) for study_uid in ("1.7.1", "1.7.2")]
    with requests.Session() as session:
        session.trust_env = False
        response = DICOMwebClient(f"{service.url}/dicomweb", session).store_instances(datasets)
    assert [item.ReferencedSOPInstanceUID for item in response.ReferencedSOPSequence] == [
        "1.7.1.1",
        "1.7.2.1",
    ]
    assert dcmread(service.store.get_study("1.7.2").images[0].path) == datasets[1]


@pytest.mark.parametrize(("valid_count", "expected_status"), [(1, 202), (0, 409)])
def test_stow_reports_failed_parts(service, client, valid_count, expected_status):
    content_type, body = encode_multipart([make_file("1.8.1")] * valid_count + [make_file("1.8.2"), b"text"])
    response = client.post("/dicomweb/studies/1.8.1", content=body, headers={"Content-Type": content_type})
    assert (response.status_code, response.headers["Content-Type"]) == (
        expected_status,
        "application/dicom+json",
    )
    assert [item.FailureReason for item in Dataset.from_json(response.json()).FailedSOPSequence] == [
        0xA900,
        0xC000,
    ]
    assert client.get("/api/studies/1.8.2").status_code == 404
    assert client.get("/api/studies/1.8.1").is_success == bool(valid_count)


def test_stow_rejects_invalid_body(client):
    content_type, body = encode_multipart([make_file("1.9.1"), make_file("1.9.2")])
    requests_by_status = [
        (415, "application/dicom", body),
        (400, content_type, body[:-100]),
        (400, *encode_multipart([])),
        (413, *encode_multipart([bytes(3 * 2**20)])),
    ]
    for expected_status, request_type, request_body in requests_by_status:
        response = client.post(
            "/dicomweb/studies", content=request_body, headers={"Content-Type": request_type}
        )
        assert response.status_code == expected_status
    assert client.get("/api/studies/1.9.1").status_code == 404
