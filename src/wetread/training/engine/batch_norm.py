"""Batch normalization over the shards of all processes.

PyTorch's SyncBatchNorm works only on GPUs, and does not convert timm's own normalization layers.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode

from wetread.training.engine.distributed import get_world_size


def synchronize_batch_norm(network: nn.Module) -> AbstractContextManager[Any]:
    """Make batch normalization use the statistics of the whole batch, as it would in one process.

    Args:
        network: The network that will run inside the context.

    Returns:
        A context manager. It does nothing in a single process, or if no such layer is training.
    """
    if get_world_size() == 1:
        return nullcontext()
    if any(module.training and hasattr(module, "running_mean") for module in network.modules()):
        return _SynchronizedBatchNormMode()
    return nullcontext()


class _SynchronizedBatchNormMode(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is nn.functional.batch_norm and kwargs["training"]:
            return _apply_batch_norm(*args, **kwargs)
        return function(*args, **(kwargs or {}))


def _apply_batch_norm(
    inputs: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    values = inputs.float().movedim(1, -1)
    axes = tuple(range(inputs.ndim - 1))
    local_count = values.new_tensor([inputs.numel() / inputs.shape[1]])
    sums: Tensor = _AllReduceSum.apply(torch.cat([values.sum(axes), local_count]))
    count = sums[-1].detach()
    mean = sums[:-1] / count
    centered = values - mean
    variance: Tensor = _AllReduceSum.apply(centered.square().sum(axes)) / count
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(mean.detach(), momentum)
        running_var.lerp_(variance.detach() * count / (count - 1), momentum)
    outputs = centered * (variance + eps).rsqrt()
    if weight is not None:
        outputs = outputs * weight
    if bias is not None:
        outputs = outputs + bias
    return outputs.movedim(-1, 1).to(inputs.dtype)


class _AllReduceSum(torch.autograd.Function):
    """A differentiable sum over all processes."""

    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        total = value.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        gradient: Tensor = _AllReduceSum.apply(gradients[0])
        return gradient
