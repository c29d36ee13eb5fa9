"""Typed access to a DICOM header."""

from datetime import date

import pytest
from pydicom import config
from support.dicom_factory import create_dicom, create_item, create_pixels, save_dicom

from wetread.imaging.dicom.metadata import DicomMetadata, format_person_name, parse_date
from wetread.imaging.loader import read_metadata


@pytest.mark.parametrize(
    ("tags", "encoding"),
    [({"SpecificCharacterSet": "ISO_IR 203"}, "iso8859_15"), ({}, "utf-8")],
    ids=["latin-9", "undeclared-utf-8"],
)
def test_get_text_decodes_character_set(tmp_path, tags, encoding):
    dataset = create_dicom(create_pixels(), PatientName="Œuvre^Šárka".encode(encoding), **tags)
    assert read_metadata(save_dicom(dataset, tmp_path / "a")).patient.name == "Œuvre^Šárka"


def test_read_metadata_skips_pixel_data(tmp_path):
    metadata = read_metadata(save_dicom(create_dicom(create_pixels()), tmp_path / "a"))
    assert (metadata.has_pixels, "PixelData" in metadata.dataset, metadata.size) == (True, False, (40, 48))


def test_read_metadata_returns_none_for_other_sources(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    assert [read_metadata(source) for source in (create_pixels(), tmp_path / "a.txt", tmp_path / "b")] == [
        None
    ] * 3


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.3, 0.3]}, (0.2, 0.1)),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.3]}, (0.3, 0.3)),
        ({"PixelSpacing": 0.1}, None),
    ],
)
def test_pixel_spacing_is_width_and_height(tags, expected):
    assert DicomMetadata(create_item(**tags)).pixel_spacing == expected


@pytest.mark.parametrize(("text", "expected"), [("10:15:00", "101500"), ("1015", "1015"), ("2500", "")])
def test_get_time_returns_valid_value(text, expected):
    with config.disable_value_validation():
        assert DicomMetadata(create_item(StudyTime=text)).get_time("StudyTime") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20240315", date(2024, 3, 15)),
        ("2024.03.15", date(2024, 3, 15)),
        ("20241315", None),
        ("2024W101", None),
    ],
)
def test_parse_date_accepts_only_calendar_dates(text, expected):
    assert parse_date(text) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Doe^Jane^Q^Dr^Jr", "Doe, Dr Jane Q, Jr"),
        ("Yamada^Tarou=山田^太郎", "Yamada, Tarou / 山田, 太郎"),
        ("^^", ""),
    ],
)
def test_format_person_name_orders_components(name, expected):
    assert format_person_name(name) == expected
