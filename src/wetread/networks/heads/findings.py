"""The cross-validation ensemble: one frozen trunk, and one member per fold."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from wetread.networks.encoders import Backbone
from wetread.networks.pooling import ALL_PATCHES, RegionPooler, TokenStandardizer
from wetread.observations import OBSERVATIONS
from wetread.recipes.recipe import Recipe
from wetread.recipes.settings import HeadSettings

_POSITION_GAIN = 5  # position parameters start at zero; the gain raises their effective learning rate


class AttentionMember(nn.Module):
    """A copy of the encoder's tail, and a head in which each observation attends to its own patches.

    Attributes:
        usual: The attention prior of each observation over a coarse grid, if `head.places` is set.
        spread: The matrix that interpolates that grid to the patches.
    """

    def __init__(self, settings: HeadSettings, backbone: Backbone) -> None:
        super().__init__()
        width, label_count = settings.width, len(OBSERVATIONS)
        self.encoder = copy.deepcopy(backbone.tail)
        self.standardise = TokenStandardizer(backbone)
        # Dropout removes whole channels, since adjacent patches are redundant.
        self.input_dropout = nn.Dropout1d(settings.channel_dropout)
        self.project = nn.Linear(backbone.width, width)
        self.position = nn.Parameter(torch.zeros((settings.places or backbone.grid) ** 2, width))
        self.dropout = nn.Dropout1d(settings.dropout)
        self.attention = nn.Linear(width, label_count)
        self.evidence = nn.Linear(width, label_count)
        self.overall = nn.Linear(width, label_count)
        self.usual: nn.Parameter | None = None
        if side := settings.places:
            self.usual = nn.Parameter(torch.zeros(side**2, label_count))
            one_hot_cells = torch.eye(side**2).view(1, -1, side, side)
            upsampled = interpolate(one_hot_cells, backbone.grid, mode="bilinear", align_corners=True)
            self.spread = nn.Buffer(upsampled[0].flatten(1).T.contiguous(), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map the trunk's `tokens` [batch, tokens, width] to logits [batch, 14]."""
        return self.classify_patches(tokens)[0]

    def classify_patches(
        self, tokens: Tensor, patch_indices: Tensor | slice = ALL_PATCHES
    ) -> tuple[Tensor, Tensor]:
        """Classify an image from all of its patches or a subset.

        Args:
            tokens: The trunk's output [batch, tokens, width].
            patch_indices: The patches to use.

        Returns:
            The logits [batch, 14] and the attention logits [batch, patches, 14].
        """
        position = self.position if self.usual is None else self.spread @ self.position
        patches = self.input_dropout(self.standardise(self.encoder(tokens), patch_indices).mT).mT
        hidden = self.dropout(relu(self.project(patches) + _POSITION_GAIN * position[patch_indices]).mT).mT
        attention_logits = self.attention(hidden)
        if self.usual is not None:
            attention_logits = attention_logits + _POSITION_GAIN * self.spread[patch_indices] @ self.usual
        local_logits = (attention_logits.softmax(1) * self.evidence(hidden)).sum(1)
        return local_logits + self.overall(hidden.mean(1)), attention_logits


class LinearMember(nn.Module):
    """A copy of the encoder's tail, and one Xavier-initialized layer on the mean patch."""

    def __init__(self, settings: HeadSettings, backbone: Backbone) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(backbone.tail)
        self.standardise = TokenStandardizer(backbone)
        self.dropout = nn.Dropout(settings.dropout)
        self.overall = nn.Linear(backbone.width, len(OBSERVATIONS))
        nn.init.xavier_uniform_(self.overall.weight)
        nn.init.zeros_(self.overall.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map the trunk's `tokens` [batch, tokens, width] to logits [batch, 14]."""
        logits: Tensor = self.overall(self.dropout(self.standardise(self.encoder(tokens)).mean(1)))
        return logits


EnsembleMember = AttentionMember | LinearMember


class FindingsNetwork(nn.Module):
    """The image network of a recipe with an attention or linear head. It averages its members' logits."""

    def __init__(self, recipe: Recipe, backbone: Backbone) -> None:
        super().__init__()
        member_class = AttentionMember if recipe.head.kind == "attention" else LinearMember
        self.trunk = backbone.trunk
        self.has_heatmaps = recipe.head.mapped
        self.standardise = RegionPooler(backbone, recipe.writer.regions)
        self.members = nn.ModuleList(
            member_class(recipe.head, backbone) for _ in range(recipe.head.member_count)
        )

    @property
    def encoder(self) -> nn.Module:
        """The encoder tail that computes the writer's features."""
        return self.members[0].get_submodule("encoder")

    def classify_tokens(self, tokens: Tensor) -> Tensor:
        """Map the trunk's `tokens` [batch, tokens, width] to the members' mean logits [batch, 14]."""
        return torch.stack([member(tokens) for member in self.members]).mean(0)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Encode and classify images.

        Args:
            pixels: Images [batch, size, size], from 0 to 255.

        Returns:
            `logits` [batch, 14], `maps` [batch, 14, grid, grid] if the recipe has heat maps, and `features`
            [batch, regions, width].
        """
        tokens = self.trunk(pixels)
        features = self.standardise(self.encoder(tokens))
        if not self.has_heatmaps:
            return {"logits": self.classify_tokens(tokens), "features": features}
        results = [
            member.classify_patches(tokens) for member in self.members if isinstance(member, AttentionMember)
        ]
        logits, attention_logits = (torch.stack(outputs).mean(0) for outputs in zip(*results, strict=True))
        return {"logits": logits, "maps": compute_heatmaps(attention_logits), "features": features}


def compute_heatmaps(attention_logits: Tensor) -> Tensor:
    """Convert attention logits to heat maps.

    Args:
        attention_logits: The logits of all patches [batch, patches, 14].

    Returns:
        Maps [batch, 14, grid, grid], each with a maximum of 1.
    """
    weights = (attention_logits - attention_logits.amax(1, keepdim=True)).exp()
    heatmaps: Tensor = weights.mT.unflatten(2, (math.isqrt(attention_logits.shape[1]), -1))
    return heatmaps
