"""The shipped `figures` model."""

import subprocess
import sys

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest

import wetread
from wetread.datasets import read_dataset
from wetread.language.captions.anatomy import can_share_figure
from wetread.language.captions.attributes import ATTRIBUTES, mine_attributes
from wetread.language.captions.concepts import MODALITIES, X_RAY, find_first_modality, find_named_modalities
from wetread.language.captions.rules import satisfies_caption_rules


@pytest.fixture(scope="module")
def figure_model():
    return wetread.load("figures")


@pytest.fixture(scope="module")
def examples(shared_data):
    validation = read_dataset(shared_data / "roco").split("val")
    return [example for example in validation if find_first_modality(example.concepts)][:32]


@pytest.mark.slow
def test_caption_command_reads_dicom_without_torch(example_path):
    program = "import sys; sys.modules['torch'] = None; from wetread.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "caption", example_path], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert X_RAY in result.stdout and "X-ray of the chest." in result.stdout


@pytest.mark.parametrize("value", [0, 128, 255])
def test_blank_image_is_refused(figure_model, value):
    reading = figure_model.read(np.full((288, 288), value, np.uint8))
    assert (reading.status, reading.caption, reading.concepts) == ("refused", None, ())


def test_noise_and_table_are_refused(figure_model):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    table = PIL.Image.new("RGB", (400, 300), "white")
    draw = PIL.ImageDraw.Draw(table)
    for row in range(12):
        draw.line((10, 24 * row + 8, 390, 24 * row + 8), "black")
        draw.text(
            (16, 24 * row + 14), f"Group {row}      {row * 37 % 100} patients      p = 0.0{row}", "navy"
        )
    for image in (noise, table):
        reading = figure_model.read(image)
        assert (reading.status, reading.caption, reading.attributes) == ("refused", None, {})
        assert reading.reason.endswith("does not look like a radiology image")


def test_brief_captions_state_true_regions(figure_model, examples):
    readings = figure_model.read_all([example.images[0].path for example in examples])
    outcomes = [
        stated <= expected
        for reading, example in zip(readings, examples, strict=True)
        if (stated := ATTRIBUTES["region"].find_values(reading.caption or ""))
        and (expected := mine_attributes(example.caption).get("region"))
    ]
    assert len(outcomes) >= 12 and np.mean(outcomes) >= 0.8


def test_full_captions_name_modality_and_possible_anatomy(figure_model, examples):
    paths = [example.images[0].path for example in examples]
    readings = list(figure_model.read_all(paths, style="full"))
    correct_count = 0
    for reading, example in zip(readings, examples, strict=True):
        (modality,) = set(reading.cuis) & set(MODALITIES)
        assert find_named_modalities(reading.caption) == {modality}
        assert satisfies_caption_rules(reading.caption, modality)
        assert can_share_figure(ATTRIBUTES["region"].find_values(reading.caption))
        correct_count += modality in example.concepts
    assert correct_count >= 26
    assert len({reading.caption for reading in readings}) >= 20
    assert [figure_model.read(path, style="full") for path in paths[::8]] == readings[::8]


def test_evaluate_selects_figure_model_for_captioned_data(example_path, tmp_path):
    (tmp_path / "data.csv").write_text(
        f"path,split,caption,concepts\n{example_path},test,Chest X-ray.,{X_RAY}\n"
    )
    result = wetread.evaluate(tmp_path / "data.csv", quiet=True)
    assert result.about["model"].startswith("figures") and list(result.parts) == ["concepts", "captions"]
