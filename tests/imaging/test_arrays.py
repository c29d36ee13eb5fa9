"""Arrays of any type, range and layout."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dicom_factory import create_dicom, create_pixels
from support.image_assertions import assert_loads_as, get_load_error

from wetread.imaging import load_image

GRAY = create_pixels()


@given(st.floats(1e-6, 1e30), st.floats(-1e6, 1e6))
def test_convert_array_normalizes_any_float_range(scale, offset):
    assert_loads_as((GRAY + np.float64(offset)) * scale, GRAY / 255)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i4", "u8", "f2", "f4"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_convert_array_accepts_dtypes_and_layouts(dtype, channels):
    first = np.stack([GRAY] * channels).astype(dtype)
    for array in (first[0], first, first[None], first.transpose(1, 2, 0)):
        image = load_image(array)
        assert (image.name, image.pixels.dtype, image.colourfulness) == ("<array>", np.float32, 0)
        assert_loads_as(array, GRAY / 255)


@pytest.mark.parametrize(
    ("shape", "factor"), [((1023, 1100), 1), ((1024, 1031), 2), ((1700, 1540), 3), ((9, 3000), 1)]
)
def test_convert_array_averages_large_image_in_blocks(shape, factor):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    rows, columns = shape[0] // factor, shape[1] // factor
    blocks = values[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor)
    assert_loads_as(values, blocks.mean(axis=(1, 3)) / 255)


@pytest.mark.parametrize("fill", [0, 65535])
@pytest.mark.parametrize("rows", [1, 20])
def test_convert_array_ignores_outliers_in_value_range(fill, rows):
    pixels_12_bit = create_pixels(12) + np.uint16(30_000)
    marked = np.pad(pixels_12_bit, ((0, rows), (0, 0)), constant_values=fill)
    expected = np.pad(create_pixels(12) / 4095, ((0, rows), (0, 0)), constant_values=fill > 0)
    for source in (marked, marked.astype("f4") / 7, create_dicom(marked)):
        assert_loads_as(source, expected, 1e-4)


def test_convert_array_colourfulness_ignores_tint():
    tinted = np.stack([GRAY * 0.9, GRAY * 0.95, GRAY], axis=-1).astype(np.uint8)
    assert load_image(tinted).colourfulness == 0
    tinted[:12] = (200, 60, 60)
    assert load_image(tinted).colourfulness == 0.25


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "?"])
def test_convert_array_keeps_blank_image_constant(dtype):
    assert np.ptp(load_image(np.full((8, 8), 7).astype(dtype)).pixels) == 0


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (np.zeros(5), "shape (5,)"),
        (np.zeros((7, 20, 20)), "shape (7, 20, 20)"),
        (np.zeros((0, 20)), "no pixels"),
        (np.array([[1, np.nan]]), "NaN"),
        (np.array([["a"]]), "not real numbers"),
        (np.broadcast_to(np.uint8(0), (10_000, 10_000)), "too large"),
        (b"bytes", "not a path"),
    ],
)
def test_convert_array_rejects_invalid_values(source, expected_message):
    assert expected_message in get_load_error(source)
