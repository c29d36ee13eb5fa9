"""The common interface of encoders: a frozen trunk followed by a trainable tail."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from wetread.recipes.settings import EncoderSettings


@dataclass(frozen=True)
class Backbone:
    """An encoder. `tail(trunk(pixels))` maps pixels [batch, size, size], from 0 to 255, to tokens.

    Attributes:
        trunk: The frozen layers, whose output can be cached. It may be the identity.
        tail: The trainable layers. It may be the identity.
        width: The number of channels of a token.
        grid: The number of patches per side. The last `grid ** 2` tokens are the patches.
    """

    trunk: nn.Module
    tail: nn.Module
    width: int
    grid: int


class PretrainedEncoder(nn.Module):
    """The base of third-party networks, with the input normalization that they were trained with."""

    def __init__(self, network: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.network = network
        self.pixel_mean = nn.Buffer(torch.tensor(mean).view(-1, 1, 1))
        self.pixel_deviation = nn.Buffer(torch.tensor(std).view(-1, 1, 1))

    def normalize_pixels(self, pixels: Tensor) -> Tensor:
        """Map grayscale `pixels` [batch, size, size] to the network's input [batch, channels, size, size]."""
        return (pixels[:, None].float() / 255 - self.pixel_mean) / self.pixel_deviation

    def train(self, mode: bool = True) -> Self:
        """Set the training `mode`, except in frozen layers, so that their batch statistics stay fixed."""
        super().train(mode)
        for layer in self.modules():
            if not any(parameter.requires_grad for parameter in layer.parameters()):
                layer.training = False
        return self


def freeze_blocks(
    network: nn.Module, blocks: Sequence[Iterable[nn.Parameter]], settings: EncoderSettings
) -> None:
    """Freeze all parameters except those of the last `settings.trained_blocks` blocks.

    Args:
        network: The network to change in place.
        blocks: The parameters of each block, from input to output.
        settings: The encoder section of a recipe.
    """
    if settings.trained_blocks == "all":
        network.requires_grad_(True)
        return
    network.requires_grad_(False)
    for block in blocks[::-1][: settings.trained_blocks]:
        for parameter in block:
            parameter.requires_grad_(True)


def wrap_backbone(network: nn.Module, size: int) -> Backbone:
    """Wrap a network that cannot be split.

    Args:
        network: A module from pixels to tokens.
        size: The side of its input, in pixels.

    Returns:
        A backbone with the network as its tail if any parameter is trainable, and otherwise as its trunk.
    """
    with torch.no_grad():
        _, token_count, width = network.eval()(torch.zeros(1, size, size)).shape
    if any(parameter.requires_grad for parameter in network.parameters()):
        return Backbone(nn.Identity(), network, width, math.isqrt(token_count))
    return Backbone(network, nn.Identity(), width, math.isqrt(token_count))
