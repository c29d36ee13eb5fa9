"""`wetread.train` end to end: a user's table, a tiny network, a model directory and its readings."""

import json

import numpy as np
import pytest
from support.draft_rules import assert_follows_draft_rules
from support.training.chest_data import draw_chest

import wetread
from wetread import InputError, State, WetreadError
from wetread.inference.chest.view_gate import ViewGate

pytestmark = pytest.mark.slow

TINY_SETTINGS = [
    *(
        "encoder.pretrained=false",
        "encoder.size=56",
        "encoder.width=32",
        "encoder.heads=2",
        "encoder.blocks=2",
    ),
    *(
        "encoder.trained_blocks=1",
        "head.folds=2",
        "data.augmented_copies=1",
        "head.width=32",
        "epochs=30",
        "learning_rate=0.01",
        "head.channel_dropout=0",
    ),
    *("batch_size=4", "writer.width=32", "writer.layers=1", "writer.epochs=60", "writer.learning_rate=0.01"),
]


@pytest.fixture(scope="module")
def trained_model(chest_table, tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "own"
    return wetread.load(wetread.train("chest-decoder", chest_table, out, TINY_SETTINGS, quiet=True))


def test_trained_model_drafts_follow_image_and_report_wording(trained_model, chest_pixels):
    normal, effusion = (trained_model.read(draw_chest(chest_pixels, number)) for number in (50, 51))
    assert (normal.states["Pleural Effusion"], effusion.states["Pleural Effusion"]) == ("absent", "present")
    assert effusion.priority.level == "urgent"
    assert "pleural effusion." in effusion.report.findings.lower()
    for reading in (normal, effusion):
        assert reading.states["Pneumothorax"] is State.NOT_ASSESSED  # it has seen none
        assert_follows_draft_rules(reading.report, reading.states)


def test_model_directory_is_complete_without_paths_or_reports(trained_model, chest_table):
    assert list(trained_model.folder.parent.iterdir()) == [trained_model.folder]  # the checkpoints are gone
    files = {path.name: path.read_bytes() for path in trained_model.folder.iterdir()}
    assert set(files) == {
        "README.md",
        "config.json",
        "context.onnx",
        "decoder.onnx",
        "encoder.onnx",
        "seen.json",
    }
    for secret in (str(chest_table.parent), wetread.__path__[0], "appear clear"):
        assert not any(secret.encode() in content for content in files.values())
    assert b"| Pleural Effusion | 24 | 1.00 (" in files["README.md"]


@pytest.mark.parametrize("fixture_name", ["trained_model", "model"])
def test_torch_backend_matches_onnx_runtime(request, fixture_name, chest_pixels):
    stored = request.getfixturevalue(fixture_name)
    expected, actual = (
        model.read(chest_pixels).findings for model in (stored, wetread.load(stored.folder, engine="torch"))
    )
    for name, finding in expected.items():  # int8 activations round, and torch's do not
        assert actual[name].probability == pytest.approx(finding.probability, abs=0.05)


def test_train_command_resumes_after_interruption(
    run_command, chest_table, trained_model, tmp_path, monkeypatch
):
    arguments = [
        "train",
        "chest-decoder",
        chest_table,
        "--out",
        tmp_path / "own",
        *(f"--set={setting}" for setting in TINY_SETTINGS),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(
            "wetread.training.chest.model.fit_calibration",
            lambda *_: (_ for _ in ()).throw(KeyboardInterrupt),
        )
        assert run_command(*arguments)[0] == 130
    assert not (tmp_path / "own").exists()
    status, _, err = run_command(*arguments)
    assert status == 0
    assert "fold 2: resumed after epoch 30" in err and "broken.png" in err
    assert wetread.load(tmp_path / "own").identity == trained_model.identity


def test_train_rejects_existing_model_directory(chest_table, trained_model):
    with pytest.raises(InputError, match="already exists"):
        wetread.train("chest-decoder", chest_table, trained_model.folder, TINY_SETTINGS)


def test_train_rejects_invalid_weights(chest_table, tmp_path):
    with pytest.raises(InputError, match="as DINOv2 weights"):
        wetread.train(
            "chest-decoder", chest_table, tmp_path / "own", [f"encoder.weights={chest_table}"], quiet=True
        )


def test_gate_recipe_requires_all_view_classes(chest_table, tmp_path):
    with pytest.raises(WetreadError, match="needs lateral and other images"):
        wetread.train("gate", chest_table, tmp_path / "gate", TINY_SETTINGS, quiet=True)


def test_gate_recipe_writes_view_gate(chest_table, tmp_path):
    kinds = ["PA,", "lateral,", ",Axial CT of the liver"]
    rows = [
        f"{chest_table.parent / f'{n}.png'},{'train' if n < 9 else 'val'},{kinds[n % 3]}" for n in range(12)
    ]
    (tmp_path / "data.csv").write_text("\n".join(["path,split,view,caption", *rows]))
    out = wetread.train(
        "gate", tmp_path / "data.csv", tmp_path / "gate", [*TINY_SETTINGS, "epochs=2"], quiet=True
    )
    probabilities = ViewGate(out).predict(np.eye(60, dtype=np.float32)).probabilities
    assert (len(probabilities), probabilities.sum()) == (11, pytest.approx(1))
    assert json.loads((out / "config.json").read_text())["recipe"]["epochs"] == 2
    assert "| table | lateral | 1 |" in (out / "README.md").read_text()
