"""Delivery to a FHIR endpoint, whose requests are checked with the models of fhir.resources."""

import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from support.serving.delivery import add_study, sign_study, wait_for_delivery, withdraw_review
from support.serving.result_peers import run_http_receiver

pytestmark = pytest.mark.integration


def test_fhir_sender_updates_one_resource(start_delivery, store):
    with run_http_receiver([503]) as server:
        start_delivery("fhir", server.address, token="abc", patient_id_system="https://example.org/mrn")
        for change in (
            add_study,
            sign_study,
            lambda store: sign_study(store, impression="No."),
            withdraw_review,
        ):
            change(store)
            wait_for_delivery(store)
    reports = [DiagnosticReport.model_validate_json(request.body) for request in server.received]
    statuses = ["preliminary", "preliminary", "final", "amended", "entered-in-error", "preliminary"]
    assert [report.status for report in reports] == statuses
    assert {report.subject.identifier.system for report in reports} == {"https://example.org/mrn"}
    (resource_id,) = {report.id for report in reports}
    assert {
        (request.method, request.path, request.headers["authorization"]) for request in server.received
    } == {("PUT", f"/base/DiagnosticReport/{resource_id}", "Bearer abc")}
