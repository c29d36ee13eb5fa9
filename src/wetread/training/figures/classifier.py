"""Train the concept and attribute heads together with the encoder's tail, and calibrate them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, pad

from wetread.evaluation.calibration.concept_thresholds import tune_thresholds
from wetread.inference.figures.attributes import find_logit_slices
from wetread.inference.figures.concepts import (
    compute_concept_probabilities,
    find_exclusive_indices,
    select_concepts,
)
from wetread.inference.figures.config import FigureConfig
from wetread.networks.figures import AttentionHead, FigureNetwork
from wetread.networks.quantization import fake_quantize_weights
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.engine.fine_tuning import FineTuningTask
from wetread.training.engine.loop import fit
from wetread.training.engine.run import TrainingRun
from wetread.training.figures.attributes import (
    build_attribute_labels,
    calibrate_attributes,
    choose_refusal_threshold,
    compute_partial_label_loss,
)
from wetread.training.figures.targets import ConceptTargets
from wetread.training.figures.training_set import STATISTICS_SAMPLE_SIZE, FigureTrainingSet

# The asymmetric loss's settings for negatives (Ridnik et al., 2021).
_FOCUSING_EXPONENT = 4
_PROBABILITY_MARGIN = 0.05


@dataclass
class CalibrationResult:
    """The calibrated configuration, and the predictions for the figures that it was calibrated on."""

    config: FigureConfig
    concepts: Sequence[frozenset[str]] = ()
    attribute_logits: Tensor | None = None
    attribute_labels: Tensor | None = None


def compute_concept_loss(
    logits: Tensor, targets: Tensor, kind: str, prevalences: Tensor, exclusive_indices: Tensor
) -> Tensor:
    """Compute a multi-label loss.

    Args:
        logits: The logits [figures, concepts].
        targets: The targets, from 0 to 1.
        kind: The recipe's `concepts.loss`.
        prevalences: The fraction of figures that have each concept.
        exclusive_indices: The concepts that share a softmax. A figure with none of them adds no loss there.

    Returns:
        Each figure's sum over the concepts.
    """
    if kind == "asymmetric":
        shifted = (logits.sigmoid() - _PROBABILITY_MARGIN).clamp(min=0)
        losses = -targets * logsigmoid(logits) - (1 - targets) * shifted**_FOCUSING_EXPONENT * torch.log1p(
            -shifted
        )
    else:
        pos_weight = ((1 - prevalences) / prevalences).sqrt().clamp(min=1) if kind == "weighted" else None
        losses = binary_cross_entropy_with_logits(logits, targets, pos_weight=pos_weight, reduction="none")
    if len(exclusive_indices):
        exclusive_targets = targets[:, exclusive_indices]
        distribution = exclusive_targets / exclusive_targets.sum(1, keepdim=True).clamp(min=1)
        losses = losses.index_copy(
            1, exclusive_indices, -distribution * logits[:, exclusive_indices].log_softmax(1)
        )
    return losses.sum(1)


class _ClassifierBatch(NamedTuple):
    tokens: Tensor
    is_figure: Tensor  # false for a non-radiology image, whose other targets are placeholders
    concept_targets: Tensor | None
    attribute_labels: Tensor | None


class _ClassifierTask(FineTuningTask[_ClassifierBatch]):
    def __init__(
        self,
        run: TrainingRun,
        network: FigureNetwork,
        config: FigureConfig,
        training_set: FigureTrainingSet,
        features: FeatureCache,
        targets: ConceptTargets,
        attribute_labels: Tensor | None,
    ) -> None:
        modules = {"encoder": network.encoder, "head": network.head, "attribute_head": network.attribute_head}
        trained = nn.ModuleDict({name: module for name, module in modules.items() if module is not None})
        super().__init__(
            "concepts", trained, run.recipe, run.recipe.encoder, training_set.is_training.float()
        )
        self.validation_indices = training_set.validation_indices
        self._run = run
        self._figure_network = network
        self._config = config
        self._training_set = training_set
        self._features = features
        self._targets = targets
        self._attribute_labels = attribute_labels
        self._prevalences = run.to_device(targets.prevalences)
        exclusive = find_exclusive_indices(
            [concept.cui for concept in config.concepts], run.recipe.concepts.grouped
        )
        self._exclusive_indices = run.to_device(torch.tensor(exclusive, dtype=torch.int64))

    def sample_epoch(self, epoch: int) -> Tensor:
        indices, negatives = self.training_indices, self._training_set.negative_indices
        if len(negatives):
            count = math.ceil(self._run.recipe.attributes.negative_fraction * len(indices))
            indices = torch.cat([indices, negatives[torch.randperm(len(negatives))[:count]]])
        return indices[torch.randperm(len(indices))]

    def load_batch(self, indices: Tensor) -> _ClassifierBatch:
        run, settings, is_training = self._run, self._run.recipe.concepts, self.network.training
        tokens = self._features.load_tokens(indices, is_training)
        has_trunk = not isinstance(self._figure_network.trunk, nn.Identity)  # otherwise `tokens` are pixels
        if is_training and has_trunk and settings.patch_dropout:
            tokens = _drop_patches(tokens, settings.patch_dropout)
        is_figure = indices < len(self._training_set.examples)
        figure_indices = indices.where(is_figure, 0)
        concept_targets = attribute_labels = None
        if self._figure_network.head is not None:
            smoothing = settings.smoothing if is_training else 0
            concept_targets = run.to_device(self._targets.build_batch(figure_indices, smoothing))
        if self._attribute_labels is not None:
            attribute_labels = run.to_device(self._attribute_labels[figure_indices])
        return _ClassifierBatch(tokens, run.to_device(is_figure), concept_targets, attribute_labels)

    def compute_loss(self, batch: _ClassifierBatch) -> dict[str, Tensor]:
        network, recipe = self._figure_network, self._run.recipe
        tokens = network.encoder(batch.tokens)
        figure_losses: dict[str, Tensor] = {}
        losses = {}
        if network.head is not None and batch.concept_targets is not None:
            figure_losses |= self._compute_concept_losses(network.head(tokens).float(), batch.concept_targets)
        if network.attribute_head is not None and batch.attribute_labels is not None:
            logits = network.attribute_head(tokens).float()
            attribute_losses = [
                compute_partial_label_loss(logits[:, columns], batch.attribute_labels[:, columns])
                for columns in find_logit_slices(self._config.attributes).values()
            ]
            figure_losses["attributes"] = recipe.attributes.weight * torch.stack(attribute_losses).sum(0)
            refusal_loss = binary_cross_entropy_with_logits(logits[:, -1], (~batch.is_figure).float())
            losses["refusal"] = recipe.attributes.weight * refusal_loss
        return {name: loss.where(batch.is_figure, 0).mean() for name, loss in figure_losses.items()} | losses

    def _compute_concept_losses(self, logits: Tensor, targets: Tensor) -> dict[str, Tensor]:
        settings, count = self._run.recipe.concepts, len(self._config.concepts)
        losses = {
            "concepts": compute_concept_loss(
                logits[:, :count],
                targets[:, :count],
                settings.loss,
                self._prevalences[:count],
                self._exclusive_indices,
            )
        }
        if self._config.likely_words:
            word_losses = binary_cross_entropy_with_logits(
                logits[:, count:], targets[:, count:], reduction="none"
            )
            losses["words"] = settings.word_weight * word_losses.sum(1)
        return losses


def train_classifier(
    run: TrainingRun,
    network: FigureNetwork,
    config: FigureConfig,
    training_set: FigureTrainingSet,
    features: FeatureCache,
    targets: ConceptTargets,
) -> CalibrationResult:
    """Train the network's concept and attribute heads, and choose their thresholds.

    Args:
        run: The training run.
        network: The network, which is trained in place.
        config: The model's uncalibrated concepts and attributes.
        training_set: The images.
        features: The tokens of those images.
        targets: The concept targets of the figures.

    Returns:
        The calibrated configuration and the predictions behind it.

    Raises:
        WetreadError: If training diverges.
    """
    labels = None
    if config.attributes:
        labels = build_attribute_labels(
            [example.caption or "" for example in training_set.examples], config.attributes
        )
    _initialize_heads(network, training_set, features, targets)
    fit(run, _ClassifierTask(run, network, config, training_set, features, targets, labels))
    fake_quantize_weights(network.encoder)

    indices = training_set.calibration_indices
    result = CalibrationResult(config)
    if network.head is not None:
        logits = features.map_tokens(nn.Sequential(network.encoder, network.head), indices)
        result = _calibrate_concepts(config, logits, targets.build_batch(indices))
    if network.attribute_head is not None and labels is not None:
        logits = features.map_tokens(nn.Sequential(network.encoder, network.attribute_head), indices)
        settings = run.recipe.attributes
        calibration = {
            "attributes": calibrate_attributes(logits, labels[indices], config.attributes, settings),
            "refusal_threshold": choose_refusal_threshold(logits, settings),
        }
        result = CalibrationResult(
            result.config.model_copy(update=calibration), result.concepts, logits, labels[indices]
        )
    return result


@torch.no_grad()
def _initialize_heads(
    network: FigureNetwork, training_set: FigureTrainingSet, features: FeatureCache, targets: ConceptTargets
) -> None:
    for head in (network.head, network.attribute_head):
        if isinstance(head, AttentionHead):
            head.fit(
                features.map_tokens(
                    network.encoder, training_set.sample_training_indices(STATISTICS_SAMPLE_SIZE)
                )
            )
    if network.head is not None:
        network.head.out.weight.mul_(0.1)
        network.head.out.bias.copy_(targets.prevalences.logit())


def _calibrate_concepts(config: FigureConfig, logits: Tensor, targets: Tensor) -> CalibrationResult:
    settings, cuis = config.recipe.concepts, [concept.cui for concept in config.concepts]
    exclusive_indices = find_exclusive_indices(cuis, settings.grouped)
    probabilities = compute_concept_probabilities(logits[:, : len(cuis)].numpy(), exclusive_indices)
    thresholds = tune_thresholds(probabilities, targets[:, : len(cuis)].numpy() > 0, cuis, settings)
    concepts = [
        concept.model_copy(update={"threshold": round(threshold, 2)})
        for concept, threshold in zip(config.concepts, thresholds.tolist(), strict=True)
    ]
    predicted = [
        frozenset(compress(cuis, mask))
        for mask in select_concepts(probabilities, thresholds, exclusive_indices)
    ]
    return CalibrationResult(config.model_copy(update={"concepts": concepts}), predicted)


def _drop_patches(tokens: Tensor, dropout: float) -> Tensor:
    """Keep the first token and a random subset of the others, which is faster and regularizes."""
    batch_size, patch_count = tokens.shape[0], tokens.shape[1] - 1
    order = torch.rand(batch_size, patch_count, device=tokens.device).argsort(1)
    kept_indices = pad(1 + order[:, : max(1, round(patch_count * (1 - dropout)))], (1, 0))
    return tokens.take_along_dim(kept_indices[..., None], 1)
