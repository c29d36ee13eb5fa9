"""A figure model's image network: one encoder, with heads for concepts, attributes and decoder features."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from wetread.networks.encoders import Backbone
from wetread.networks.pooling import RegionPooler
from wetread.recipes.recipe import Recipe

_QUERY_COUNT = 4


class LinearHead(nn.Module):
    """One linear layer on the mean token, as in an ImageNet classifier."""

    def __init__(self, input_width: int, output_count: int) -> None:
        super().__init__()
        self.out = nn.Linear(input_width, output_count)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map `tokens` [batch, tokens, width] to logits [batch, outputs]."""
        logits: Tensor = self.out(tokens.mean(1))
        return logits


class AttentionHead(nn.Module):
    """One hidden layer over the class token, the mean token and an attention pooling of all tokens.

    Attributes:
        mean: The channel means of the class token, of the mean token, and of all tokens.
        deviation: Their standard deviations.
    """

    def __init__(self, input_width: int, width: int, dropout: float, output_count: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(3, input_width))
        self.deviation = nn.Buffer(torch.ones(3, input_width))
        self.whole = nn.Linear(2 * input_width, width)
        self.project = nn.Linear(input_width, width // 2)
        self.attention = nn.Linear(width // 2, _QUERY_COUNT)
        self.attended = nn.Linear(width // 2, width)
        self.dropout = nn.Dropout(dropout)
        self.out = nn.Linear(width, output_count)

    def fit(self, tokens: Tensor) -> None:
        """Estimate the channel statistics from `tokens` [images, tokens, width]."""
        for index, summary in enumerate(_summarize_tokens(tokens)):
            self.mean[index] = summary.mean((0, 1))
            self.deviation[index] = summary.std((0, 1), correction=0).clamp(min=0.01)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map `tokens` [batch, tokens, width] to logits [batch, outputs]."""
        class_token, mean_token, all_tokens = (
            (summary - self.mean[index]) / self.deviation[index]
            for index, summary in enumerate(_summarize_tokens(tokens))
        )
        values = gelu(self.project(all_tokens))
        weights = self.attention(values).softmax(1)[..., None]  # [batch, tokens, queries, 1]
        pooled = (weights * values.unflatten(2, (_QUERY_COUNT, -1))).sum(1).flatten(1)
        global_features = torch.cat([class_token, mean_token], 2)[:, 0]
        hidden = self.whole(self.dropout(global_features)) + self.attended(self.dropout(pooled))
        logits: Tensor = self.out(self.dropout(gelu(hidden)))
        return logits


class FigureNetwork(nn.Module):
    """The network that a figure model's `encoder.onnx` stores.

    Args:
        recipe: A figure recipe.
        backbone: The encoder.
        logit_count: The number of concepts plus the number of predicted caption words.
        attribute_logit_count: The number of attribute values plus one for non-radiology, or 0 for no such
            head.
    """

    def __init__(
        self, recipe: Recipe, backbone: Backbone, logit_count: int, attribute_logit_count: int = 0
    ) -> None:
        super().__init__()
        concepts = recipe.concepts
        self.trunk = backbone.trunk
        self.encoder = backbone.tail
        self.head: AttentionHead | LinearHead | None = None
        if concepts.head == "attention":
            self.head = AttentionHead(backbone.width, concepts.width, concepts.dropout, logit_count)
        elif concepts.head == "linear":
            self.head = LinearHead(backbone.width, logit_count)
        self.attribute_head: AttentionHead | None = None
        if attribute_logit_count:
            self.attribute_head = AttentionHead(
                backbone.width, recipe.attributes.width, concepts.dropout, attribute_logit_count
            )
        self.regions = (
            None if recipe.captions.decoder == "none" else RegionPooler(backbone, recipe.writer.regions)
        )

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Encode images and run each head that the model has.

        Args:
            pixels: Images [batch, size, size], from 0 to 255.

        Returns:
            `logits` of concepts and words, `attributes` logits, and `features` [batch, regions, width].
        """
        tokens = self.encoder(self.trunk(pixels))
        heads = {"logits": self.head, "attributes": self.attribute_head, "features": self.regions}
        return {name: head(tokens) for name, head in heads.items() if head is not None}


def _summarize_tokens(tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    normalized = layer_norm(tokens, tokens.shape[2:])
    return normalized[:, :1], normalized.mean(1, keepdim=True), normalized
