"""Int8 storage for the linear layers of DINOv2 blocks. All other layers stay in float32."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from wetread.networks.encoders.dinov2 import Dinov2Block

# 7 bits: on AVX2, the sum of two full 8-bit products saturates, so results would depend on the CPU.
_MAX_LEVEL = 63


class Int8Linear(nn.Module):
    """A quantized linear layer, for export only.

    ONNX Runtime computes one activation scale for its whole input, so the graph must get one image per call.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        levels, scale = _quantize_weight(linear.weight)
        self.levels = nn.Buffer(levels)
        self.scale = nn.Buffer(scale)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        """Emit the ONNX Runtime operator for `inputs` [..., in_features]."""
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (inputs, self.levels, self.scale, None, self.bias),
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], self.levels.shape[1]),
            version=1,
        )


def quantize_blocks(network: nn.Module) -> None:
    """Replace the linear layers of DINOv2 blocks with `Int8Linear`.

    Args:
        network: The network to change in place. Afterwards it can only be exported.
    """
    for block, name, layer in _find_quantizable_layers(network):
        block.set_submodule(name, Int8Linear(layer))


def fake_quantize_weights(network: nn.Module) -> None:
    """Round weights to the values that `quantize_blocks` stores, so that later stages train on those.

    Args:
        network: The network to change in place.
    """
    for _, _, layer in _find_quantizable_layers(network):
        levels, scale = _quantize_weight(layer.weight)
        layer.weight.data.copy_((levels * scale).T)


def dequantize_state_dict(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert the tensors of a quantized network to a state dict for the float network.

    Args:
        tensors: The tensors by name.

    Returns:
        The same tensors, with each pair of `levels` and `scale` replaced by its `weight`.
    """
    state = dict(tensors)
    for name in tensors:
        if name.endswith(".levels"):
            layer = name.removesuffix(".levels")
            state[f"{layer}.weight"] = (state.pop(name) * state.pop(f"{layer}.scale")).T
    return state


def _quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return int8 levels [in_features, out_features] and one scale per output feature."""
    scale = weight.detach().abs().amax(1).clamp(min=1e-12) / _MAX_LEVEL
    return (weight.detach().T / scale).round().to(torch.int8).contiguous(), scale


def _find_quantizable_layers(network: nn.Module) -> list[tuple[nn.Module, str, nn.Linear]]:
    return [
        (block, name, layer)
        for block in network.modules()
        if isinstance(block, Dinov2Block)
        for name, layer in block.named_modules()
        if type(layer) is nn.Linear
    ]
