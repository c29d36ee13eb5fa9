"""Delivery by C-STORE and STOW-RS, and the worker's retries."""

import json
import socket
import ssl
from contextlib import ExitStack

import pytest
from pydicom import uid
from support.serving.delivery import STUDY_UID, add_study, sign_study, wait_for_delivery, withdraw_review
from support.serving.dicom_peers import (
    LOOPBACK,
    create_tls_identity,
    find_free_port,
    run_storage_scp,
    send_c_store,
)
from support.serving.result_peers import run_http_receiver
from support.serving.service import wait_until

from wetread.service.delivery import Destination, run_delivery, worker
from wetread.service.dimse import DicomOptions
from wetread.service.dimse.receiver import run_receiver
from wetread.service.storage.study import DeliveryState

pytestmark = pytest.mark.integration

RESULT_CLASSES = (
    uid.ComprehensiveSRStorage,
    uid.SecondaryCaptureImageStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
)


def test_sender_sends_each_draft_and_review_but_no_later_draft(start_delivery, store, caplog):
    with run_storage_scp() as pacs:
        start_delivery("dicom", pacs.address)
        for image_number in (1, 2):
            add_study(store, SOPInstanceUID=f"1.2.3.{image_number}")
            wait_for_delivery(store)
        sign_study(store)
        wait_for_delivery(store)
        add_study(store, SOPInstanceUID="1.2.3.3")
    study = store.get_study(STUDY_UID)
    assert (len(study.readings), study.delivery.state) == (3, "delivered")
    assert [report.VerificationFlag for report in pacs.stored] == ["UNVERIFIED", "UNVERIFIED", "VERIFIED"]
    assert {(report.StudyInstanceUID, report.PatientID) for report in pacs.stored} == {(STUDY_UID, "P1")}
    evidence = [report.CurrentRequestedProcedureEvidenceSequence[0] for report in pacs.stored]
    assert [len(item.ReferencedSeriesSequence[0].ReferencedSOPSequence) for item in evidence] == [1, 2, 2]
    assert caplog.text.count("does not accept Secondary Captures") == 1


def test_returned_results_start_no_loop(start_delivery, store):
    with run_storage_scp(sop_classes=RESULT_CLASSES) as pacs, run_receiver(store, DicomOptions(0)) as port:
        start_delivery("dicom", pacs.address)
        add_study(store)
        wait_for_delivery(store)
        study = store.get_study(STUDY_UID)
        assert [dataset.Modality for dataset in pacs.stored] == ["SR", "OT"]
        assert send_c_store(port, *pacs.stored) == [0, 0]
    assert store.get_study(STUDY_UID) == study
    assert store.count_waiting() == 0


def test_withdrawal_names_signed_sr(start_delivery, store):
    with run_storage_scp() as pacs:
        start_delivery("dicom", pacs.address, rule="signed")
        add_study(store)
        sign_study(store)
        wait_for_delivery(store)
        withdraw_review(store)
        wait_for_delivery(store)
    signed_report, withdrawal = pacs.stored
    assert "WITHDRAWN" in withdrawal.SeriesDescription
    (predecessor,) = withdrawal.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert predecessor.SeriesInstanceUID == signed_report.SeriesInstanceUID
    assert predecessor.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == signed_report.SOPInstanceUID


def test_queue_survives_restart(start_delivery, store):
    port = find_free_port()
    start_delivery("dicom", f"PACS@{LOOPBACK}:{port}")
    add_study(store)
    assert wait_for_delivery(store, "pending").error == "PACS cannot be reached"
    start_delivery("dicom", f"PACS@{LOOPBACK}:{port}")
    with run_storage_scp(port) as pacs:
        assert wait_for_delivery(store).error is None
    assert len(pacs.stored) == 1


def test_retries_send_same_instance(start_delivery, store):
    with run_storage_scp(statuses=[0xA700, None, 0x0110]) as pacs:
        start_delivery("dicom", pacs.address)
        add_study(store)
        assert wait_for_delivery(store).attempts == 4
    assert len({dataset.SOPInstanceUID for dataset in pacs.received}) == 1


@pytest.mark.parametrize("status", [0xB000, 0x0111])
def test_warning_or_duplicate_counts_as_delivered(start_delivery, store, status):
    with run_storage_scp(statuses=[status]) as pacs:
        start_delivery("dicom", pacs.address)
        add_study(store)
        assert wait_for_delivery(store).attempts == 1


@pytest.mark.parametrize(
    ("scp_options", "objects", "expected_error"),
    [
        ({"sop_classes": [uid.CTImageStorage]}, None, "PACS does not accept SRs"),
        ({}, ["sr", "sc"], "PACS does not accept Secondary Captures"),
        ({"callers": ["OTHER"]}, None, "PACS rejected the association: calling ae title not recognised"),
        ({"statuses": [0xA900]}, None, "PACS refused the SR (status 0xA900)"),
    ],
)
def test_refusal_is_visible_and_can_be_retried(
    start_delivery, store, caplog, scp_options, objects, expected_error
):
    with run_storage_scp(**scp_options) as pacs:
        start_delivery("dicom", pacs.address, objects=objects)
        add_study(store)
        assert wait_for_delivery(store, "refused").error == expected_error
        wait_until(lambda: expected_error in caplog.text)
    with run_storage_scp(pacs.port, sop_classes=RESULT_CLASSES):
        store.deliveries.retry(STUDY_UID)
        wait_for_delivery(store)


def test_refused_document_is_retried_later(start_delivery, store, monkeypatch):
    monkeypatch.setitem(worker.BACKOFFS, DeliveryState.REFUSED, worker.Backoff(0.01, 0.01))
    with run_storage_scp(statuses=[0xA900]) as pacs:
        start_delivery("dicom", pacs.address)
        add_study(store)
        assert wait_for_delivery(store).attempts == 2


def test_failing_study_blocks_no_other(start_delivery, store):
    port = find_free_port()
    start_delivery("dicom", f"PACS@{LOOPBACK}:{port}")
    for study_uid in ("1.2.3", "1.2.4", "1.2.5"):
        add_study(store, study_uid)
    add_study(store, "1.2.3", SOPInstanceUID="1.2.3.2", PatientID="P2")
    store.get_study("1.2.4").images[0].path.unlink()
    with run_storage_scp(port) as pacs:
        wait_for_delivery(store, study_uid="1.2.5")
        assert "no document was written" in wait_for_delivery(store, "refused", "1.2.3").error
        wait_until(lambda: "an image is missing" in store.get_study("1.2.4").delivery.error)
    drafts = [report for report in pacs.stored if "WITHDRAWN" not in report.SeriesDescription]
    assert [report.StudyInstanceUID for report in drafts] == ["1.2.5"]


@pytest.mark.parametrize(("timeout", "connection_count"), [(0.3, 2), (3600, 1)])
def test_stalled_node_blocks_neither_retry_nor_shutdown(store, timeout, connection_count):
    with socket.create_server((LOOPBACK, 0)) as listener, ExitStack() as connections:
        listener.settimeout(60)
        options = DicomOptions(0, send_to=f"PACS@{LOOPBACK}:{listener.getsockname()[1]}", idle=timeout)
        with run_delivery(store, [Destination.from_dicom_options(options)]):
            add_study(store)
            for _ in range(connection_count):
                connections.enter_context(listener.accept()[0]).sendall(b"\2\0\0\0\1\0a partial PDU")
    assert store.get_study(STUDY_UID).delivery.state == "pending"


def test_tls_requires_trusted_node(store, tmp_path):
    certificate, key = create_tls_identity(tmp_path, "wetread")
    pacs_certificate, pacs_key = create_tls_identity(tmp_path, "pacs")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(pacs_certificate, pacs_key)
    with run_storage_scp(tls=context) as pacs:

        def create_destination(authority):
            files = {"certificate": certificate, "key": key, "authority": authority}
            return Destination.from_dicom_options(
                DicomOptions(0, send_to=pacs.address, send_tls=True, **files)
            )

        with run_delivery(store, [create_destination(certificate)]):
            add_study(store)
            assert "TLS with it failed" in wait_for_delivery(store, "pending").error
        assert pacs.received == []
        with run_delivery(store, [create_destination(pacs_certificate)]):
            wait_for_delivery(store)


def test_stow_sender_checks_failure_reason(start_delivery, store):
    def make_failure(reason):
        failed_item = {"00081197": {"vr": "US", "Value": [reason]}}
        return 202, json.dumps({"00081198": {"vr": "SQ", "Value": [failed_item]}}).encode()

    with run_http_receiver([make_failure(0xA700), (200, b"<html>Sign in"), make_failure(0xC122)]) as server:
        start_delivery("dicomweb", server.address, objects=["sr"], username="me", password="pw")
        add_study(store)
        entry = wait_for_delivery(store, "refused")
    assert (entry.attempts, entry.error) == (3, "the server refused the SR (status 0xC122)")
    request = server.received[0]
    assert (request.path, request.headers["authorization"]) == ("/base/studies", "Basic bWU6cHc=")
