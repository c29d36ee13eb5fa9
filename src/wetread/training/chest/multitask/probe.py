"""Fit one label's rows of a `FindingsHead` to the tokens of a frozen encoder, from few images."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from wetread.networks.heads.multitask import FindingsHead
from wetread.training.chest.multitask.losses import compute_region_loss

PENALTIES = (3000.0, 300.0, 30.0)  # L2 penalties on standardized features; cross-validation picks one
REGION_PENALTY = 5.0
MAX_REGION_IMAGES = 400
MAX_ITERATIONS = 60
CHUNK_SIZE = 128


@dataclass(frozen=True)
class LabelWeights:
    """One label's rows of a `FindingsHead`.

    Attributes:
        attention: Maps a token to its attention logit.
        value: Maps the attention-weighted mean token to a logit.
        pooled: Maps the plain mean token to a logit.
        bias: The logit's constant term.
    """

    attention: Tensor
    value: Tensor
    pooled: Tensor
    bias: float

    @classmethod
    def from_head(cls, head: FindingsHead, index: int) -> Self:
        """Return the rows of the label `index`."""
        rows = (layer.weight[index].detach().clone() for layer in (head.attention, head.value, head.pooled))
        attention, value, pooled = rows
        return cls(attention, value, pooled, (head.value.bias[index] + head.pooled.bias[index]).item())

    @torch.no_grad()
    def copy_to(self, head: FindingsHead, index: int) -> None:
        """Overwrite the rows of the label `index`."""
        head.attention.weight[index] = self.attention
        head.value.weight[index] = self.value
        head.pooled.weight[index] = self.pooled
        head.value.bias[index] = 0
        head.pooled.bias[index] = self.bias

    def compute_logits(self, features: Tensor) -> Tensor:
        """Return the logits for the result of `pool_tokens` with this attention."""
        return features @ torch.cat([self.value, self.pooled]) + self.bias


def pool_tokens(tokens: Tensor, attention: Tensor) -> Tensor:
    """Return the attention-weighted and the plain mean of `tokens` [images, patches, width], concatenated."""
    features = []
    for chunk in tokens.split(CHUNK_SIZE):
        chunk = chunk.float()
        weights = (chunk @ attention).softmax(1)
        features.append(torch.cat([(weights[:, None] @ chunk)[:, 0], chunk.mean(1)], dim=1))
    return torch.cat(features)


def fit_label(
    tokens: Tensor, targets: Tensor, folds: Tensor, prior: LabelWeights, regions: dict[int, Tensor]
) -> tuple[LabelWeights, Tensor]:
    """Fit a label by cross-validation, starting from the rows of a related label.

    Args:
        tokens: The encoder's output [images, patches, width].
        targets: 1, 0 or NaN for each image.
        folds: Each image's fold, from 0.
        prior: The rows of the known label that predicts `targets` best.
        regions: By image index, the fraction [grid, grid] of each patch that the finding covers.

    Returns:
        The rows fitted to all images, and each image's logit from a fit that left out its fold.
    """
    is_known = ~targets.isnan()
    prior_features = pool_tokens(tokens, prior.attention)
    prior_logits = prior.compute_logits(prior_features)

    def fit_penalties(is_training: Tensor) -> list[tuple[LabelWeights, Tensor]]:
        """Return the rows and the logits of all images, for each of `PENALTIES`."""
        training_regions = {index: region for index, region in regions.items() if is_training[index]}
        attention, features = prior.attention, prior_features
        if training_regions:
            attention = _fit_attention_to_regions(tokens, training_regions, prior.attention)
            features = pool_tokens(tokens, attention)
        candidates = [
            _fit_classifier(features[is_training], targets[is_training], prior, attention, penalty)
            for penalty in PENALTIES
        ]
        return [(weights, weights.compute_logits(features)) for weights in candidates]

    held_out_logits = prior_logits.repeat(len(PENALTIES), 1)
    for fold in folds.unique():
        for logits, (_, fold_logits) in zip(
            held_out_logits, fit_penalties(is_known & (folds != fold)), strict=True
        ):
            logits[folds == fold] = fold_logits[folds == fold]
    losses = [
        binary_cross_entropy_with_logits(logits[is_known], targets[is_known]) for logits in held_out_logits
    ]
    best = int(torch.stack(losses).argmin())
    return fit_penalties(is_known)[best][0], held_out_logits[best]


def _fit_classifier(
    features: Tensor, targets: Tensor, prior: LabelWeights, attention: Tensor, penalty: float
) -> LabelWeights:
    """Fit a logistic regression whose weights are a multiple of the prior's, plus a penalized change."""
    mean, std = features.mean(0), features.std(0) + 1e-4
    standardized = (features - mean) / std
    prior_weights = torch.cat([prior.value, prior.pooled]) * std
    prior_weights = prior_weights / (standardized @ prior_weights).std().clamp(min=1e-6)
    change, scale, intercept = (torch.zeros(size, requires_grad=True) for size in (len(mean), 1, 1))

    def compute_loss() -> Tensor:
        logits = standardized @ (scale * prior_weights + change) + intercept
        loss = binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        return loss + (penalty * change.square().sum() + scale.square().sum()) / 2

    _minimize(compute_loss, [change, scale, intercept])
    weights = (scale * prior_weights + change).detach() / std
    value, pooled = weights.chunk(2)
    return LabelWeights(attention, value, pooled, (intercept - mean @ weights).item())


def _fit_attention_to_regions(tokens: Tensor, regions: dict[int, Tensor], prior: Tensor) -> Tensor:
    indices = list(regions)[:MAX_REGION_IMAGES]
    region_tokens, masks = tokens[indices].float(), torch.stack([regions[index] for index in indices])
    change = torch.zeros_like(prior, requires_grad=True)

    def compute_loss() -> Tensor:
        maps = (region_tokens @ (prior + change)).softmax(1).view_as(masks)
        return (
            compute_region_loss(maps, masks, torch.tensor(True)).sum()
            + REGION_PENALTY * change.square().sum()
        )

    _minimize(compute_loss, [change])
    return prior + change.detach()


def _minimize(compute_loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=MAX_ITERATIONS, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        return loss

    optimizer.step(evaluate)
