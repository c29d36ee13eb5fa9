"""Model directories and checkpoints of earlier releases load and resume."""

import tarfile
from pathlib import Path

import pytest
import torch
from support.training.chest_data import draw_chest
from support.training.figure_data import draw_figure, write_figure_table
from support.training.released_run import FIGURE_RECIPE, write_chest_inputs

import wetread
from wetread.datasets.preparation import prepare_datasets
from wetread.inference.backends.pytorch import read_weights
from wetread.recipes.recipe import load_recipe
from wetread.training.fingerprint import compute_run_fingerprint

pytestmark = pytest.mark.slow


def extract_archive(name, directory):
    with tarfile.open(Path(__file__).with_name(name)) as archive:
        archive.extractall(directory, filter="data")


def assert_weights_match(directory):
    for graph in ("encoder.onnx", "decoder.onnx"):
        actual, expected = (read_weights(directory / name / graph) for name in ("stopped", "finished"))
        weight_names = [name for name in expected if name.endswith(".weight")]
        assert weight_names
        for name in weight_names:
            torch.testing.assert_close(actual[name], expected[name], atol=0.02, rtol=0)


@pytest.fixture
def chest_run(tmp_path, chest_pixels):
    extract_archive("released.tar.xz", tmp_path)
    write_chest_inputs(tmp_path, chest_pixels)
    return tmp_path


@pytest.fixture
def figure_run(tmp_path):
    extract_archive("released_figures.tar.xz", tmp_path)
    write_figure_table(tmp_path, ".bmp")
    (tmp_path / "tiny.toml").write_text(FIGURE_RECIPE)
    return tmp_path


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_stored_chest_model_gives_same_readings(chest_run, chest_pixels, engine):
    model = wetread.load(chest_run / "finished", engine=engine)
    readings = [model.read(draw_chest(chest_pixels, number)) for number in (60, 61)]
    probabilities = [reading.findings["Pleural Effusion"].probability for reading in readings]
    assert probabilities == pytest.approx([0.3906, 0.614], abs=0.02)
    assert "pleural effusion." in readings[1].report.findings.lower()


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_stored_figure_model_keeps_writing_full_captions(figure_run, engine):
    reading = wetread.load(figure_run / "finished", engine=engine).read(draw_figure(40))
    assert reading.caption == "Axial CT shows a mass in the liver."
    assert (set(reading.cuis), reading.attributes) == ({"C0040405", "C0023884"}, {})


def test_stored_chest_checkpoints_resume_to_same_model(chest_run, run_command):
    status, _, err = run_command(
        "train", chest_run / "tiny.toml", chest_run / "data.csv", "--out", chest_run / "stopped"
    )
    assert status == 0
    assert "fold 2: resumed after epoch 20 of 20" in err and "writer: resumed after epoch 30 of 40" in err
    assert "writer: epoch 30/" not in err
    assert_weights_match(chest_run)


def test_stored_figure_checkpoints_resume_to_same_model(figure_run, run_command):
    status, _, err = run_command(
        "train", figure_run / "tiny.toml", figure_run / "table.csv", "--out", figure_run / "stopped"
    )
    assert status == 0
    assert "concepts: resumed after epoch 20 of 20" in err and "captions: resumed after epoch 15 of 20" in err
    assert_weights_match(figure_run)


@pytest.mark.parametrize(
    ("overrides", "expected"), [([], "9d0393f4abdb"), (["head.boxes=1", "head.maps=true"], "214e85d62428")]
)
def test_run_fingerprint_with_boxes_matches_commit_b6073fe(chest_run, overrides, expected):
    recipe = load_recipe(chest_run / "tiny.toml", overrides)
    assert compute_run_fingerprint(recipe, prepare_datasets([chest_run / "boxes.csv"], recipe)) == expected
