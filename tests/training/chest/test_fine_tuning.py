"""A model at a new site: heat maps from its boxes, calibration, and fine-tuning."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest
from support.training.chest_data import REPORTS, draw_chest

import wetread
from wetread import InputError, State
from wetread.inference.backends.pytorch import read_weights

pytestmark = pytest.mark.slow

EFFUSION = "Pleural Effusion"
TINY_SETTINGS = [
    *("encoder.pretrained=false", "encoder.size=112", "encoder.width=32", "encoder.heads=2"),
    *("encoder.blocks=2", "encoder.joined=1", "head.folds=2", "head.width=32", "data.augmented_copies=1"),
    *("epochs=25", "batch_size=4", "learning_rate=0.01", "writer.width=32", "writer.layers=1"),
]


def draw_opacity(chest, number):
    """Odd numbers have a white patch, in one lung or the other. Returns the pixels and its box."""
    pixels = draw_chest(chest, 2 * number)
    left, top = (95, 85) if number % 4 == 1 else (25, 50)
    if number % 2:
        pixels[top : top + 35, left : left + 35] = 245
    return pixels, np.array([left, top, left + 35, top + 35]) / 160


def write_table(directory, chest, numbers, header, format_cells):
    rows = [f"path,{header}"]
    for number in numbers:
        pixels, box = draw_opacity(chest, number)
        PIL.Image.fromarray(pixels).save(directory / f"{number}.png")
        rows.append(f"{number}.png,{format_cells(number, box)}")
    (directory / "data.csv").write_text("\n".join(rows))
    return directory / "data.csv"


@pytest.fixture(scope="module")
def initial_table(tmp_path_factory, chest_pixels):
    def format_cells(number, box):
        boxes = f"{EFFUSION} {' '.join(map(str, box))}" if number % 2 else ""
        return f"train,{'FM'[number // 2 % 2]},{REPORTS[number % 2]},{boxes}"

    return write_table(
        tmp_path_factory.mktemp("first"), chest_pixels, range(44), "split,sex,report,boxes", format_cells
    )


@pytest.fixture(scope="module")
def initial_model(initial_table):
    """All test images are drawn on one chest, so perceptual hashes would make them all training images."""
    directory = wetread.train(
        "chest-decoder", initial_table, initial_table.with_name("base"), TINY_SETTINGS, quiet=True
    )
    manifest = json.loads((directory / "seen.json").read_text())
    (directory / "seen.json").write_text(json.dumps(manifest | {"perceptual_hashes": {}}))
    return directory


@pytest.fixture(scope="module")
def site_table(tmp_path_factory, chest_pixels):
    """Here a patch in the upper position is called cardiomegaly. Two studies have edema."""

    def format_cells(number, _):
        return f"{number % 2},{int(number % 4 == 3)},{int(number < 102)}"

    header = f"{EFFUSION},Cardiomegaly,Edema"
    return write_table(tmp_path_factory.mktemp("site"), chest_pixels, range(100, 164), header, format_cells)


@pytest.mark.parametrize("number", [51, 53])
@pytest.mark.parametrize("turns", [0, 1])
def test_heatmap_peak_follows_padding_and_rotation(initial_model, chest_pixels, number, turns):
    pixels, box = draw_opacity(chest_pixels, number)
    mask = np.zeros(pixels.shape, bool)
    left, top, right, bottom = (160 * box).round().astype(int)
    mask[top:bottom, left:right] = True
    (heatmap,) = (
        wetread.load(initial_model).read(np.rot90(np.pad(pixels, [(30, 0), (0, 50)]), turns)).heatmaps
    )
    mask = np.rot90(np.pad(mask, [(30, 0), (0, 50)]), turns)
    x, y = heatmap.peak
    assert heatmap.finding == EFFUSION
    assert mask[int(y * mask.shape[0]), int(x * mask.shape[1])]


def test_heatmap_is_omitted_for_absent_finding_and_from_record(initial_model, chest_pixels):
    model = wetread.load(initial_model)
    assert model.read(draw_opacity(chest_pixels, 52)[0]).heatmaps == ()
    assert "heatmaps" not in json.dumps(model.read(draw_opacity(chest_pixels, 53)[0]).to_dict())


def test_model_card_lists_command_intervals_groups_and_maps(initial_model):
    card = (initial_model / "README.md").read_text()
    assert "wetread train chest-decoder data.csv --set encoder.pretrained=false" in card
    assert "1.00 (0.85 to 1.00)" in card  # Wilson's interval for 22 of 22
    assert f"| {EFFUSION} | female (22) |" in card
    assert f"| {EFFUSION} | 22 | 1.00 | 0.50 | yes |" in card
    assert "- Pneumothorax: only 0 of the 10 positives that it needs." in card


def test_calibrate_refits_findings_with_enough_cases(
    initial_model, site_table, chest_pixels, run_command, tmp_path
):
    out = tmp_path / "calibrated"
    status, _, err = run_command(
        "calibrate",
        site_table,
        "--model",
        initial_model,
        "--out",
        out,
        "--sensitivity",
        "pleural effusion=0.99",
    )
    before, after = wetread.load(initial_model), wetread.load(out)
    assert status == 0
    assert "Edema: only 2 of the 10 positives that it needs, so it stays as it was" in err
    assert f"{EFFUSION}: a sensitivity of 0.99 needs 99 positives, and there are 32" in err
    assert after.config.calibration["Edema"] == before.config.calibration["Edema"]
    assert after.config.calibration[EFFUSION].positives == 32
    assert after.identity.version != before.identity.version
    assert (out / "encoder.onnx").read_bytes() == (initial_model / "encoder.onnx").read_bytes()
    assert [after.read(draw_opacity(chest_pixels, n)[0]).states[EFFUSION] for n in (200, 201)] == [
        "absent",
        "present",
    ]
    assert "on 64 studies" in (out / "README.md").read_text()
    with pytest.raises(InputError, match="no patient who is new"):
        wetread.evaluate(site_table, out, quiet=True)


def test_calibrate_rejects_invalid_inputs(initial_model, initial_table, site_table, run_command, tmp_path):
    small_table = site_table.with_name("few.csv")
    small_table.write_text("\n".join(site_table.read_text().splitlines()[:9]))
    for arguments, cause in (
        ((small_table, "--out", tmp_path / "a"), "no finding has 10 positives"),
        (
            (initial_table, "--out", tmp_path / "a"),
            "left out 44 studies of patients whom the model trained on",
        ),
        ((site_table, "--out", initial_model), "already exists"),
        ((site_table, "--out", tmp_path / "a", "--sensitivity", "90"), "between 0 and 1"),
        ((site_table, "--out", tmp_path / "a", "--sensitivity", "Gout=0.9"), '"Gout" is none of'),
        ((site_table, "--out", tmp_path / "a", "--sensitivity", "high"), "expected 0.9"),
    ):
        status, _, err = run_command("calibrate", *arguments, "--model", initial_model)
        assert status == 2 and cause in err
    assert not list(tmp_path.iterdir())


def test_fine_tune_learns_new_label_and_keeps_old(initial_model, site_table, chest_pixels, tmp_path):
    settings = [f"start={initial_model}", "epochs=20", "batch_size=4", "learning_rate=0.02"]
    out = wetread.train("fine-tune", site_table, tmp_path / "tuned", settings, quiet=True)
    model = wetread.load(out)
    states = [model.read(draw_opacity(chest_pixels, number)[0]).states for number in (200, 201, 203)]
    assert (
        wetread.load(initial_model).read(draw_opacity(chest_pixels, 203)[0]).states["Cardiomegaly"]
        is State.NOT_ASSESSED
    )
    assert [item["Cardiomegaly"] for item in states] == ["absent", "absent", "present"]
    assert [item[EFFUSION] for item in states] == ["absent", "present", "present"]
    assert (out / "decoder.onnx").read_bytes() == (
        initial_model / "decoder.onnx"
    ).read_bytes()  # it has no reports
    actual, expected = (read_weights(directory / "encoder.onnx") for directory in (out, initial_model))
    assert all(actual[name].allclose(expected[name]) for name in expected if name.startswith("trunk."))
    assert str(initial_model.parent) not in (out / "README.md").read_text()


def test_fine_tune_rejects_other_shape_and_leakage(initial_model, site_table, initial_table, tmp_path):
    with pytest.raises(InputError, match="has no weights that fit"):
        wetread.train(
            "fine-tune", site_table, tmp_path / "a", [f"start={initial_model}", "head.width=64"], quiet=True
        )
    leaky = shutil.copy(initial_table, initial_table.with_name("leaky.csv"))
    leaky.write_text(initial_table.read_text().replace("\n0.png,train", "\n0.png,test"))
    with pytest.raises(InputError, match="1 studies of this run's test split"):
        wetread.train("fine-tune", leaky, tmp_path / "a", [f"start={initial_model}"], quiet=True)
