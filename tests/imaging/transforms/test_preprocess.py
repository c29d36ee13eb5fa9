"""The preprocessing that training and inference share."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wetread.imaging import RotatedBox
from wetread.imaging.transforms.preprocess import preprocess_image

ROWS, COLUMNS = np.mgrid[:300, :260]
PIXELS = (0.5 + 0.2 * np.sin(ROWS / 17) + 0.2 * np.cos(COLUMNS / 11)).astype(np.float32)


@given(st.lists(st.integers(0, 120), min_size=4, max_size=4), st.sampled_from([0.0, 0.5, 1.0]))
def test_preprocess_image_ignores_uniform_border(widths, gray):
    framed = np.pad(PIXELS, [widths[:2], widths[2:]], constant_values=gray)
    np.testing.assert_array_equal(preprocess_image(framed, 112), preprocess_image(PIXELS, 112))


def test_preprocess_image_ignores_marker_in_border():
    framed = np.pad(PIXELS, 60)
    framed[10:30, 10:25] = 1
    np.testing.assert_array_equal(preprocess_image(framed, 112), preprocess_image(PIXELS, 112))


@given(st.floats(0.05, 1), st.floats(0, 1))
def test_preprocess_image_normalizes_brightness_and_contrast(contrast, brightness):
    adjusted = (PIXELS * contrast + brightness * (1 - contrast)).astype(np.float32)
    assert np.abs(preprocess_image(adjusted, 112).astype(int) - preprocess_image(PIXELS, 112)).max() <= 1


@given(st.integers(1, 40), st.integers(1, 40))
def test_preprocess_image_returns_square_for_any_shape(rows, columns):
    result = preprocess_image(PIXELS[:rows, :columns], 56)
    assert (result.shape, result.dtype) == ((56, 56), np.uint8)


def test_preprocess_image_treats_unrotated_box_as_axis_aligned():
    actual = preprocess_image(PIXELS, 56, RotatedBox(0.5, 0.4, 0.8, 0.6))
    assert np.abs(actual.astype(int) - preprocess_image(PIXELS, 56, (0.1, 0.1, 0.9, 0.7))).max() <= 3


def test_preprocess_image_excludes_outside_area_from_contrast():
    actual = preprocess_image(PIXELS, 56, RotatedBox(0, 0.5, 2, 1))
    assert not actual[:, :28].any()
    assert (actual[:, 28:].min(), actual[:, 28:].max()) == (0, 255)
    assert not preprocess_image(PIXELS, 56, RotatedBox(3, 3, 1, 1, 20)).any()


def test_preprocess_image_antialiases_rotated_box():
    checkerboard = 0.2 * ((ROWS + COLUMNS) % 2 - 0.5).astype(np.float32)
    box = RotatedBox(0.5, 0.5, 0.6, 0.6, 20)
    actual, expected = (preprocess_image(pixels, 28, box) for pixels in (PIXELS + checkerboard, PIXELS))
    assert np.abs(actual.astype(int) - expected).max() <= 1
