"""The invertible image transform."""

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.imaging import ImageTransform, RotatedBox

SHAPE = (60, 90)
IDENTITY = ImageTransform.from_shape(SHAPE)
FRACTIONS = st.floats(0.2, 0.8)
ROTATED_BOXES = st.builds(RotatedBox, FRACTIONS, FRACTIONS, FRACTIONS, FRACTIONS, st.floats(-180, 180))


def find_centroid(values):
    rows, columns = np.indices(values.shape) + 0.5
    return np.average(columns, weights=values) / values.shape[1], np.average(rows, weights=values) / len(
        values
    )


def create_spot():
    values = np.zeros(SHAPE, np.float32)
    values[20:24, 50:54] = 1
    return values


@given(st.integers(-4, 4), ROTATED_BOXES, FRACTIONS, FRACTIONS)
def test_map_points_round_trips(quarter_turns, box, x, y):
    transform = IDENTITY.rotate_quarter_turns(quarter_turns).mirror().crop(box)
    assert transform.map_points_from_source(transform.map_points_to_source((x, y))) == pytest.approx((x, y))
    assert transform.is_mirrored


@pytest.mark.parametrize("quarter_turns", range(4))
def test_transform_follows_numpy_operations(quarter_turns):
    derived = np.fliplr(np.rot90(create_spot(), quarter_turns))
    height, width = derived.shape
    derived = derived[6:, :-6]
    transform = IDENTITY.rotate_quarter_turns(quarter_turns).mirror().crop((0, 6 / height, 1 - 6 / width, 1))
    assert transform.map_points_to_source(find_centroid(derived)) == pytest.approx(
        find_centroid(create_spot())
    )
    assert transform.size == pytest.approx(derived.shape[::-1])
    np.testing.assert_allclose(transform.map_grid_to_source(derived, SHAPE), create_spot(), atol=1e-4)


@pytest.mark.parametrize("angle", [-40, 15, 90])
def test_crop_undoes_pillow_rotation(angle):
    rotated = np.asarray(PIL.Image.fromarray(create_spot()).rotate(angle, PIL.Image.Resampling.BILINEAR))
    restored = IDENTITY.crop(RotatedBox(0.5, 0.5, 1, 1, angle)).map_grid_from_source(rotated, (30, 30))
    assert find_centroid(restored) == pytest.approx(find_centroid(create_spot()), abs=0.003)


def test_map_box_mirrors_and_clips():
    transform = IDENTITY.mirror().crop((0, 0.5, 0.5, 1))
    assert transform.map_box_to_source((0, 0, 0.5, 1)) == pytest.approx((0.75, 0.5, 1, 1))
    assert transform.map_box_from_source((0, 0, 0.75, 0.75)) == pytest.approx((0.5, 0, 1, 0.5))


@given(ROTATED_BOXES)
def test_measure_millimeters_is_independent_of_crop(box):
    transform = ImageTransform((90, 60), (0.2, 0.1)).crop(box)
    start, end = transform.map_points_from_source([(0, 0), (15 / 90, 40 / 60)])
    assert transform.measure_millimeters(start, end) == pytest.approx(5)
    assert IDENTITY.measure_millimeters(start, end) is None
