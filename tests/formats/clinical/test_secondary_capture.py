"""Secondary Captures, validated by dciodvfy."""

from dataclasses import replace

import numpy as np
import pytest
from support.documents import (
    EFFUSION_BOX,
    assert_valid_dicom,
    make_confirmed_review,
    make_issuer_tags,
    make_located_reading,
    make_reading,
    make_source_dataset,
    make_unread_reading,
)

from wetread.formats.clinical.content import build_content
from wetread.formats.clinical.secondary_capture import create_secondary_captures
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.records.chest import Measurements

pytestmark = pytest.mark.integration


def create_captures(reading, sources, review=None):
    return create_secondary_captures(build_content(reading, sources, review), reading, sources)


def test_secondary_capture_is_valid_and_shows_priority_and_outline(tmp_path):
    source = make_source_dataset(
        PatientName="Müller^Jörg", TimezoneOffsetFromUTC="+0100", **make_issuer_tags()
    )
    reading = replace(make_located_reading(), measurements=Measurements(), ratio_lines=None)
    (capture,) = create_captures(reading, [source])
    capture.save_as(path := tmp_path / "capture.dcm", enforce_file_format=True)
    assert_valid_dicom(path, "SCImage")
    for keyword in ("StudyInstanceUID", "PatientName", "PatientID", "AccessionNumber", *make_issuer_tags()):
        assert capture[keyword].value == source[keyword].value
    assert capture.SeriesDescription.startswith("URGENT")
    assert capture.SOPInstanceUID == create_captures(reading, [source])[0].SOPInstanceUID
    assert DicomMetadata.read(path).non_image_kind == "a result of wetread"

    pixels, width = capture.pixel_array, capture.Columns
    is_colored = np.ptp(pixels, axis=2) > 60
    banner_height = is_colored[:, 0].argmin()
    assert pixels[0, 0].argmax() == 0  # Red.
    rows, columns = np.nonzero(is_colored[banner_height:][:width])
    outline_columns = columns[rows > width * EFFUSION_BOX[1]]  # The label is above the outline.
    bounds = np.divide([outline_columns.min(), outline_columns.max(), rows.max()], width)
    assert bounds == pytest.approx([EFFUSION_BOX[index] for index in (0, 2, 3)], abs=0.03)


def test_secondary_capture_without_marks_shows_readable_frontal_image():
    lateral = make_source_dataset(SOPInstanceUID="1.2.3.4.6", ViewPosition="LL", Rows=8, Columns=2)
    damaged = make_source_dataset(SOPInstanceUID="1.2.3.4.7", ViewPosition="PA", PixelData=b"")
    frontal = make_source_dataset(ViewPosition="PA", Rows=2, Columns=8)
    (capture,) = create_captures(make_reading("a", "b", "c"), [lateral, damaged, frontal])
    assert capture.Rows < capture.Columns
    assert capture.SeriesDescription == "wetread: draft findings"


def test_secondary_capture_is_only_for_drafts():
    assert create_captures(make_located_reading(), [make_source_dataset()], make_confirmed_review()) == []
    assert create_captures(make_unread_reading("a"), [make_source_dataset()]) == []
