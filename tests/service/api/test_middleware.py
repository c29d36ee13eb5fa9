"""Origin checks, size limits and logging."""

import http.client
import logging
import warnings
from contextlib import closing

import pytest
from support.serving.service import add_drafted_study, create_image

from wetread.service.storage.studies.worklist import Worklist

pytestmark = [pytest.mark.slow, pytest.mark.integration]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_cross_site_request_is_refused(client, service, headers):
    path = f"/api/studies/{add_drafted_study(service.store, create_image())}"
    responses = [
        client.get(f"{path}/images/0", headers=headers),
        client.delete(path, headers=headers),
        client.post("/api/studies", files={"files": create_image("1.9")}, headers=headers),
    ]
    assert [response.status_code for response in responses] == [403] * 3
    assert client.get("/api/studies", headers={"Origin": service.url}).json()["total"] == 1


def test_page_can_be_linked_but_not_framed(client):
    response = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert (response.status_code, response.headers["cache-control"]) == (200, "no-store")
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_large_upload_is_refused_before_body_is_sent(service):
    with closing(http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("POST", "/api/studies", headers={"Content-Length": str(10**12)})
        response = connection.getresponse()
        assert (response.status, response.read()) == (413, b'{"detail":"the request is larger than 2 MiB"}')


def test_large_chunked_upload_is_refused(client):
    request = client.build_request("POST", "/api/studies", files={"files": bytes(3 * 2**20)})
    headers = {"Content-Type": request.headers["content-type"]}
    assert client.post("/api/studies", content=iter([request.read()]), headers=headers).status_code == 413
    assert client.post("/api/label", json={"text": " " * 2**20}).status_code == 413
    assert client.get("/api/studies").json()["total"] == 0


def test_exception_is_logged_without_message(client, monkeypatch, caplog):
    def raise_with_query(_, filters):
        raise ValueError(filters.q)

    monkeypatch.setattr(Worklist, "search_studies", raise_with_query)
    response = client.get("/api/studies?q=Zebulon")
    (message,) = [record.getMessage() for record in caplog.records if record.name.startswith("wetread")]
    assert response.status_code == 500 and "ValueError" in message
    assert (
        "Zebulon" not in message + response.text + client.get("/metrics").text + client.get("/api/audit").text
    )


@pytest.mark.filterwarnings("ignore::UserWarning")  # pytest puts its own filters before the service's
def test_invalid_header_values_do_not_reach_log(client, caplog):
    with warnings.catch_warnings(action="ignore"):
        content = create_image(PatientID="Zebulon" * 20, AccessionNumber="Zebulon" * 20)
    caplog.clear()
    caplog.set_level(logging.DEBUG)
    named_file = ("Zebulon.dcm", content.replace(b"ISO_IR 192", b"Zebulon   "))
    client.post("/api/studies", files={"files": named_file}).raise_for_status()
    for document_format in ("sr", "fhir", "html"):
        client.get(f"/api/studies/1.2.3/{document_format}").raise_for_status()
    assert "zebulon" not in caplog.text.lower()
