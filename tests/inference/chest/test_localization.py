import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.synthetic_model import LOCALIZATION, build_map, build_masks, draw_ellipse

from wetread import State
from wetread.imaging import ImageTransform, RotatedBox
from wetread.inference.chest.cardiothoracic import measure_ratio
from wetread.inference.chest.config import GeometrySettings, LocalizationSettings
from wetread.inference.chest.localization import locate_finding, measure_map, project_to_source
from wetread.records import Finding

LUNGS, HEART = build_masks()
IDENTITY = ImageTransform((100, 100))


def locate_map(grid, settings=LOCALIZATION):
    return locate_finding(Finding(0.9, State.PRESENT), measure_map(grid, LUNGS), settings, IDENTITY)


@pytest.mark.parametrize(
    ("cells", "side", "zone", "multiplicity"),
    [
        ([(3, 4)], "right", "upper", "single"),
        ([(8, 12)], "left", "middle", "single"),
        ([(13, 3), (13, 12)], "bilateral", "lower", "multiple"),
        ([(3, 4), (13, 4)], "right", None, "multiple"),
        ([(3, 3), (3, 4), (4, 3), (3, 12)], None, "upper", None),
    ],
)
def test_locate_finding_names_only_confident_qualifiers(cells, side, zone, multiplicity):
    finding = locate_map(build_map(*cells))
    assert (finding.location.side, finding.location.zone, finding.multiplicity) == (side, zone, multiplicity)


def test_locate_finding_gives_box_and_size():
    finding = locate_map(build_map((3, 4)))
    assert finding.location.box == pytest.approx(np.array([4, 3, 5, 4]) / 16, abs=0.04)
    assert finding.size == "small"
    assert locate_map(LUNGS, LocalizationSettings(large_from=0.5)).size == "large"


def test_locate_finding_omits_unvalidated_qualifiers():
    assert locate_map(build_map((3, 4)), LocalizationSettings(box=False)) == Finding(0.9, State.PRESENT)


def test_measure_map_needs_lungs():
    assert measure_map(build_map((3, 4)), np.zeros_like(LUNGS)) is None


@given(st.integers(0, 3), st.booleans(), st.sampled_from([0, 20]), st.integers(3, 12), st.integers(3, 12))
def test_project_to_source_keeps_peak_on_same_anatomy(quarter_turns, is_mirrored, angle, row, column):
    transform = ImageTransform((300, 200)).rotate_quarter_turns(quarter_turns)
    transform = (transform.mirror() if is_mirrored else transform).crop(RotatedBox(0.5, 0.5, 0.6, 0.7, angle))
    heatmap = project_to_source("Edema", "a.png", build_map((row, column)), transform)
    expected = transform.map_points_to_source(np.array([column + 0.5, row + 0.5]) / 16)
    assert heatmap.peak == pytest.approx(expected, abs=0.02)
    assert heatmap.outlines[0].mean(axis=0) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("heart_width", [0.32, 0.4, 0.48])
def test_measure_ratio_divides_widths_and_ignores_specks(heart_width):
    lungs, heart = build_masks(heart_width)
    speck = draw_ellipse(0.02, 0.95, 0.02, 0.02)
    measured = measure_ratio(lungs + speck, heart + speck, GeometrySettings())
    assert measured.ratio == pytest.approx(heart_width / 0.8, abs=0.03)  # a mask cell is 0.02
    assert [x for x, _ in measured.thorax] == pytest.approx([0.1, 0.9], abs=0.01)


def test_measure_ratio_rejects_hidden_border_and_implausible_masks():
    with_effusion, one_lung = LUNGS.copy(), LUNGS.copy()
    with_effusion[34:, 32:] = 0
    one_lung[:, 32:] = 0
    for lungs, heart in ((with_effusion, HEART), (one_lung, HEART), (LUNGS, np.zeros_like(HEART))):
        assert measure_ratio(lungs, heart, GeometrySettings()) is None
