"""Delivery of HL7 messages, against hl7apy's MLLP server."""

import pytest
from pydicom import dcmread
from support.documents import make_rejection_note
from support.serving.delivery import STUDY_UID, add_study, sign_study, wait_for_delivery
from support.serving.dicom_peers import LOOPBACK, find_free_port
from support.serving.result_peers import run_mllp_receiver
from support.serving.service import list_study_ids, wait_until

from wetread.service.errors import NotFoundError

pytestmark = pytest.mark.integration


def get_field(message, segment_name, number):
    segment = next(line for line in message.split("\r") if line.startswith(segment_name))
    return segment.split("|")[number]


def test_mllp_sender_sends_draft_review_and_amendment(start_delivery, store):
    with run_mllp_receiver() as receiver:
        start_delivery("hl7", receiver.address, receiving_application="RIS")
        add_study(store, urgent=True, PatientName="Østergård^Åse")
        wait_for_delivery(store)
        for impression in ("Effusion.", "Large effusion."):
            sign_study(store, impression=impression)
            wait_for_delivery(store)
    assert [get_field(message, "OBR", 25) for message in receiver.received] == ["P", "F", "C"]
    assert get_field(receiver.received[0], "PID", 5) == "Østergård^Åse"
    assert get_field(receiver.received[0], "TQ1", 9).startswith("S^")
    assert get_field(receiver.received[0], "MSH", 4) == "RIS"


def test_mllp_sender_withdraws_under_old_patient_after_correction(start_delivery, store):
    with run_mllp_receiver() as receiver:
        start_delivery("hl7", receiver.address)
        add_study(store)
        wait_for_delivery(store)
        sign_study(store)
        wait_for_delivery(store)
        add_study(store, PatientID="P9")
        wait_for_delivery(store)
    summary = [(get_field(message, "PID", 3), get_field(message, "OBR", 25)) for message in receiver.received]
    assert summary == [("P1", "P"), ("P1", "F"), ("P1", "C"), ("P9", "P")]
    assert "WITHDRAWN" in receiver.received[2]
    assert ["Small left pleural" in message for message in receiver.received] == [False, True, False, False]


def test_mllp_sender_withdraws_draft_of_rejected_image(start_delivery, store):
    with run_mllp_receiver(["AA", "AE"]) as receiver:
        start_delivery("hl7", receiver.address)
        add_study(store)
        wait_for_delivery(store)
        store.add_files([("note", make_rejection_note(dcmread(store.get_study(STUDY_UID).images[0].path)))])
        wait_for_delivery(store, "refused")
        assert list_study_ids(store, show="undelivered") == [STUDY_UID]
        store.deliveries.retry(STUDY_UID)
        wait_until(lambda: not list_study_ids(store, show="undelivered"))
    assert [get_field(message, "PID", 3) for message in receiver.received] == ["P1"] * 3
    assert "WITHDRAWN" in receiver.received[2]
    with pytest.raises(NotFoundError):
        store.get_study(STUDY_UID)


def test_mllp_sender_retries_with_same_control_id(start_delivery, store):
    with run_mllp_receiver(["AR", "MSA|AA|another message", "ERR|no MSA", "CA"]) as receiver:
        start_delivery("hl7", receiver.address)
        add_study(store)
        assert wait_for_delivery(store).attempts == 4
    assert len({get_field(message, "MSH", 9) for message in receiver.received}) == 1


@pytest.mark.parametrize(
    ("patient_id", "expected_error"), [("P1", "MSA-1 is AE"), ("", "has no valid patient ID")]
)
def test_mllp_sender_reports_permanent_failure(start_delivery, store, patient_id, expected_error):
    with run_mllp_receiver(["AE"]) as receiver:
        start_delivery("hl7", receiver.address)
        add_study(store, PatientID=patient_id)
        assert expected_error in wait_for_delivery(store, "refused").error


def test_mllp_sender_reports_unreachable_receiver(start_delivery, store):
    start_delivery("hl7", f"{LOOPBACK}:{find_free_port()}")
    add_study(store)
    assert "Connection refused" in wait_for_delivery(store, "pending").error
