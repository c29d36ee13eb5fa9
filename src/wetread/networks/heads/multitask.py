"""A chest network with one encoder and several heads: findings, maps, anatomy masks and attributes."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from wetread.networks.encoders.backbone import Backbone

MASK_COUNT = 2  # lungs, heart
MASK_UPSAMPLING = 4  # mask pixels per patch side
ATTRIBUTE_COUNT = 3  # logit of AP view, logit of mirrored, age in years
MEAN_AGE_YEARS = 50.0
AGE_SCALE_YEARS = 20.0
INITIAL_LOGIT = -2.5


class FindingsHead(nn.Module):
    """Attention pooling with one attention map per label.

    Each label has its own rows of weights, so one label can be trained or appended without changing another.

    Args:
        width: Channel count of the tokens.
        label_count: Number of binary labels.
    """

    def __init__(self, width: int, label_count: int) -> None:
        super().__init__()
        self.attention = nn.Linear(width, label_count)
        self.value = nn.Linear(width, label_count)
        self.pooled = nn.Linear(width, label_count)
        for layer in (self.attention, self.value, self.pooled):
            nn.init.normal_(layer.weight, std=0.005)
        nn.init.constant_(self.pooled.bias, INITIAL_LOGIT)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Pool `tokens` [batch, patches, width] for each label.

        Returns:
            The logits [batch, labels] and the attention maps [batch, labels, grid, grid], which sum to 1.
        """
        grid_size = math.isqrt(tokens.shape[1])
        weights = self.attention(tokens).float().softmax(1)
        logits = (weights * self.value(tokens)).sum(1) + self.pooled(tokens.mean(1))
        return logits.float(), weights.mT.unflatten(2, (grid_size, grid_size))


class MaskHead(nn.Module):
    """Predicts the lung and heart masks at `MASK_UPSAMPLING` times the patch grid.

    Args:
        width: Channel count of the tokens.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, 192), nn.GELU(), nn.Linear(192, MASK_COUNT * MASK_UPSAMPLING**2)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """Return mask logits [batch, 2, side, side] for `tokens` [batch, patches, width]."""
        grid_size = math.isqrt(tokens.shape[1])
        patches = self.layers(tokens).float().mT.unflatten(2, (grid_size, grid_size))
        return pixel_shuffle(patches, MASK_UPSAMPLING)


class MultitaskNetwork(nn.Module):
    """One encoder and all the heads of a chest model.

    Args:
        backbone: The image encoder.
        label_count: Number of findings that the model classifies.
    """

    def __init__(self, backbone: Backbone, label_count: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(backbone.trunk, backbone.tail)
        self.norm = nn.LayerNorm(backbone.width)
        self.findings = FindingsHead(backbone.width, label_count)
        self.anatomy = MaskHead(backbone.width)
        self.attribute_head = nn.Linear(backbone.width, ATTRIBUTE_COUNT)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Run all heads on `pixels` [batch, size, size], whose values range from 0 to 255.

        Returns:
            `logits`, `maps`, `masks`, `attributes`, the patch `tokens`, and their mean as `embedding`.
        """
        tokens = self.encoder(pixels)
        patch_count = math.isqrt(tokens.shape[1]) ** 2
        tokens = self.norm(tokens[:, -patch_count:])
        embedding = tokens.mean(1)
        logits, maps = self.findings(tokens)
        view_logits, age = self.attribute_head(embedding).float().split([2, 1], dim=1)
        return {
            "logits": logits,
            "maps": maps,
            "masks": self.anatomy(tokens),
            "attributes": torch.cat([view_logits, MEAN_AGE_YEARS + AGE_SCALE_YEARS * age], dim=1),
            "embedding": embedding,
            "tokens": tokens,
        }
