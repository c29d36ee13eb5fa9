"""Detecting a file's type."""

import pytest
from support.dicom_factory import create_dicom_bytes, create_pixels, encode_png

from wetread.imaging.file_type import is_non_image_file


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("README", "Données\r\n".encode(), True),
        ("letter.pdf", b"%PDF-1.7\n\0\1", True),
        ("error-page.dcm", b"<html>", False),
        ("IM1", create_dicom_bytes(), False),
        ("IM2", encode_png(create_pixels()), False),
        ("IM3", bytes(200), False),
        ("IM4", b"", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_is_non_image_file_excludes_possible_images(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert is_non_image_file(str(tmp_path / name)) is expected
