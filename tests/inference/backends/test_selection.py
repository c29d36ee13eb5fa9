"""The choice of a device, and the GPU's batched engine run on the CPU."""

import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import torch
from support.synthetic_model import create_model

import wetread
from wetread import FigureModel, Model, WetreadError
from wetread.imaging import Study
from wetread.inference import base_model
from wetread.inference.backends import devices
from wetread.inference.backends.devices import BackendConfig
from wetread.inference.backends.selection import select_backend

GPU_LIKE_BACKEND = BackendConfig("torch", "cpu", mixed_precision=True, batch_size=2)
MEAN_TOLERANCE, MAX_TOLERANCE = 0.02, 0.15  # between probabilities


@pytest.fixture(scope="module")
def studies(chest_pixels):
    small = np.asarray(PIL.Image.fromarray(chest_pixels).resize((300, 300)))
    images = [(small,), (np.zeros((200, 200)),), (small[10:, 5:], small[:-15])]
    return [Study(str(number), each) for number, each in enumerate(images)]


@pytest.mark.slow
def test_torch_backend_matches_onnx_runtime_for_chests(model, studies):
    batched = Model(model.folder, engine=GPU_LIKE_BACKEND)
    readings = list(batched.read_studies(studies))
    assert [reading.status for reading in readings] == ["ok", "refused", "ok"]
    actual, expected = (
        np.array([f.probability for r in each for f in r.findings.values() if f.probability is not None])
        for each in (readings, model.read_studies(studies))
    )
    assert abs(actual - expected).mean() < MEAN_TOLERANCE and abs(actual - expected).max() < MAX_TOLERANCE
    assert batched.read(studies[0]) == readings[0]


@pytest.mark.slow
def test_torch_backend_matches_onnx_runtime_for_figures(studies):
    onnx_model = wetread.load("figures", device="cpu")
    batched = FigureModel(onnx_model.folder, GPU_LIKE_BACKEND)
    readings = list(batched.read_studies(studies[::2]))
    for actual, expected in zip(readings, onnx_model.read_studies(studies[::2]), strict=True):
        assert actual.caption
        assert actual.concepts[0].cui == expected.concepts[0].cui
        assert actual.concepts[0].probability == pytest.approx(
            expected.concepts[0].probability, abs=MAX_TOLERANCE
        )


@pytest.mark.parametrize(
    ("driver", "build", "is_usable", "device"),
    [(1, 1, 1, "cuda"), (0, 1, 1, "cpu"), (1, 0, 1, "cpu"), (1, 1, 0, "cpu")],
)
def test_select_backend_needs_driver_build_and_usable_device(monkeypatch, driver, build, is_usable, device):
    monkeypatch.setattr(devices, "_has_nvidia_device", lambda: driver)
    monkeypatch.setattr(devices, "_has_cuda_torch_build", lambda: build)
    monkeypatch.setattr("wetread.inference.backends.pytorch.is_device_usable", lambda _: is_usable)
    engine = select_backend(None, "auto")
    assert (engine.device, engine.name == "torch", engine.mixed_precision) == (
        device,
        *[device == "cuda"] * 2,
    )
    assert select_backend("onnx", "auto") == select_backend(None, "cpu") == BackendConfig()


def test_auto_device_uses_gpu_only_for_long_runs(tmp_path, monkeypatch):
    model = create_model(tmp_path, device="auto")
    selected_devices = []
    monkeypatch.setattr(base_model, "is_cuda_available", lambda: True)
    monkeypatch.setattr(base_model, "MIN_STUDIES_FOR_GPU", 3)
    monkeypatch.setattr(
        base_model,
        "select_backend",
        lambda _, device: selected_devices.append(device) or BackendConfig(batch_size=2),
    )
    blank = np.zeros((9, 9))
    assert (model.read(blank).status, len(list(model.read_all([blank] * 2))), selected_devices) == (
        "refused",
        2,
        [],
    )
    assert (len(list(model.read_all([blank] * 5))), selected_devices) == (5, ["auto"])


@pytest.mark.integration
def test_cuda_build_check_does_not_import_torch():
    script = "from wetread.inference.backends import devices; print(devices._has_cuda_torch_build())"
    found = subprocess.check_output(
        [sys.executable, "-c", f"{script}; import sys; assert 'torch' not in sys.modules"]
    )
    assert found.split() == [str(torch.version.cuda is not None).encode()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, 'no device "gpu"'),
        ({"device": "cuda:99"}, "cannot use cuda:99"),
        ({"device": "cuda", "engine": "onnx"}, "CPU alone"),
        ({"engine": "jax"}, 'no engine "jax"'),
    ],
)
def test_load_rejects_unavailable_device(options, message):
    with pytest.raises(WetreadError, match=message):
        wetread.load(**options)


@pytest.mark.integration
def test_telemetry_is_disabled_before_onnx_runtime_import():
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
audit_hook = lambda event, args: event == "import" and args[0] == "onnxruntime" and print(os.environ[name])
name = "ORT_DISABLE_TELEMETRY"
sys.addaudithook(audit_hook)
import wetread.inference.loader
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1"]
