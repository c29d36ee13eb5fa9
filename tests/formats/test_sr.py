"""DICOM SR, validated by dciodvfy and read by DCMTK."""

import hashlib
import warnings
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import PIL.Image
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.data import get_charset_files
from support.documents import (
    DRAFT,
    EDITED_REVIEW,
    EFFUSION_BOX,
    UNEDITED_REVIEW,
    assert_valid_sr,
    make_confirmed_review,
    make_issuer_tags,
    make_located_reading,
    make_reading,
    make_source_dataset,
    make_unread_reading,
    write_source_file,
)

from wetread.formats.documents import write_document
from wetread.formats.sr import structured_report
from wetread.observations import OBSERVATIONS
from wetread.records.base import Status
from wetread.records.chest import NOTICE, Measurements, Report

pytestmark = pytest.mark.integration

INVALID_HEADERS = [
    dict.fromkeys(["PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"]),
    dict.fromkeys(["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"]),
    {"StudyInstanceUID": None, "SeriesInstanceUID": ""},
    {"StudyInstanceUID": "1.02.3", "SeriesInstanceUID": "../x", "SOPInstanceUID": "1." + "2" * 70},
    {"StudyInstanceUID": "9.9.9", "SeriesInstanceUID": "0.0.0"},
    {"StudyInstanceUID": "2.999.1", "SeriesInstanceUID": "0.4.0.1", "SOPInstanceUID": "1"},
    {"StudyInstanceUID": "1.2.3\\1.2.4", "SOPClassUID": "1.2.3.99"},
    {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.6", "TimezoneOffsetFromUTC": "+2500"},
    {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.88.33"},
    {"PatientBirthDate": "00000000", "StudyDate": "20251345", "StudyTime": "25:61", "PatientSex": "unknown"},
    {"PatientName": "a^b^c^d^e^f^g=h=i=j", "ReferringPhysicianName": "A\\B", "PatientID": "x" * 70},
    {"PatientName": "N" * 200, "AccessionNumber": "1" * 17, "StudyID": "a\\b", "StudyDescription": "d" * 99},
    {"PatientName": "a\x01\nb", "PatientID": "a\tb", "InstitutionName": "\x1b", "SpecificCharacterSet": "?"},
]


@pytest.fixture
def write_sr(tmp_path):
    """A function that writes and validates an SR, and returns its data set and dsrdump's output."""

    def write(reading, sources, review=None):
        with warnings.catch_warnings(action="error"):  # A warning could contain a patient's name.
            path = write_document(reading, sources, "sr", tmp_path / "output", review)
        return dcmread(path), assert_valid_sr(path)

    return write


def get_children(item):
    return {child.ConceptNameCodeSequence[0].CodeMeaning: child for child in item.get("ContentSequence", ())}


def get_coded_values(parent):
    children = get_children(parent).items()
    return {
        name: item.ConceptCodeSequence[0].CodeMeaning for name, item in children if item.ValueType == "CODE"
    }


def get_states(document):
    sections = get_children(document).values()
    return {name: state for section in sections for name, state in get_coded_values(section).items()}


def get_referenced_uids(document, keyword="CurrentRequestedProcedureEvidenceSequence"):
    series_items = [item for study in document.get(keyword, ()) for item in study.ReferencedSeriesSequence]
    return [item.ReferencedSOPInstanceUID for series in series_items for item in series.ReferencedSOPSequence]


def test_sr_draft_is_preliminary_in_source_study(tmp_path, write_sr):
    paths = [write_source_file(tmp_path / "a"), write_source_file(tmp_path / "b", SOPInstanceUID="1.2.3.4.6")]
    document, dump = write_sr(make_reading(*paths), paths)
    assert (document.PreliminaryFlag, document.VerificationFlag) == ("PRELIMINARY", "UNVERIFIED")
    assert (document.CompletionFlag, document.SeriesDescription) == ("PARTIAL", "wetread: unreviewed draft")
    source = dcmread(paths[0])
    for keyword in ("StudyInstanceUID", "PatientName", "PatientID", "PatientBirthDate", "AccessionNumber"):
        assert document[keyword].value == source[keyword].value
    assert get_referenced_uids(document) == ["1.2.3.4.5", "1.2.3.4.6"]
    for text in (DRAFT.findings, DRAFT.impression, NOTICE, '"chest"', '"7.1"', "0.8123", "1.2.3.4.6"):
        assert text in dump
    assert "does not rule out: Fracture" in dump
    assert get_coded_values(document)["Observer Type"] == "Device"
    states = get_states(document)
    assert len(states) == len(OBSERVATIONS) + 1
    assert (states["Cardiomegaly"], states["Pneumothorax"]) == ("Present", "Absent")
    assert (states["Pleural effusion"], states["Fracture of bone"]) == ("Undetermined", "Not Evaluated")
    assert states["Reading priority"] == "Soon"


def test_sr_draft_has_locations_ratio_and_warnings(write_sr):
    document, dump = write_sr(make_located_reading(), [make_source_dataset(Rows=400, Columns=800)])
    assert document.SeriesDescription.startswith("URGENT")
    assert "Warning: Image 1: the image looks mirrored" in dump
    assert "private" not in dump
    assert "Cardiothoracic ratio 0.62 (AP view" in dump
    states = get_states(document)
    assert [states[name] for name in ("Lung lesion", "Scoliosis", "Rib <notch> 肋")] == [
        "Indeterminate",
        "Absent",
        "Present",
    ]
    results = get_children(get_children(document)["Model results"])
    assert get_coded_values(results["Nodule"]) == {"Multiplicity": "Multiple"}
    assert list(get_coded_values(results["Pleural effusion"]).values()) == [
        "Left",
        "Lower zone of lung",
        "Large",
    ]
    region = get_children(results["Pleural effusion"])["Image Region"]
    assert region.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID == "1.2.3.4.5"
    vertices = np.reshape(region.GraphicData, (-1, 2))
    assert vertices[0].tolist() == vertices[-1].tolist()
    bounds = [*vertices.min(axis=0), *vertices.max(axis=0)]
    np.testing.assert_allclose(bounds, np.multiply(EFFUSION_BOX, (800, 400, 800, 400)), atol=10)
    ratio = results["Cardiothoracic ratio"]
    assert ratio.MeasuredValueSequence[0].NumericValue == 0.625
    assert [line.GraphicData for line in ratio.ContentSequence] == [[200, 200, 600, 200], [80, 240, 720, 240]]


def test_sr_signed_has_person_observer_and_only_confirmed_findings(write_sr):
    document, dump = write_sr(make_located_reading(), [make_source_dataset()], make_confirmed_review())
    assert (document.PreliminaryFlag, document.VerificationFlag) == ("FINAL", "VERIFIED")
    assert get_coded_values(document)["Observer Type"] == "Person"
    assert get_children(document)["Person Observer Name"].PersonName == "Dr Who"
    assert get_states(document) == {
        "Pneumothorax": "Present",
        "Pleural effusion": "Absent",
        "Scoliosis": "Present",
    }
    assert not any(text in dump for text in ("SCOORD", "NUM", "mirrored", "URGENT", "Device"))
    document, _ = write_sr(make_reading(), [make_source_dataset()], replace(UNEDITED_REVIEW, findings={}))
    assert get_states(document) == {}


def test_sr_amendment_references_predecessors(write_sr):
    first, _ = write_sr(make_reading(), [make_source_dataset()], make_confirmed_review())
    review = make_confirmed_review(predecessor_uids=(first.SOPInstanceUID,))
    second, dump = write_sr(make_reading(), [make_source_dataset()], review)
    assert second.SOPInstanceUID != first.SOPInstanceUID
    assert get_referenced_uids(second, "PredecessorDocumentsSequence") == [first.SOPInstanceUID]
    (series,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first.SeriesInstanceUID
    assert "Amended by Dr Who" in dump


def test_sr_legacy_review_keeps_findings_of_unedited_text(write_sr):
    document, _ = write_sr(make_reading(), [make_source_dataset()], UNEDITED_REVIEW)
    (verifier,) = document.VerifyingObserverSequence
    assert (verifier.VerifyingObserverName, verifier.VerificationDateTime) == (
        "Zoë Ångström",
        "20250304150607+0900",
    )
    assert len(get_states(document)) == len(OBSERVATIONS)


def test_sr_legacy_review_drops_findings_that_edited_text_does_not_state(write_sr):
    document, dump = write_sr(make_reading(), [make_source_dataset()], EDITED_REVIEW)
    assert get_states(document) == {"Cardiomegaly": "Present"}
    assert "Large pneumothorax." in dump
    assert "No pneumothorax" not in dump


def test_sr_copies_time_zone_and_issuers(write_sr):
    source = make_source_dataset(TimezoneOffsetFromUTC="-0930", **make_issuer_tags())
    document, _ = write_sr(make_reading(), [source], make_confirmed_review())
    for keyword in (*make_issuer_tags(), "TimezoneOffsetFromUTC", "StudyTime"):
        assert document[keyword] == source[keyword]
    for prefix in ("Series", "Content"):
        text = (
            document[f"{prefix}Date"].value + document[f"{prefix}Time"].value + document.TimezoneOffsetFromUTC
        )
        assert datetime.strptime(text, "%Y%m%d%H%M%S.%f%z") == datetime(2025, 3, 4, 6, 6, 7, tzinfo=UTC)


@pytest.mark.parametrize("status", [Status.REFUSED, Status.ERROR])
def test_sr_unread_study_is_never_normal(tmp_path, write_sr, status):
    path = write_source_file(tmp_path / "a")
    document, dump = write_sr(make_unread_reading(path, status), [path])
    assert "NOT READ" in document.SeriesDescription
    assert "NOT READ: a person must look at this study. Image 1: a knee" in dump
    assert get_states(document) == {}
    assert str(tmp_path) not in dump
    _, dump = write_sr(make_unread_reading(path, status), [path], make_confirmed_review())
    assert "NOT READ" not in dump


def test_sr_uid_depends_on_content_but_not_image_order():
    first, second = make_source_dataset(), make_source_dataset(SOPInstanceUID="1.2.3.4.6")
    located_reading = make_located_reading()
    effusion = located_reading.findings["Pleural Effusion"]
    right_effusion = replace(effusion, location=replace(effusion.location, side="right"))
    cases = [
        (make_reading(), [first, second]),
        (make_reading(), [second, first]),
        (make_reading(), [first]),
        (make_reading(), [first], UNEDITED_REVIEW),
        (make_reading(), [first], replace(UNEDITED_REVIEW, findings=make_reading().findings)),
        (make_reading(), [first], EDITED_REVIEW),
        (make_reading(), [first], make_confirmed_review()),
        (make_reading(), [make_source_dataset(PatientName="Roe^Jane")]),
        (located_reading, [first]),
        (replace(located_reading, warnings=()), [first]),
        (replace(located_reading, other_findings={}), [first]),
        (replace(located_reading, measurements=Measurements(0.5)), [first]),
        (
            replace(
                located_reading, findings=located_reading.findings | {"Pleural Effusion": right_effusion}
            ),
            [first],
        ),
    ]
    uids = [structured_report(*arguments).SOPInstanceUID for arguments in cases]
    assert uids[0] == uids[1]
    assert len(set(uids)) == len(cases) - 1


@pytest.mark.parametrize("name", ["Arab", "Fren", "Greek", "H31", "H32", "Hbrw", "I2", "Russ", "X1", "X2"])
def test_sr_keeps_name_in_any_character_set(write_sr, name):
    (path,) = get_charset_files(f"chr{name}.dcm")
    document, _ = write_sr(make_reading(path), [path])
    assert str(document.PatientName) == str(dcmread(path).PatientName).rstrip("=")


@pytest.mark.parametrize(
    ("character_set", "encoding", "name"),
    [
        ("ISO_IR 144", "iso8859_5", "Константинопольская-Преображенская^Александра^Владимировна"),
        ("ISO_IR 166", "tis_620", "ศรีสวัสดิ์วงศ์ไพศาลกุล^ประเสริฐศักดิ์"),
        ("ISO_IR 203", "iso8859_15", "Šablona^Miloš"),
        (None, "utf-8", "Müller^Jörg"),
        (None, "latin-1", "Müller^Jörg"),
    ],
)
def test_sr_keeps_long_or_unusually_encoded_name(tmp_path, write_sr, character_set, encoding, name):
    path = write_source_file(
        tmp_path / "a", SpecificCharacterSet=character_set, PatientName=name.encode(encoding)
    )
    assert write_sr(make_reading(path), [path])[0].PatientName == name


def test_sr_switches_to_utf8_without_truncating_name(tmp_path):
    name = "Константинопольская-Преображенская^Александра"
    path = write_source_file(tmp_path / "a", SpecificCharacterSet="ISO_IR 144", PatientName=name)
    document = dcmread(write_document(make_reading(path), [path], "sr", tmp_path, UNEDITED_REVIEW))
    assert document.PatientName == name
    assert document.VerifyingObserverSequence[0].VerifyingObserverName == UNEDITED_REVIEW.reviewer


@pytest.mark.parametrize("tags", INVALID_HEADERS, ids="+".join)
def test_sr_is_valid_for_invalid_header(tmp_path, write_sr, tags):
    path = write_source_file(tmp_path / "a", **tags)
    document, dump = write_sr(make_located_reading(path), [path])
    assert DRAFT.findings in dump
    assert document.PatientID in ("", "P123")  # Never a part of an ID.
    assert document.StudyInstanceUID == "1.2.3" or "StudyInstanceUID" in tags


def test_sr_repairs_old_date_and_time_formats(tmp_path, write_sr):
    path = write_source_file(tmp_path / "a", StudyDate="1999.12.31", StudyTime="23:59:01", PatientSex="male")
    document, _ = write_sr(make_reading(path), [path])
    assert (document.StudyDate, document.StudyTime, document.PatientSex) == ("19991231", "235901", "M")


def test_sr_lists_image_of_other_study_as_evidence(write_sr):
    other = make_source_dataset(
        StudyInstanceUID="1.2.9", SeriesInstanceUID="1.2.9.1", SOPInstanceUID="1.2.9.1.1"
    )
    document, _ = write_sr(make_reading(), [make_source_dataset(), other])
    assert get_referenced_uids(document) == ["1.2.3.4.5"]
    assert get_referenced_uids(document, "PertinentOtherEvidenceSequence") == ["1.2.9.1.1"]


def test_sr_of_png_names_file_and_opens_own_study(tmp_path, write_sr):
    study_uids = set()
    for gray_level in (0, 9):
        PIL.Image.new("L", (4, 4), gray_level).save(path := tmp_path / "a.png")
        document, dump = write_sr(replace(make_located_reading(path), id="case 7"), [path])
        assert (document.PatientID, get_referenced_uids(document)) == ("", [])
        assert "Study: case 7" in dump
        assert f"Source file: a.png (SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()})" in dump
        assert str(tmp_path) not in dump
        study_uids.add(document.StudyInstanceUID)
    assert len(study_uids) == 2


@pytest.mark.slow
def test_sr_is_valid_for_real_files(shared_data, write_sr):
    for path in sorted((shared_data / "radiographs").iterdir()):
        document, _ = write_sr(make_reading(path), [path])
        if path.suffix != ".png":
            source = dcmread(path, force=True)
            assert document.StudyInstanceUID == source.StudyInstanceUID
            assert get_referenced_uids(document) == [source.SOPInstanceUID]


@pytest.mark.slow
@settings(max_examples=10, phases=[Phase.generate])
@given(reviewer=st.text(), findings=st.text(st.characters()), impression=st.text())
def test_sr_is_valid_for_any_review(tmp_path_factory, reviewer, findings, impression):
    review = make_confirmed_review(reviewer=reviewer, report=Report(findings, impression))
    output_directory = tmp_path_factory.mktemp("sr")
    assert_valid_sr(write_document(make_reading(), [make_source_dataset()], "sr", output_directory, review))
