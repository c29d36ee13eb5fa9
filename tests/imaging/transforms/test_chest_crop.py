"""The template-based chest crop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from wetread.imaging.transforms.preprocess import compute_crop_box, preprocess_image


@pytest.fixture(scope="module")
def pixels(chest_pixels):
    return chest_pixels.astype(np.float32) / 255


def compute_pixel_box(image):
    return np.multiply(compute_crop_box(image, "chest"), image.shape[::-1] * 2)


def test_chest_crop_follows_chest_in_wider_field(pixels):
    wider = np.pad(pixels, [(0, 120), (90, 20)], mode="edge")
    wider += (
        np.random.default_rng(0).normal(0, 0.03, wider.shape).astype(np.float32)
    )  # so that no border is flat
    shifted_box = compute_pixel_box(wider) - (90, 0, 90, 0)
    assert shifted_box.clip(0, pixels.shape[::-1] * 2) == pytest.approx(
        compute_pixel_box(pixels), abs=0.06 * len(pixels)
    )
    assert shifted_box[0] > -45 and shifted_box[3] < len(pixels) + 60


def test_chest_crop_ignores_border_and_tone_curve(pixels):
    assert compute_pixel_box(np.pad(pixels, 70)) - 70 == pytest.approx(compute_pixel_box(pixels), abs=2)
    assert compute_pixel_box(pixels**1.5) == pytest.approx(compute_pixel_box(pixels), abs=0.015 * len(pixels))


@given(
    arrays(np.float32, st.tuples(st.integers(1, 30), st.integers(1, 30)), elements=st.floats(0, 1, width=32))
)
def test_chest_crop_stays_inside_any_image(image):
    left, top, right, bottom = box = compute_crop_box(image, "chest")
    assert 0 <= left < right <= 1 and 0 <= top < bottom <= 1
    assert preprocess_image(image, 28, box).shape == (28, 28)
