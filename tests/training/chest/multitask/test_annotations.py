"""Labels, boxes, masks and coded positions become training targets."""

from pathlib import Path

import numpy as np

from wetread.datasets import Example, ExampleImage, Marked
from wetread.datasets.example import ManualCode
from wetread.observations import OBSERVATIONS, State
from wetread.training.chest.multitask.annotations import collect_annotations
from wetread.training.chest.multitask.training_set import select_held_out


def make_example(number=0, split="train", source="table", **fields):
    return Example(str(number), source, f"patient {number // 2}", split, (), **fields)


def test_collect_annotations_box_supervises_related_maps_unless_absent():
    example = make_example(labels={"Lung Opacity": State.PRESENT, "Pneumonia": State.ABSENT})
    image = ExampleImage(Path("a.png"), boxes=(Marked("Lung Opacity", (0.5, 0.0, 1.0, 0.25)),))
    outlines = collect_annotations(example, image, OBSERVATIONS).outlines
    assert {OBSERVATIONS[index] for index in outlines} == {"Lung Opacity", "Consolidation"}
    mask = outlines[OBSERVATIONS.index("Lung Opacity")]
    assert mask[:28, 56:].all()
    assert np.count_nonzero(mask) == 28 * 56


def test_collect_annotations_patient_right_is_image_left():
    codes = (
        ManualCode("Pleural Effusion", findings=("Pleural Effusion",), side="right"),
        ManualCode("Pulmonary Atelectasis", findings=("Atelectasis",)),
    )
    example = make_example(
        labels=dict.fromkeys(("Pleural Effusion", "Atelectasis"), State.PRESENT), codes=codes
    )
    regions = collect_annotations(example, ExampleImage(Path("a.png")), OBSERVATIONS).coded_regions
    assert list(regions) == [OBSERVATIONS.index("Pleural Effusion")]
    (region,) = regions.values()
    assert region[:, :50].all()
    assert not region[:, 62:].any()


def test_select_held_out_keeps_patients_together_and_spares_small_sets():
    examples = [make_example(number, "val" if number < 100 else "train", "large") for number in range(2100)]
    examples += [
        make_example(number, "val" if number < 3010 else "train", "small") for number in range(3000, 3100)
    ]
    is_held_out = np.array(select_held_out(examples, 300, seed=0))
    assert is_held_out[:100].all()
    assert 200 < is_held_out[:2100].sum() < 400  # 100, and each of 1,000 patients with probability 0.1
    assert (is_held_out[::2] == is_held_out[1::2]).all()
    assert is_held_out[2100:].sum() == 10
