"""Heat maps, outlines and labels drawn on an image."""

from dataclasses import replace

import numpy as np
import pytest
from support.readings import create_heatmap, create_located_reading

from wetread.formats.heatmaps import draw_annotations, format_finding_label, overlay, select_outlined_heatmaps
from wetread.observations import State
from wetread.records import Finding

READING = create_located_reading()
PIXELS = np.full((400, 320), 0.5, np.float32)


def find_drawn_pixels(reading, image_name="a.png", findings=None):
    return (np.asarray(draw_annotations(reading, image_name, PIXELS, findings)) != 128).any(axis=2)


def test_overlay_colors_only_hot_pixels():
    image = np.asarray(overlay(create_heatmap("Edema", 2, 5), PIXELS))
    assert image[125, 220, 0] > image[125, 220, 2]
    assert (image[:20] == 128).all() and (image[240:] == 128).all()


def test_draw_annotations_draws_outlines_and_ratio_lines_at_their_positions():
    is_drawn = find_drawn_pixels(READING)
    assert is_drawn[75, 190:210].any() and is_drawn[75, 230:250].any() and not is_drawn[75, 215:225].any()
    assert is_drawn[225, 70:90].any()
    for row, expected_ends in ((300, (112, 246)), (340, (32, 288))):
        assert np.flatnonzero(is_drawn[row])[[0, -1]] == pytest.approx(expected_ends, abs=1)


def test_draw_annotations_is_limited_to_image_and_findings():
    assert not find_drawn_pixels(READING, "lateral.png").any()
    is_drawn = find_drawn_pixels(READING, findings=["Mass"])
    assert is_drawn[225].any() and not is_drawn[:120].any()


def test_draw_annotations_stacks_overlapping_labels():
    names = ("Pneumothorax", "Fracture", "Cardiomegaly")
    findings = dict.fromkeys(names, Finding(0.9, State.PRESENT))
    row_counts = []
    for count in (1, 3):
        heatmaps = tuple(create_heatmap(name, 5, 4) for name in names[:count])
        reading = replace(READING, findings=findings, heatmaps=heatmaps, ratio_lines=None)
        row_counts.append(find_drawn_pixels(reading)[:245].any(axis=1).sum())
    assert row_counts[1] >= 2.5 * row_counts[0] > 0


@pytest.mark.parametrize(
    ("lesion_state", "lesion_cell", "expected"),
    [
        (State.UNCERTAIN, (4, 2), ["Mass"]),
        (State.UNCERTAIN, (1, 6), ["Lung Lesion", "Mass"]),
        (State.PRESENT, (4, 2), ["Lung Lesion", "Mass"]),
        (State.ABSENT, (1, 6), ["Mass"]),
    ],
)
def test_select_outlined_heatmaps_omits_only_explained_findings(lesion_state, lesion_cell, expected):
    findings = {"Lung Lesion": Finding(0.5, lesion_state), "Mass": Finding(0.3, State.UNCERTAIN)}
    heatmaps = [create_heatmap("Lung Lesion", *lesion_cell), create_heatmap("Mass", 4, 2)]
    assert [heatmap.finding for heatmap in select_outlined_heatmaps(heatmaps, findings)] == expected


def test_format_finding_label_has_hedge_and_qualifiers():
    labels = [
        format_finding_label(name, READING.all_findings[name])
        for name in ("Pneumothorax", "Mass", "Lung Lesion")
    ]
    assert labels == ["Pneumothorax, small left upper zone", "Possible Mass, right", "Possible Lung Lesion"]
