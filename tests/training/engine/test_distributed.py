"""Two CPU processes on the loopback interface give the same result as one."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from support.training import distributed_script

import wetread
from wetread.inference.backends.pytorch import read_weights

pytestmark = [pytest.mark.slow, pytest.mark.integration]

# No dropout or augmentation, which each process draws separately.
DETERMINISTIC_SETTINGS = [
    *("encoder.kind=dinov2", "encoder.pretrained=false", "encoder.size=56", "encoder.width=16"),
    *("encoder.heads=2", "encoder.blocks=1", "head.kind=linear", "head.dropout=0", "head.folds=2"),
    *("writer.kind=template", "epochs=40", "batch_size=7", "learning_rate=0.003", "stop_above=99"),
]


def start_torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    import_paths = [str(Path(distributed_script.__file__).parents[2]), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": os.pathsep.join(filter(None, import_paths)),
    }
    command = [sys.executable, "-m", "torch.distributed.run", *options, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)


def test_fit_two_processes_match_one(tmp_path):
    (tmp_path / "two").mkdir()
    with start_torchrun("-m", distributed_script.__name__, tmp_path / "two") as launcher:
        expected = distributed_script.train_networks(tmp_path / "one")
        stderr = launcher.communicate()[1]
    assert launcher.returncode == 0, stderr
    first, second = (torch.load(tmp_path / "two" / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["state"], expected["state"], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(first["state"], second["state"], atol=0, rtol=0)
    assert torch.equal(first["mapped"], expected["mapped"])
    assert torch.equal(second["mapped"], expected["mapped"])
    for stage, samples in expected["samples"].items():
        assert first["samples"][stage] and second["samples"][stage]
        assert sorted(first["samples"][stage] + second["samples"][stage]) == sorted(samples)


def test_train_killed_processes_resume_to_single_process_model(chest_table, tmp_path):
    arguments = ["-m", "wetread", "train", "resnet-transformer", chest_table, "--out", tmp_path / "two"]
    arguments += [f"--set={setting}" for setting in DETERMINISTIC_SETTINGS]
    with start_torchrun(*arguments) as launcher:
        assert any("fold 1: epoch 2/" in line for line in launcher.stderr)
        for process in psutil.Process(launcher.pid).children():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        launcher.communicate()
    assert not (tmp_path / "two").exists()

    with start_torchrun(*arguments) as launcher:
        wetread.train("resnet-transformer", chest_table, tmp_path / "one", DETERMINISTIC_SETTINGS, quiet=True)
        stderr = launcher.communicate()[1]
    assert launcher.returncode == 0, stderr
    for message in ("on cpu in 2 processes", "fold 1: resumed after epoch", "broken.png", "wrote "):
        assert stderr.count(message) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "two"]
    weights = [read_weights(tmp_path / name / "encoder.onnx") for name in ("one", "two")]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=1e-3)
    expected, actual = (
        wetread.load(tmp_path / name).config.calibration["Pleural Effusion"] for name in ("one", "two")
    )
    assert (actual.positives, actual.auroc) == (expected.positives, pytest.approx(expected.auroc))
