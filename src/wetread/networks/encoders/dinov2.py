"""A DINOv2 vision transformer for grayscale images, truncated after any block."""

import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from wetread.networks.encoders.backbone import Backbone
from wetread.networks.encoders.weights import (
    Normalization,
    find_weights_file,
    load_normalization,
    load_state_dict_file,
    translate_load_errors,
)
from wetread.networks.layers import MultiHeadAttention, build_feed_forward
from wetread.recipes.settings import EncoderSettings

# The names of a block's layers here, and in Hugging Face's Dinov2Model.
_HUB_LAYER_NAMES = {
    "norm1": "norm1",
    "attention.query": "attention.attention.query",
    "attention.key": "attention.attention.key",
    "attention.value": "attention.attention.value",
    "attention.out": "attention.output.dense",
    "norm2": "norm2",
    "mlp.0": "mlp.fc1",
    "mlp.2": "mlp.fc2",
}


class Dinov2Block(nn.Module):
    """A pre-norm transformer block with LayerScale."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.attention = MultiHeadAttention(width, heads)
        self.scale1 = nn.Parameter(torch.ones(width))
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.mlp = build_feed_forward(width, 4 * width)
        self.scale2 = nn.Parameter(torch.ones(width))
        self.drop_path: nn.Module = nn.Identity()  # fine-tuning replaces it, as in timm's blocks

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform `tokens` [batch, tokens, width]."""
        normalized = self.norm1(tokens)
        attended = self.attention(normalized, *self.attention.project_keys_values(normalized))
        tokens = tokens + self.drop_path(self.scale1 * attended)
        outputs: Tensor = tokens + self.drop_path(self.scale2 * self.mlp(self.norm2(tokens)))
        return outputs


class BlockStack(nn.Sequential):
    """A sequence of blocks with an optional skip connection to its output.

    Args:
        blocks: The blocks.
        width: The width of a block.
        skip_index: The input of this block is concatenated before the output's channels. An index outside the
            stack has no effect. Extra input channels, from an earlier stack's skip connection, pass through.
    """

    def __init__(self, blocks: Iterable[nn.Module], width: int, skip_index: int | None) -> None:
        super().__init__(*blocks)
        self.width = width
        self.skip_index = skip_index

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform `tokens` [batch, tokens, channels]."""
        if len(self) == 0:
            return tokens
        skipped = []
        if tokens.shape[2] > self.width:
            skipped.append(tokens[..., : -self.width])
            tokens = tokens[..., -self.width :]
        for index, block in enumerate(self):
            if index == self.skip_index:
                skipped.append(tokens)
            tokens = block(tokens)
        return torch.cat([*skipped, tokens], 2) if skipped else tokens


class Dinov2(nn.Module):
    """The transformer, without its final normalization.

    Attributes:
        first: The class token, including its position embedding.
    """

    def __init__(
        self, size: int, block_count: int, width: int = 384, heads: int = 6, patch_size: int = 14
    ) -> None:
        super().__init__()
        self.width = width
        self.grid = size // patch_size
        self.patches = nn.Conv2d(1, width, patch_size, stride=patch_size)
        self.first = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.position = nn.Parameter(0.02 * torch.randn(1, self.grid**2, width))
        self.blocks = BlockStack((Dinov2Block(width, heads) for _ in range(block_count)), width, None)

    def embed_patches(self, pixels: Tensor) -> Tensor:
        """Map `pixels` [batch, size, size], from 0 to 255, to the first block's input."""
        feature_map = self.patches(pixels[:, None].float() / 255)
        position: Tensor = self.position
        if feature_map.shape[-1] != self.grid:
            position = resize_position_embedding(position, feature_map.shape[-1])
        patches = feature_map.flatten(2).transpose(1, 2) + position
        return torch.cat([self.first.expand(patches.shape[0], -1, -1), patches], dim=1)

    def forward(self, pixels: Tensor) -> Tensor:
        """Map `pixels` [batch, size, size], from 0 to 255, to tokens [batch, 1 + patches, width]."""
        tokens: Tensor = self.blocks(self.embed_patches(pixels))
        return tokens

    def load_hub_weights(self, weights: Mapping[str, Tensor], normalization: Normalization) -> None:
        """Load the weights of a Hugging Face `Dinov2Model`, adapted to one channel and to this image size.

        Args:
            weights: That model's state dict.
            normalization: The channel means and standard deviations that it was trained with.

        Raises:
            KeyError: If a weight is missing.
            RuntimeError: If a shape differs.
        """
        weights = {name: tensor.float() for name, tensor in weights.items()}
        # Repeating the gray channel and normalizing it are linear, so both fold into the patch embedding.
        mean, std = torch.tensor(normalization)[..., None, None]
        kernel = weights["embeddings.patch_embeddings.projection.weight"] / std
        bias = weights["embeddings.patch_embeddings.projection.bias"] - (kernel * mean).sum((1, 2, 3))
        position = weights["embeddings.position_embeddings"]
        state = {
            "patches.weight": kernel.sum(1, keepdim=True),
            "patches.bias": bias,
            "first": weights["embeddings.cls_token"] + position[:, :1],
            "position": resize_position_embedding(position[:, 1:], self.grid),
        }
        for index in range(len(self.blocks)):
            prefix, hub_prefix = f"blocks.{index}", f"encoder.layer.{index}"
            for number in (1, 2):
                state[f"{prefix}.scale{number}"] = weights[f"{hub_prefix}.layer_scale{number}.lambda1"]
            for name, hub_name in _HUB_LAYER_NAMES.items():
                for kind in ("weight", "bias"):
                    state[f"{prefix}.{name}.{kind}"] = weights[f"{hub_prefix}.{hub_name}.{kind}"]
        self.load_state_dict(state)


def resize_position_embedding(position: Tensor, grid_size: int) -> Tensor:
    """Interpolate the patches' `position` embedding [1, patches, width] to a grid with side `grid_size`."""
    side = math.isqrt(position.shape[1])
    resized: Tensor = interpolate(position.mT.unflatten(2, (side, side)), grid_size, mode="bicubic")
    return resized.flatten(2).mT


def create_dinov2(settings: EncoderSettings) -> Dinov2:
    """Create a DINOv2 with all parameters trainable.

    Args:
        settings: Its shape, and its weights if `settings.pretrained`.

    Returns:
        The network.

    Raises:
        InputError: If the weights cannot be found or do not match the settings.
    """
    network = Dinov2(settings.size, settings.blocks, settings.width, settings.heads)
    if settings.pretrained:
        expected = f"DINOv2 weights with {settings.blocks} or more blocks of width {settings.width}"
        with translate_load_errors(settings.weights, expected):
            weights = load_state_dict_file(find_weights_file(settings.weights))
            network.load_hub_weights(weights, load_normalization(settings.weights))
    return network


def build_backbone(settings: EncoderSettings) -> Backbone:
    """Build a DINOv2 and split it before its trained blocks.

    Args:
        settings: The encoder section of a recipe.

    Returns:
        The backbone.

    Raises:
        InputError: If the weights cannot be found or do not match the settings.
    """
    network = create_dinov2(settings)
    has_skip = 0 < settings.joined < settings.blocks
    width = 2 * network.width if has_skip else network.width
    network.blocks.skip_index = settings.joined if has_skip else None
    if settings.trained_blocks == "all":
        return Backbone(nn.Identity(), network, width, network.grid)
    frozen_count = settings.blocks - settings.trained_blocks
    tail_skip_index = settings.joined - frozen_count if has_skip else None
    tail = BlockStack(list(network.blocks)[frozen_count:], network.width, tail_skip_index)
    del network.blocks[frozen_count:]
    return Backbone(network.requires_grad_(False), tail, width, network.grid)
