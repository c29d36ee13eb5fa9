"""Comparing patient identities."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.imaging.dicom.patient import PatientIdentity

PATIENT = PatientIdentity("P1", "SITE-A", "Müller^Alma", "19610412", "F")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"id": "P2"}, ("Patient ID",)),
        ({"issuer": "SITE-B"}, ("Issuer of Patient ID",)),
        ({"name": "Fictive^Boris", "sex": "M"}, ("Patient's Name", "Patient's Sex")),
        ({"id": "", "name": "Müller^Berta"}, ("Patient's Name",)),
        ({"id": "UNKNOWN", "birth_date": "19611204"}, ("Patient's Birth Date",)),
        ({"id": "000000", "sex": "M"}, ("Patient's Sex",)),
    ],
)
def test_find_conflicts_names_differing_tags(changes, expected):
    assert PATIENT.find_conflicts(replace(PATIENT, **changes)) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"id": "p1 ", "issuer": ""},
        {"name": "Example^Alma"},
        {"birth_date": "19611204"},
        {"id": "", "name": "MULLER^ALMA^MARIA^^", "birth_date": "1961.04.12", "sex": "O"},
        {"id": "n/a", "name": "Alma Müller"},
        {"id": "Anonymous", "name": "UNKNOWN^UNKNOWN", "birth_date": "19000101", "sex": ""},
    ],
)
def test_is_different_patient_allows_corrections_and_placeholders(changes):
    assert not PATIENT.is_different_patient(replace(PATIENT, **changes))


IDENTITIES = st.builds(PatientIdentity, *[st.text("AFM1^= ", max_size=3)] * 5)


@given(IDENTITIES, IDENTITIES)
def test_find_conflicts_is_symmetric_and_irreflexive(first, second):
    assert first.find_conflicts(second) == second.find_conflicts(first)
    assert first.find_conflicts(first) == ()
