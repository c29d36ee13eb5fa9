"""The code tables."""

from pathlib import Path

from pydicom.sr.codedict import codes as standard_codes

from wetread.formats.clinical import codes
from wetread.observations import OBSERVATIONS, OTHER_FINDINGS, State
from wetread.records.chest import Laterality, Multiplicity, Size, Zone

MANUAL_PATH = Path(__file__).parents[3] / "docs" / "reference" / "documents.md"
# The manual gives the sources of these, which DICOM PS3.16 lacks.
NON_DICOM_NAMES = ("Cardiomegaly", "Consolidation", "Pneumonia", "Atelectasis", "Fracture")
ALL_CODES = [
    *codes.OBSERVATION_CODES.values(),
    *codes.OTHER_FINDING_CODES.values(),
    *codes.STATE_CODES.values(),
    *codes.QUALIFIER_CODES,
    *(code for values in codes.QUALIFIER_CODES.values() for code in values.values()),
    *codes.BOX_EDGE_CODES,
    codes.PROBABILITY,
    codes.CARDIOTHORACIC_RATIO,
]


def test_code_tables_are_complete():
    assert (tuple(codes.OBSERVATION_CODES), tuple(codes.OTHER_FINDING_CODES)) == (
        OBSERVATIONS,
        OTHER_FINDINGS,
    )
    assert set(codes.STATE_CODES) == set(State)
    expected_values = [set(qualifier) for qualifier in (Laterality, Zone, Size, Multiplicity)]
    assert [set(values) for values in codes.QUALIFIER_CODES.values()] == expected_values
    assert len({code.value for code in ALL_CODES}) == len(ALL_CODES)
    assert max(len(code.value) for code in ALL_CODES) <= 16


def test_standard_codes_match_dicom():
    non_dicom_codes = {codes.OBSERVATION_CODES[name] for name in NON_DICOM_NAMES}
    for code in set(ALL_CODES) - non_dicom_codes:
        if code.scheme != codes.LOCAL_SCHEME:
            expected = getattr(getattr(standard_codes, code.scheme), code.meaning.title().replace(" ", ""))
            assert (code.value, code.meaning) == (expected.value, expected.meaning)


def test_manual_lists_every_code():
    manual = MANUAL_PATH.read_text(encoding="utf-8")
    for code in ALL_CODES:
        assert (f"`{code.value}`" if code.scheme == codes.LOCAL_SCHEME else code.value) in manual
