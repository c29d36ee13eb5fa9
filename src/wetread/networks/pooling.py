"""Convert an encoder's tokens to the image features that a writer reads."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, layer_norm

from wetread.networks.encoders import Backbone

ALL_PATCHES = slice(None)


class TokenStandardizer(nn.Module):
    """Standardizes each channel of the patch tokens. A few of DINOv2's are far larger than the rest."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.patch_count = backbone.grid**2
        self.mean = nn.Buffer(torch.zeros(backbone.width))
        self.deviation = nn.Buffer(torch.ones(backbone.width))

    def fit(self, tokens: Tensor) -> None:
        """Estimate the channel statistics from `tokens` [images, tokens, width]."""
        patches = tokens[:, -self.patch_count :].float()
        deviation = patches.std((0, 1))
        min_deviation = 0.01 * float(deviation.median())  # keeps constant channels from being amplified
        self.mean.copy_(patches.mean((0, 1)))
        self.deviation.copy_(deviation.clamp(min=min_deviation) + 1e-6)

    def forward(self, tokens: Tensor, patch_indices: Tensor | slice = ALL_PATCHES) -> Tensor:
        """Map `tokens` [batch, tokens, width] to the selected patches [batch, patches, width]."""
        patches = tokens[:, -self.patch_count :][:, patch_indices]
        return layer_norm((patches - self.mean) / self.deviation, tokens.shape[2:])


class RegionPooler(TokenStandardizer):
    """Averages standardized patches over a grid of `side` x `side` regions. A side of 0 keeps every patch.

    Attributes:
        shape: The number of regions and their width.
    """

    def __init__(self, backbone: Backbone, side: int) -> None:
        super().__init__(backbone)
        side = min(side or backbone.grid, backbone.grid)
        self.shape = (side**2, backbone.width)
        # Pooling is a matrix product, since ONNX pools only by integer factors.
        one_hot_patches = torch.eye(self.patch_count).view(-1, backbone.grid, backbone.grid)
        matrix = adaptive_avg_pool2d(one_hot_patches, side).flatten(1).T.contiguous()
        self.pooling = nn.Buffer(matrix, persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        """Map `tokens` [batch, tokens, width] to regions [batch, regions, width]."""
        patches = super().forward(tokens)
        return patches if self.shape[0] == self.patch_count else self.pooling @ patches


class FeatureNetwork(nn.Module):
    """The image network of a chest model that has no classifier of its own."""

    def __init__(self, backbone: Backbone, region_side: int) -> None:
        super().__init__()
        self.trunk = backbone.trunk
        self.encoder = backbone.tail
        self.standardise = RegionPooler(backbone, region_side)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Map `pixels` [batch, size, size] to `features` [batch, regions, width]."""
        return {"features": self.standardise(self.encoder(self.trunk(pixels)))}


class EmbeddingNetwork(nn.Module):
    """The image network of a retrieval model: the mean patch token, at unit length."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.trunk = backbone.trunk
        self.patch_count = backbone.grid**2

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        """Map the trunk's `tokens` [batch, tokens, width] to embeddings [batch, 1, width]."""
        return nn.functional.normalize(tokens[:, -self.patch_count :].mean(1, keepdim=True), dim=2)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Map `pixels` [batch, size, size] to `features` [batch, 1, width]."""
        return {"features": self.embed_tokens(self.trunk(pixels))}
