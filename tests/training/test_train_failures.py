"""Training with damaged files, invalid build_arguments and interruptions."""

import signal
import subprocess
import sys

import PIL.Image
import pytest
from support.training.chest_data import REPORTS

import wetread
from wetread import InputError, WetreadError

pytestmark = pytest.mark.slow

TINY_SETTINGS = [
    *("encoder.kind=dinov2", "encoder.pretrained=false", "encoder.size=42", "encoder.width=8"),
    *("encoder.heads=2", "encoder.blocks=1", "head.kind=linear", "head.folds=2", "writer.kind=template"),
]


def build_arguments(chest_table, out, *overrides):
    return [
        "train",
        "resnet-transformer",
        chest_table,
        "--out",
        out,
        *(f"--set={setting}" for setting in (*TINY_SETTINGS, *overrides)),
    ]


def write_table(chest_table, path, extra_files=()):
    """A table of six valid_png write_table, and then of more files."""
    files = [*(chest_table.parent / f"{number}.png" for number in range(6)), *extra_files]
    rows = (
        f"{file},{'val' if index == 5 else 'train'},{REPORTS[index % 2]}" for index, file in enumerate(files)
    )
    path.write_text("\n".join(["path,split,report", *rows]))
    return path


@pytest.fixture
def stub_export(monkeypatch):
    """An export takes seconds, and these tests read no model."""
    monkeypatch.setattr(
        "wetread.training.chest.model.export_graph", lambda path, *_: path.write_bytes(b"graph")
    )


def test_train_logs_and_skips_unreadable_files(chest_table, tmp_path, run_command, example_path, stub_export):
    valid_png = (chest_table.parent / "7.png").read_bytes()
    damaged = {f"cut {size}.png": valid_png[:size] for size in range(0, 1200, 100)}
    damaged["cut.dcm"] = example_path.read_bytes()[:5000]
    for name, content in damaged.items():
        (tmp_path / name).write_bytes(content)
    PIL.Image.new("L", (1, 1)).save(tmp_path / "dot.png")
    (tmp_path / "directory.png").mkdir()
    (tmp_path / "loop.png").symlink_to("loop.png")
    missing = ["directory.png", "loop.png", "gone.png", "long" * 100, "nul\0.png"]
    data = write_table(chest_table, tmp_path / "data.csv", [*damaged, "dot.png", *missing])

    status, _, err = run_command(*build_arguments(data, tmp_path / "model", "epochs=1"))
    assert status == 0
    assert "decoded 20 images: 6 used, 13 unreadable" in err
    assert all(f"left out {tmp_path / name}: " in err for name in damaged)
    assert "Listed images that are missing: 5" in err and f"required kind: 1 ({tmp_path / 'dot.png'})" in err


def test_train_failure_before_checkpoint_leaves_no_files(chest_table, tmp_path, run_command):
    data = write_table(chest_table, tmp_path / "data.csv")
    status, _, err = run_command(*build_arguments(data, tmp_path / "model", "head.folds=9"))
    assert (status, list(tmp_path.iterdir())) == (2, [data])
    assert "9 patients or more" in err


def test_train_survives_full_disk_and_names_damaged_checkpoint(
    chest_table, tmp_path, run_command, monkeypatch, stub_export
):
    def copy_partially(source, destination, **_):
        (destination / "config.json").write_text("{")
        raise OSError(28, "No space left on device")

    arguments = build_arguments(
        write_table(chest_table, tmp_path / "data.csv"), tmp_path / "model", "epochs=1"
    )
    with monkeypatch.context() as patch:
        patch.setattr("shutil.copytree", copy_partially)
        assert run_command(*arguments)[0] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model.checkpoints"]

    (checkpoint,) = tmp_path.glob("model.checkpoints/*/fold-2.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-10])
    status, _, err = run_command(*arguments)
    assert (status, f"{checkpoint}: checkpoint is damaged" in err) == (2, True)
    checkpoint.unlink()
    status, _, err = run_command(*arguments)
    assert (status, "fold 1: resumed" in err) == (0, True)


def test_train_never_overwrites_inputs(chest_table, tmp_path, stub_export):
    data = write_table(chest_table, tmp_path / "data.csv")
    before = data.read_bytes()
    for out in (data, tmp_path):
        with pytest.raises(InputError, match="already exists"):
            wetread.train("resnet-transformer", data, out, TINY_SETTINGS)
    settings = [*TINY_SETTINGS, "epochs=1"]
    wetread.train("resnet-transformer", data, tmp_path / "model", settings, checkpoints=tmp_path, quiet=True)
    assert (data.read_bytes(), sorted(p.name for p in tmp_path.iterdir())) == (before, ["data.csv", "model"])


def test_train_sigint_exits_quietly_and_keeps_checkpoints(chest_table, tmp_path):
    arguments = build_arguments(
        write_table(chest_table, tmp_path / "data.csv"), tmp_path / "model", "epochs=9999", "stop_above=none"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "wetread", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        assert any("epoch 2/" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        remaining_lines = process.stderr.read().splitlines()
    assert (
        process.returncode,
        [line for line in remaining_lines if not line.startswith("fold 1: epoch")],
    ) == (130, [])
    assert list(tmp_path.glob("model.checkpoints/*/fold-1.safetensors")) and not (tmp_path / "model").exists()


@pytest.mark.parametrize("device", ["cuda:99", "gpu0"])
def test_train_rejects_unavailable_device(chest_table, tmp_path, device):
    with pytest.raises(WetreadError, match=device):
        wetread.train("chest-decoder", chest_table, tmp_path / "model", device=device)
