"""Refusing an object by its header."""

import pytest
from pydicom import config, uid
from support.dicom_factory import create_dicom, create_item, create_pixels

from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.dicom.scope import RefusalKind, check_chest_header

OTHER_BODY_PARTS = ("LEG", "ABDOMENPELVIS", "LSPINE", "left_hip", "Schädel", "SHOULDER")
CHEST_BODY_PARTS = ("", "CHEST", "CHESTABDOMEN", "Tórax", "PORT CHEST", "THORAX ABD", "RIB", "KLATKA")


def check_tags(**tags):
    with config.disable_value_validation():
        return check_chest_header(DicomMetadata(create_dicom(create_pixels(shape=(4, 4)), **tags)))


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        *(({"BodyPartExamined": name}, RefusalKind.OTHER_BODY_PART) for name in OTHER_BODY_PARTS),
        ({"AnatomicRegionSequence": [create_item(CodeMeaning="Knee")]}, RefusalKind.OTHER_BODY_PART),
        ({"BodyPartExamined": "HEAD", "Modality": "CT"}, RefusalKind.OTHER_BODY_PART),
        *(({"Modality": name}, RefusalKind.OTHER_MODALITY) for name in ("CT", "MR", "XA", "RTIMAGE", "MG")),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "OT"}, RefusalKind.OTHER_MODALITY),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "Modality": "DX"}, RefusalKind.LOCALIZER),
        ({"SeriesDescription": "Topogram 0.6", "Modality": "OT"}, RefusalKind.LOCALIZER),
        ({"QualityControlImage": "YES"}, RefusalKind.QUALITY_CONTROL),
        ({"QualityControlSubject": "YES"}, RefusalKind.QUALITY_CONTROL),
        ({"PresentationIntentType": "FOR PROCESSING"}, RefusalKind.FOR_PROCESSING),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, RefusalKind.FOR_PROCESSING),
        ({"SOPClassUID": uid.SegmentationStorage}, RefusalKind.NOT_AN_IMAGE),
    ],
)
def test_check_chest_header_refuses(tags, kind):
    assert check_tags(**tags).kind is kind


@pytest.mark.parametrize(
    "tags",
    [
        *({"BodyPartExamined": name} for name in CHEST_BODY_PARTS),
        *({"Modality": name} for name in ("", "CR", "DX", "DR", "OT")),
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ViewPosition": "LL"},
        {"Modality": "DX", "SeriesDescription": "Trauma survey", "StudyDescription": "Hip fracture"},
        {"QualityControlImage": "NO", "PresentationIntentType": "FOR PRESENTATION"},
    ],
)
def test_check_chest_header_allows(tags):
    assert check_tags(**tags) is None
