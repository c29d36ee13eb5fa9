"""Presentation states, validated by dciodvfy and rendered by DCMTK."""

import numpy as np
import PIL.Image
import pytest
from pydicom import Dataset
from support.documents import (
    EFFUSION_BOX,
    assert_valid_dicom,
    make_confirmed_review,
    make_located_reading,
    make_reading,
    make_source_dataset,
    run_program,
    write_source_file,
)

from wetread.formats.clinical.content import build_content
from wetread.formats.clinical.presentation_state import create_presentation_states

pytestmark = pytest.mark.integration

VOI_TABLE = Dataset()
VOI_TABLE.add_new("LUTDescriptor", "US", [16, 0, 16])
VOI_TABLE.add_new("LUTData", "US", list(range(0, 2**16, 4369)))


def create_states(reading, source, review=None):
    return create_presentation_states(build_content(reading, [source], review), reading, [source])


def test_presentation_state_has_outline_lines_and_labels():
    (state,) = create_states(make_located_reading(), make_source_dataset(Rows=400, Columns=800))
    assert (
        state.ReferencedSeriesSequence[0].ReferencedImageSequence[0].ReferencedSOPInstanceUID == "1.2.3.4.5"
    )
    assert (state.PatientID, state.SeriesDescription[:6]) == ("P123", "URGENT")
    (annotation,) = state.GraphicAnnotationSequence
    outline, heart_line, _ = (
        np.reshape(item.GraphicData, (-1, 2)) for item in annotation.GraphicObjectSequence
    )
    bounds = [*outline.min(axis=0), *outline.max(axis=0)]
    np.testing.assert_allclose(bounds, np.multiply(EFFUSION_BOX, (800, 400, 800, 400)), atol=10)
    assert heart_line.tolist() == [[200, 200], [600, 200]]
    title, effusion_label, ratio_label = (item.UnformattedTextValue for item in annotation.TextObjectSequence)
    assert title.startswith("URGENT")
    assert "effusion" in effusion_label.lower()
    assert ratio_label.startswith("Cardiothoracic ratio 0.62 (AP view")


@pytest.mark.parametrize(
    ("tags", "expected_range"),
    [
        ({"WindowCenter": [8, 100], "WindowWidth": [16, 5]}, (0, 255)),
        ({"WindowCenter": 8, "WindowWidth": 16, "PhotometricInterpretation": "MONOCHROME1"}, (255, 0)),
        ({"WindowCenter": 115, "WindowWidth": 30, "RescaleSlope": 2, "RescaleIntercept": 100}, (0, 255)),
        ({"VOILUTSequence": [VOI_TABLE]}, (0, 255)),
        ({"WindowCenter": 8, "WindowWidth": 0}, (0, 15)),
    ],
    ids=["two windows", "inverted", "rescaled", "lookup table", "invalid window"],
)
def test_presentation_state_is_valid_and_keeps_grayscale(tmp_path, tags, expected_range):
    image_path = write_source_file(tmp_path / "image.dcm", HighBit=7, **tags)
    (state,) = create_states(make_located_reading(image_path), image_path)
    state.save_as(state_path := tmp_path / "state.dcm", enforce_file_format=True)
    assert_valid_dicom(state_path, "GrayscaleSoftcopyPresentationState")
    result = run_program("dcmp2pgm", "dcmtk", "-p", state_path, image_path, tmp_path / "rendered.pgm")
    assert result.returncode == 0, result.stderr
    pixels = np.asarray(PIL.Image.open(tmp_path / "rendered.pgm"))
    assert (int(pixels[0, 0]), int(pixels[-1, -1])) == pytest.approx(expected_range, abs=2)


def test_presentation_state_requires_marks_on_grayscale_draft():
    assert create_states(make_reading("a"), make_source_dataset()) == []
    assert create_states(make_located_reading(), make_source_dataset(), make_confirmed_review()) == []
    assert create_states(make_located_reading(), make_source_dataset(PhotometricInterpretation="RGB")) == []
    assert create_states(make_located_reading(), make_source_dataset(SOPInstanceUID=None)) == []
