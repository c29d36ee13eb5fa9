"""The view gate's network: what an image shows, where its lungs are, and whether it shows a child."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from wetread.networks.encoders.dinov2 import Dinov2

INITIAL_LUNG_EXTENT = 0.7  # as a fraction of the image side


class ViewGateNetwork(nn.Module):
    """Classifies an image and locates the lungs in it.

    Args:
        encoder: The image encoder.
        class_count: Number of view classes.
    """

    def __init__(self, encoder: Dinov2, class_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.norm = nn.LayerNorm(encoder.width)
        self.hidden = nn.Linear(encoder.width, encoder.width)
        self.classes = nn.Linear(encoder.width, class_count)
        self.age_group = nn.Linear(encoder.width, 1)
        self.votes = nn.Linear(encoder.width, 7)  # a weight and a 2 x 3 affine matrix for each patch
        nn.init.zeros_(self.votes.weight)
        nn.init.zeros_(self.votes.bias)
        centers = (2 * torch.arange(encoder.grid) + 1) / encoder.grid - 1
        y, x = (axis.flatten() for axis in torch.meshgrid(centers, centers, indexing="ij"))
        zero, extent = torch.zeros_like(x), torch.full_like(x, INITIAL_LUNG_EXTENT)
        self.patch_frames = nn.Buffer(torch.stack([extent, zero, x, zero, extent, y], dim=1))

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Run the gate on `pixels` [batch, size, size], whose values range from 0 to 255.

        Each patch predicts the lung box relative to its own position, and the result is the weighted mean
        of these predictions.

        Returns:
            The class `logits` [batch, classes]; `child` [batch], the logit of a young child; and `lungs`
            [batch, 2, 3], the affine map from the lungs' bounding box to the image, both scaled to [-1, 1].
        """
        tokens = gelu(self.hidden(self.norm(self.encoder(pixels))))
        pooled = tokens.mean(1)
        with torch.autocast(pixels.device.type, enabled=False):  # bfloat16 is too coarse for coordinates
            weights, offsets = self.votes(tokens[:, 1:].float()).split([1, 6], dim=2)
        lungs = (weights.softmax(1) * (self.patch_frames + offsets)).sum(1)
        return {
            "logits": self.classes(pooled).float(),
            "child": self.age_group(pooled).float()[:, 0],
            "lungs": lungs.unflatten(1, (2, 3)),
        }
