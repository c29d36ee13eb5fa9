"""ORU^R01 messages, validated by hl7apy and read back by python-hl7."""

import hl7
import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from hypothesis import given
from hypothesis import strategies as st
from support.documents import (
    DRAFT,
    make_confirmed_review,
    make_issuer_tags,
    make_located_reading,
    make_reading,
    make_source_dataset,
    make_unread_reading,
)

from wetread.formats.clinical.content import build_content
from wetread.formats.clinical.hl7v2 import MessageRouting, create_oru_message
from wetread.records.chest import Report


def create_message(reading, review=None, **tags):
    content = build_content(reading, [make_source_dataset(**tags)], review)
    return create_oru_message(content, MessageRouting("XRAY", "RIS", "A&E"))


def get_observations(message):
    return [(str(segment[3][0][1]), str(segment[5]), str(segment[8])) for segment in message.segments("OBX")]


@pytest.mark.parametrize(
    ("reading", "review", "expected_status"),
    [
        (make_located_reading(), None, "P"),
        (make_unread_reading("a.dcm"), None, "X"),
        (make_reading(), make_confirmed_review(), "F"),
        (make_reading(), make_confirmed_review(predecessor_uids=("1.2",)), "C"),
    ],
    ids=["draft", "unread", "signed", "amended"],
)
def test_oru_message_is_valid(reading, review, expected_status):
    text = create_message(reading, review, PatientName=None if review else "Doe^Jane", **make_issuer_tags())
    assert parse_message(text, validation_level=VALIDATION_LEVEL.STRICT).validate()
    message = hl7.parse(text)
    assert {message["OBR.F25"], *(str(segment[11]) for segment in message.segments("OBX"))} == {
        expected_status
    }
    assert ("TQ1|" in text) == (expected_status == "P")


def test_oru_message_has_patient_order_priority_and_findings():
    tags = {"PatientName": "Doe^Jane^Q^Dr^Jr", "TimezoneOffsetFromUTC": "+0200", **make_issuer_tags()}
    message = hl7.parse(create_message(make_located_reading(), **tags))
    patient, request = message.segment("PID"), message.segment("OBR")
    assert (message["MSH.F6"], message["TQ1.F9.R1.C1"], message["OBR.F27.R1.C6"]) == ("A&E", "S", "S")
    assert (str(patient[3]), str(patient[5])) == ("P123^^^HOSPITAL&1.2.9&ISO^MR", "Doe^Jane^Q^Jr^Dr")
    assert str(request[3]) == "A77^RIS^https://example.org/orders^URI"
    assert (str(request[7]), str(request[18])) == ("20250304101112+0200", "A77")
    observations = get_observations(message)
    assert observations[:2] == [("Study", "1.2.3", ""), ("Reading priority", "URGENT^Urgent^99WETREAD", "AA")]
    assert f"~FINDINGS: {DRAFT.findings}~" in observations[2][1]
    effusion_index = observations.index(("Pleural effusion", "52101004^Present^SCT", "A"))
    assert observations[effusion_index + 1] == ("Laterality", "7771000^Left^SCT", "")
    assert observations[-1] == ("Cardiothoracic ratio", "0.62", "")
    assert "AP view" in message["NTE.F3"]


@given(st.lists(st.sampled_from([*"|^~\\&x", "\\.br\\", "\rOBX|9|", "\x1c\r", "\x0b"])).map("".join))
def test_oru_message_escapes_any_text(text):
    report = Report(f"<{text}>", "")
    raw_message = create_message(
        make_reading(), make_confirmed_review(reviewer=text, report=report, findings={})
    )
    assert not {"\x0b", "\x1c", "\n"} & set(raw_message)
    message = hl7.parse(raw_message)
    assert [str(segment[0]) for segment in message] == ["MSH", "PID", "OBR", "OBX", "OBX"]
    lines = [message.unescape(str(repetition)) for repetition in message.segments("OBX")[1][5]]
    assert "\n".join(report.findings.splitlines()) in "\n".join(lines)
