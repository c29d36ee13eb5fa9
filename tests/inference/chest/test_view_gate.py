"""The shipped view gate locates a chest whatever surrounds it, and refuses part of one."""

import numpy as np
import PIL.Image
import pytest

from wetread.imaging import load_image
from wetread.inference.chest.view_gate import ViewGate
from wetread.inference.model_directory import VIEW_GATE_DIRECTORY


@pytest.fixture(scope="module")
def check_pixels():
    gate = ViewGate(VIEW_GATE_DIRECTORY)
    return lambda pixels: gate.check(load_image(np.ascontiguousarray(pixels)))


@pytest.fixture(scope="module")
def square_chest(chest_pixels):
    return np.array(PIL.Image.fromarray(chest_pixels).resize((320, 320)))


def test_check_locates_chest_inside_noisy_margin(check_pixels, square_chest):
    canvas = np.random.default_rng(0).normal(128, 6, (560, 640)).astype(np.uint8)
    canvas[40:360, 240:560] = square_chest
    expected, located = check_pixels(square_chest).chest, check_pixels(canvas).chest
    assert 640 * located.center_x - 240 == pytest.approx(320 * expected.center_x, abs=20)
    assert 560 * located.center_y - 40 == pytest.approx(320 * expected.center_y, abs=20)
    assert 640 * located.width == pytest.approx(320 * expected.width, rel=0.15)


@pytest.mark.parametrize("degrees", [-15, 15])
def test_check_measures_tilt(check_pixels, square_chest, degrees):
    tilted = np.array(PIL.Image.fromarray(square_chest).rotate(degrees, expand=True))
    angle = check_pixels(tilted).chest.angle - check_pixels(square_chest).chest.angle
    assert angle == pytest.approx(degrees, abs=6)


@pytest.mark.parametrize(
    "region", [np.s_[:170], np.s_[:, :160], np.s_[:, 160:]], ids=["top", "right", "left"]
)
def test_check_refuses_partial_chest(check_pixels, square_chest, region):
    result = check_pixels(square_chest[region])
    assert result.frontal is None
    assert "frontal chest" in result.reason


def test_check_recognizes_young_children(check_pixels, square_chest, pretraining_data):
    rows = [line.split(",") for line in (pretraining_data / "splits.csv").read_text().splitlines()]
    paths = [path for path, split, _ in rows if path.startswith("children/") and split == "val"]
    results = [check_pixels(load_image(pretraining_data / path).pixels) for path in paths]
    assert np.mean([result.frontal is not None and not result.is_young_child for result in results]) <= 0.1
    assert not check_pixels(square_chest).is_young_child
