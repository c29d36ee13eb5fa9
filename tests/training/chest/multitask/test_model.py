"""Training a multitask model, and adding a label of one's own to the shipped one."""

import csv

import numpy as np
import PIL.Image
import pytest

import wetread
from wetread import WetreadError
from wetread.imaging import Study
from wetread.training.chest.multitask import fitting

pytestmark = pytest.mark.slow

TINY_RECIPE = """
epochs = 30
batch_size = 8
learning_rate = 5e-3
head = { kind = "multitask", min_positives = 3 }
writer = { kind = "composer" }

[encoder]
pretrained = false
size = 56
width = 32
heads = 2
blocks = 1
crop = "lungs"
trained_blocks = "all"
learning_rate = 2e-3

[multitask]
training_sizes = [42, 56]
synthetic_lesions = 0.1

[multitask.teachers.large]
epochs = 30
batch_size = 8
learning_rate = 5e-3

[multitask.teachers.large.encoder]
pretrained = false
size = 70
width = 32
heads = 2
blocks = 1
trained_blocks = "all"
learning_rate = 2e-3
"""


def test_train_multitask_resumes_and_learns(chest_table, tmp_path, monkeypatch, capsys):
    recipe_path, model_directory = tmp_path / "tiny.toml", tmp_path / "model"
    recipe_path.write_text(TINY_RECIPE)
    monkeypatch.setattr("wetread.training.chest.multitask.loading.MIN_DECODED_SIZE", 140)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "DistillationTask", interrupt)
        wetread.train(recipe_path, chest_table, model_directory, quiet=True)
    wetread.train(recipe_path, chest_table, model_directory)
    assert "teacher large: resumed after epoch 30 of 30" in capsys.readouterr().err

    model = wetread.load(model_directory)
    normal, abnormal = (model.read(chest_table.with_name(f"{number}.png")) for number in (50, 51))
    assert abnormal.findings["Pleural Effusion"].state.positive
    assert not normal.findings["Pleural Effusion"].state.positive
    assert normal.findings["Fracture"].state == "not assessed"
    assert "Pleural Effusion" in (model_directory / "README.md").read_text()


@pytest.fixture(scope="module")
def marker_table(tmp_path_factory, chest_pixels):
    """26 chests, every second one with a bright square and its box. One study's label is missing."""
    directory = tmp_path_factory.mktemp("markers")
    chest = np.array(PIL.Image.fromarray(chest_pixels).resize((200, 200)))
    rows = []
    for number in range(26):
        pixels = (0.95 * chest + np.random.default_rng(number).uniform(0, 12, chest.shape)).astype(np.uint8)
        if number % 2:
            pixels[50:70, 50:70] = 250
        PIL.Image.fromarray(pixels).save(directory / f"{number}.png")
        rows.append((f"{number}.png", "train" if number < 24 else "test", "" if number == 0 else number % 2))
    with (directory / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "split", "Marker"), *rows])
    return directory / "data.csv"


def test_fine_tune_adds_label_and_keeps_known_findings(marker_table, model, tmp_path, run_command):
    exit_code, _, error = run_command(
        "train", "fine-tune", marker_table, "--labels", "Marker", "--out", tmp_path / "model"
    )
    assert exit_code == 0, error
    tuned = wetread.load(tmp_path / "model")
    studies = [Study(str(number), (marker_table.with_name(f"{number}.png"),)) for number in (24, 25)]
    plain, marked = tuned.read_studies(studies)
    assert marked.other_findings["Marker"].state.positive
    assert not plain.other_findings["Marker"].state.positive
    assert "Marker" in [heatmap.finding for heatmap in marked.heatmaps]
    for name, finding in model.read(studies[0]).findings.items():
        if name != "No Finding":
            assert plain.findings[name].probability == pytest.approx(finding.probability, abs=2e-3), name


def test_fine_tune_rejects_label_with_too_few_cases(marker_table, tmp_path):
    with pytest.raises(WetreadError, match='"Marker" has only 12 of the 20 positives'):
        wetread.train(
            "fine-tune", marker_table, tmp_path / "model", ["head.min_positives=20"], labels=["Marker"]
        )


def test_train_rejects_labels_without_multitask_head(marker_table, tmp_path):
    with pytest.raises(WetreadError, match="only a multitask model learns other labels"):
        wetread.train("chest-decoder", marker_table, tmp_path / "model", labels=["Marker"])
