"""Screening a study by its headers."""

import pytest
from pydicom import uid
from support.dicom_factory import create_dicom, create_item, create_non_image, create_pixels

from wetread.errors import InputError
from wetread.imaging import Study
from wetread.imaging.studies.screening import screen_chest_study


def create_image(**tags):
    return create_dicom(create_pixels(shape=(4, 4)), **tags)


def create_raw_image(**tags):
    return create_image(PresentationIntentType="FOR PROCESSING", **tags)


def screen_images(*images):
    screened = screen_chest_study(Study("study", images))
    return list(screened.sources), [refusal.kind for _, refusal in screened.refusals]


def test_screen_chest_study_drops_raw_image_with_processed_version():
    processed = create_image(ViewPosition="PA")
    assert screen_images(create_raw_image(ViewPosition="PA"), processed) == ([processed], [])


@pytest.mark.parametrize(
    "tags",
    [
        {"ViewPosition": "LL"},
        {"IrradiationEventUID": "1.8"},
        {"SourceImageSequence": [create_item(ReferencedSOPInstanceUID="1.9")]},
    ],
)
def test_screen_chest_study_reports_raw_image_of_other_exposure(tags):
    raw, processed = create_raw_image(ViewPosition="PA", IrradiationEventUID="1.7"), create_image(**tags)
    assert screen_images(raw, processed) == ([processed], ["for processing"])


def test_screen_chest_study_pairs_each_processed_image_once():
    processed = create_image()
    assert screen_images(create_raw_image(), create_raw_image(), processed) == (
        [processed],
        ["for processing"],
    )


def test_screen_chest_study_reports_non_image_only_without_images():
    report, image = create_non_image(uid.BasicTextSRStorage), create_image()
    assert screen_images(report, image) == ([image], [])
    assert screen_images(report) == ([], ["not an image"])


def test_screen_chest_study_passes_unreadable_source_to_decoder(tmp_path):
    missing = tmp_path / "missing.dcm"
    assert screen_images(missing, create_image(BodyPartExamined="KNEE")) == ([missing], ["other body part"])


@pytest.mark.parametrize(("study_age", "expected"), [(None, 40), (4, 4), (60, 40)])
def test_screen_chest_study_returns_lowest_age(study_age, expected):
    assert screen_chest_study(Study("study", (create_image(PatientAge="040Y"),), study_age)).age == expected


def test_screen_chest_study_rejects_two_patients():
    with pytest.raises(InputError, match="differ in Patient ID"):
        screen_images(create_image(PatientID="P1"), create_image(PatientID="P2"))
