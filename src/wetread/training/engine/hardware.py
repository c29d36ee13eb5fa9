"""Select a run's device and precision, join its process group, and tune the memory allocator."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from wetread.errors import WetreadError
from wetread.inference.backends.devices import check_device
from wetread.inference.backends.pytorch import is_device_usable

# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
# The values that glibc's dynamic thresholds converge to.
_DEFAULT_MALLOC_OPTIONS = {_M_MMAP_MAX: 2**16, _M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**26}


def create_accelerator(device_name: str) -> Accelerator:
    """Create the accelerator, and join the process group if torchrun or accelerate launch started one.

    CUDA uses bf16 autocast, or fp16 on a GPU without it. `ACCELERATE_MIXED_PRECISION` overrides that.

    Args:
        device_name: "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns:
        The accelerator of this process.

    Raises:
        WetreadError: If the device is unusable, or several local processes name one GPU.
    """
    device = _resolve_device(device_name)
    if device.index is not None and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) > 1:
        raise WetreadError(
            f"each process selects its own GPU; use --device {device.type} instead of {device_name}"
        )
    precision = "no"
    if device.type == "cuda":
        if device.index is not None:
            torch.cuda.set_device(device)
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    AcceleratorState._reset_state(True)  # otherwise it keeps the device of this process's first run
    # A loss may skip parameters, and synchronize_batch_norm keeps the buffers identical.
    ddp_options = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=os.environ.get("ACCELERATE_MIXED_PRECISION", precision),
        kwargs_handlers=[ddp_options],
    )


def _resolve_device(name: str) -> torch.device:
    check_device(name)
    if name != "cpu" and torch.cuda.is_available():  # otherwise every process would probe the first GPU
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    if name == "auto":
        return torch.device(next(filter(is_device_usable, ("cuda", "mps")), "cpu"))
    if not is_device_usable(name):
        raise WetreadError(f"PyTorch {torch.__version__} cannot use {name} here; use --device cpu")
    return torch.device(name)


@contextmanager
def retain_freed_memory() -> Iterator[None]:
    """Stop glibc from unmapping large blocks, which the kernel would zero again in every training step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        for option, value in _DEFAULT_MALLOC_OPTIONS.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
