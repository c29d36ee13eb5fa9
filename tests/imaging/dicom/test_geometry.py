"""Patient Orientation and display shutters."""

import numpy as np
import pytest
from support.dicom_factory import create_dicom, create_pixels
from support.image_assertions import assert_loads_as

from wetread.imaging import load_image

PIXELS = create_pixels()  # in the standard orientation, L\\F
ROW, COLUMN = np.indices(PIXELS.shape) + 1
RECTANGLE = {
    "ShutterLeftVerticalEdge": 5,
    "ShutterRightVerticalEdge": 32,
    "ShutterUpperHorizontalEdge": 9,
    "ShutterLowerHorizontalEdge": 40,
}
IN_RECTANGLE = (COLUMN >= 5) & (COLUMN <= 32) & (ROW >= 9) & (ROW <= 40)
CIRCLE = {"CenterOfCircularShutter": [30, 20], "RadiusOfCircularShutter": 15}
IN_CIRCLE = (ROW - 30) ** 2 + (COLUMN - 20) ** 2 <= 15**2


@pytest.mark.parametrize(
    ("directions", "stored"),
    [
        ("L F", PIXELS),
        ("RA FP", PIXELS[:, ::-1]),
        ("L H", PIXELS[::-1]),
        ("R H", PIXELS[::-1, ::-1]),
        ("F L", PIXELS.T),
        ("H L", PIXELS.T[:, ::-1]),
        ("F R", PIXELS.T[::-1]),
        ("H R", PIXELS.T[::-1, ::-1]),
    ],
)
def test_apply_orientation_restores_standard_orientation_invertibly(directions, stored):
    loaded = load_image(create_dicom(stored, PatientOrientation=directions.split()))
    oriented = loaded.apply_orientation()
    np.testing.assert_allclose(loaded.pixels, stored / 255, atol=1e-6)
    np.testing.assert_allclose(oriented.pixels, PIXELS / 255, atol=1e-6)
    restored = oriented.transform.map_grid_to_source(oriented.pixels, stored.shape)
    np.testing.assert_allclose(restored, loaded.pixels, atol=1e-5)
    assert oriented.apply_orientation() is oriented


@pytest.mark.parametrize("directions", [None, "L", ["A", "F"], ["L", "R"]])
def test_apply_orientation_ignores_lateral_and_invalid_tag(directions):
    image = load_image(create_dicom(PIXELS, PatientOrientation=directions))
    assert image.orientation is None
    assert image.apply_orientation() is image


@pytest.mark.parametrize(
    ("tags", "is_visible"),
    [
        ({"ShutterShape": "RECTANGULAR", **RECTANGLE}, IN_RECTANGLE),
        ({"ShutterShape": "CIRCULAR", **CIRCLE}, IN_CIRCLE),
        ({"ShutterShape": ["RECTANGULAR", "CIRCULAR"], **RECTANGLE, **CIRCLE}, IN_RECTANGLE & IN_CIRCLE),
        (
            {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [9, 5, 9, 32, 40, 32, 40, 5]},
            IN_RECTANGLE,
        ),
        ({"ShutterShape": "RECTANGULAR", **dict.fromkeys(RECTANGLE, 0)}, True),
        ({"ShutterShape": "CIRCULAR", **RECTANGLE}, True),
    ],
    ids=["rectangle", "circle", "intersection", "polygon", "placeholder", "incomplete"],
)
def test_apply_shutters_blackens_hidden_area(tags, is_visible):
    assert_loads_as(create_dicom(PIXELS, **tags), np.where(is_visible, PIXELS / 255, 0))


def test_apply_shutters_scales_to_reduced_image():
    pixels = load_image(create_dicom(PIXELS, ShutterShape="RECTANGULAR", **RECTANGLE), side=10).pixels
    np.testing.assert_array_equal(pixels > 0, IN_RECTANGLE[::4, ::4])
