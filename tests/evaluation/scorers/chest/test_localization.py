"""Scores of sides, zones, heat maps, masks and the cardiothoracic ratio, through `evaluate`."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.scoring import evaluate_pairs, make_example, make_reading, make_refusal

from wetread import State
from wetread.datasets import Marked
from wetread.datasets.example import ManualCode
from wetread.datasets.masks import HEART, LUNGS
from wetread.records.chest import Finding, Location, Measurements
from wetread.records.heatmaps import HeatMap

RIGHT_UPPER, LEFT_LOWER = (0.1, 0.1, 0.3, 0.3), (0.7, 0.7, 0.9, 0.9)
OPACITY = "Lung Opacity"


def make_mask(label, rows, columns):
    pixels = np.zeros((100, 100), bool)
    pixels[slice(*rows), slice(*columns)] = True
    return SimpleNamespace(label=label, decode=lambda: pixels)


def make_map(name, image, box):
    """Return a map that covers `box` and peaks at its center."""
    return HeatMap(name, image, np.pad(np.float32([[1]]), 1, constant_values=0.9), box)


def make_located_reading(name, image, side, zone, peak_box, **fields):
    finding = Finding(0.9, State.PRESENT, Location(side, zone))
    return make_reading({name: finding}, heatmaps=(make_map(name, image, peak_box),), **fields)


def test_localization_against_boxes(tmp_path):
    def make_boxed(study_id, *boxes):
        return make_example(study_id, boxes=tuple(Marked(OPACITY, box) for box in boxes))

    pairs = [
        (make_boxed("a", RIGHT_UPPER), make_located_reading(OPACITY, "a", "right", "upper", RIGHT_UPPER)),
        (make_boxed("b", RIGHT_UPPER), make_located_reading(OPACITY, "b", "left", None, LEFT_LOWER)),
        (
            make_boxed("c", RIGHT_UPPER, LEFT_LOWER),
            make_located_reading(OPACITY, "c", "bilateral", "middle", LEFT_LOWER),
        ),
        (make_boxed("d", LEFT_LOWER), make_reading(heatmaps=(make_map(OPACITY, "d", LEFT_LOWER),))),
        (make_boxed("e", RIGHT_UPPER), make_refusal()),
    ]
    part = evaluate_pairs(tmp_path, pairs)["localization"]
    expected = {
        "side stated": 2 / 4,
        "side correct": 2 / 3,
        "zone stated": 2 / 5,
        "zone correct": 1 / 2,
        "peak in annotation": 3 / 5,
    }
    assert part.scores == expected | {f"{metric}, {OPACITY}": value for metric, value in expected.items()}
    assert part.tables["sides"][OPACITY]["side correct cases"] == 3
    assert part.constant_baseline == {f"peak in annotation, {OPACITY}": 4 / 5}


def test_localization_takes_midline_and_zones_from_lung_mask(tmp_path):
    example = make_example("a", masks=(make_mask("Pneumothorax", (40, 50), (38, 48)),))
    masks = {"lungs": make_map("lungs", "a", (0, 0.4, 0.7, 1))}
    reading = make_located_reading("Pneumothorax", "a", "left", "upper", (0.4, 0.42, 0.46, 0.48), masks=masks)
    scores = evaluate_pairs(tmp_path, [(example, reading)]).scores
    assert [
        scores[f"{metric}, Pneumothorax"] for metric in ("side correct", "zone correct", "peak in annotation")
    ] == [1, 1, 1]


def test_localization_against_manual_codes(tmp_path):
    def make_coded(study_id, *sides):
        codes = tuple(
            ManualCode("", findings=("Pleural Effusion",), side=side, severity="mild") for side in sides
        )
        return make_example(study_id, codes=codes, labels={"Pleural Effusion": State.PRESENT})

    reading = make_reading({"Pleural Effusion": Finding(0.9, State.PRESENT, Location("left"), "small")})
    examples = [make_coded("a", "left"), make_coded("b", "left", "right"), make_coded("c", None)]
    part = evaluate_pairs(tmp_path, [(example, reading) for example in examples])["localization"]
    assert {name: part.scores[name] for name in part.primary_metrics} == {
        "side stated": 1,
        "side correct": 1 / 2,
        "size correct": 1,
    }


def test_anatomy_gives_dice_and_ratio_error(tmp_path):
    masks = (make_mask(LUNGS, (0, 50), (0, 100)), make_mask(HEART, (50, 100), (0, 50)))
    examples = [make_example(study_id, masks=masks, cardiothoracic_ratio=0.5) for study_id in "ab"]
    reading = make_reading(
        masks={
            "lungs": make_map("lungs", "a", (0, 0, 1, 0.5)),
            "heart": make_map("heart", "a", (0, 0.5, 1, 1)),
        },
        measurements=Measurements(0.47),
    )
    result = evaluate_pairs(tmp_path, zip(examples, [reading, make_refusal()], strict=True))
    assert result["anatomy"].scores == pytest.approx(
        {
            "Dice, lungs": 1 / 2,
            "Dice, heart": 1 / 3,
            "cardiothoracic ratio given": 1 / 2,
            "cardiothoracic ratio error": 0.03,
        }
    )
    assert "localization" not in result.parts and not result.readings[0].masks


def test_anatomy_has_no_dice_for_model_without_masks(tmp_path):
    example = make_example("a", masks=(make_mask(LUNGS, (0, 50), (0, 100)),))
    assert "anatomy" not in evaluate_pairs(tmp_path, [(example, make_reading())]).parts
