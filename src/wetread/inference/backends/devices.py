"""The backend's settings, and GPU detection that does not import PyTorch."""

import ctypes
import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from wetread.errors import WetreadError

EngineName = Literal["onnx", "torch"]

GPU_BATCH_SIZE = 64


@dataclass(frozen=True)
class BackendConfig:
    """How a model is run.

    Attributes:
        name: The runtime.
        device: The PyTorch name of the device.
        mixed_precision: Whether the encoder multiplies in 16 bits, on batches padded to `batch_size`.
        batch_size: The number of studies in a batch.
    """

    name: EngineName = "onnx"
    device: str = "cpu"
    mixed_precision: bool = False
    batch_size: int = 16


def check_device(device: str) -> None:
    """Raise `WetreadError` unless `device` is a valid device name."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", device, re.ASCII):
        raise WetreadError(f'there is no device "{device}"; use auto, cpu, cuda, cuda:1 and so on, or mps')


def is_cuda_available() -> bool:
    """Return whether there is an NVIDIA GPU, and the packages that the torch backend needs."""
    return (
        _has_nvidia_device() and _has_cuda_torch_build() and all(map(find_spec, ("onnx", "huggingface_hub")))
    )


def _has_nvidia_device() -> bool:
    """Query NVIDIA's driver, which respects CUDA_VISIBLE_DEVICES. Without a driver this is instant."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)


def _has_cuda_torch_build() -> bool:
    spec = find_spec("torch")
    if not (spec and spec.origin):
        return False
    return bool(re.search(r"^cuda\b.*= *['\"]", Path(spec.origin).with_name("version.py").read_text(), re.M))
