"""Train the findings ensemble by cross-validation, so that each image gets a held-out prediction."""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from wetread.networks.heads.findings import AttentionMember, EnsembleMember, FindingsNetwork
from wetread.networks.pooling import ALL_PATCHES
from wetread.observations import OBSERVATIONS
from wetread.training.chest.boxes import compute_box_coverage, compute_box_loss
from wetread.training.chest.training_set import STATISTICS_SAMPLE_SIZE, ChestTrainingSet
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.data.selection import find_indices
from wetread.training.engine.loop import fit
from wetread.training.engine.run import TrainingRun
from wetread.training.engine.task import TrainingTask

MAX_POS_WEIGHT = 50  # upper bound of the BCE loss's pos_weight


@dataclass(frozen=True)
class _Supervision:
    """The targets and logit offsets [images, 14], and the weight of each observation's positives."""

    targets: Tensor
    logit_offsets: Tensor
    pos_weight: Tensor


class _FindingsBatch(NamedTuple):
    tokens: Tensor
    targets: Tensor
    logit_offsets: Tensor
    box_coverage: Tensor | None


class _FindingsTask(TrainingTask[_FindingsBatch]):
    """Trains one ensemble member on all folds but its own."""

    def __init__(
        self,
        run: TrainingRun,
        fold: int,
        member: EnsembleMember,
        training_set: ChestTrainingSet,
        features: FeatureCache,
        supervision: _Supervision,
    ) -> None:
        indices = find_indices(training_set.is_training & (training_set.folds != fold))
        repeat_counts = training_set.compute_repeat_counts(run.recipe.data.upsample)
        super().__init__(
            f"fold {fold + 1}",
            member,
            run.recipe,
            indices.repeat_interleave(repeat_counts[indices]),
            training_set.validation_indices,
            encoder_learning_rate=run.recipe.encoder.learning_rate,
        )
        self._run = run
        self._settings = run.recipe.head
        self._member = member
        self._boxes = training_set.boxes
        self._features = features
        self._supervision = supervision
        self._pos_weight = run.to_device(supervision.pos_weight)

    def load_batch(self, indices: Tensor) -> _FindingsBatch:
        tokens, transforms = self._features.load_tokens_with_transforms(indices, self.network.training)
        coverage = None
        if self._settings.boxes:
            grid = math.isqrt(self._member.standardise.patch_count)
            coverage = self._run.to_device(compute_box_coverage(self._boxes, indices, transforms, grid))
        targets = self._run.to_device(self._supervision.targets[indices])
        logit_offsets = self._run.to_device(self._supervision.logit_offsets[indices])
        return _FindingsBatch(tokens, targets, logit_offsets, coverage)

    def compute_loss(self, batch: _FindingsBatch) -> dict[str, Tensor]:
        losses = {}
        if isinstance(self._member, AttentionMember):
            patches = self._sample_patches()
            logits, attention_logits = self._member.classify_patches(batch.tokens, patches)
            if batch.box_coverage is not None:
                box_loss = compute_box_loss(
                    attention_logits, batch.box_coverage[:, patches], batch.targets == 0
                )
                losses["boxes"] = self._settings.boxes * box_loss
        else:
            logits = self._member(batch.tokens)
        losses["labels"] = binary_cross_entropy_with_logits(
            logits + batch.logit_offsets,
            batch.targets.nan_to_num(),
            weight=batch.targets.isfinite().float(),
            pos_weight=self._pos_weight,
        )
        return losses

    def _sample_patches(self) -> Tensor | slice:
        dropout, patch_count = self._settings.patch_dropout, self._member.standardise.patch_count
        if not (dropout and self.network.training):
            return ALL_PATCHES
        kept_count = max(1, round(patch_count * (1 - dropout)))
        return self._run.to_device(torch.randperm(patch_count)[:kept_count])


def train_findings(
    run: TrainingRun, network: FindingsNetwork, training_set: ChestTrainingSet, features: FeatureCache
) -> tuple[Tensor, Tensor]:
    """Train each member of the ensemble.

    Args:
        run: The training run.
        network: The ensemble, which is trained in place.
        training_set: The images and labels.
        features: The tokens of those images.

    Returns:
        The logits [images, 14], and for each image whether they are from members that did not train on it.
    """
    supervision = _build_supervision(run, training_set)
    if run.recipe.start:
        supervision = _add_distillation_targets(run, network, training_set, features, supervision)
    members = cast(list[EnsembleMember], network.members)
    logits = torch.zeros_like(training_set.targets)
    uses_ensemble_mean = ~training_set.is_training | (training_set.folds >= len(members))
    for fold, member in enumerate(members):
        if not run.recipe.start:
            sample = training_set.sample_training_indices(STATISTICS_SAMPLE_SIZE)
            member.standardise.fit(features.map_tokens(member.encoder, sample))
        fit(run, _FindingsTask(run, fold, member, training_set, features, supervision))
        for mask, weight in ((training_set.folds == fold, 1), (uses_ensemble_mean, 1 / len(members))):
            if mask.any():
                logits[mask] += weight * features.map_tokens(member, find_indices(mask))
    return logits, training_set.folds < len(members)


def _build_supervision(run: TrainingRun, training_set: ChestTrainingSet) -> _Supervision:
    targets, sources, is_training = training_set.targets, training_set.sources, training_set.is_training
    pos_weight = torch.ones(len(OBSERVATIONS))
    if run.recipe.head.loss == "weighted":
        pos_weight = (1 / _compute_odds(targets[is_training])).clamp(1 / MAX_POS_WEIGHT, MAX_POS_WEIGHT)
    # With each data set's log-odds added to the logits, a member gains nothing by recognizing the hospital.
    source_odds = torch.stack(
        [
            _compute_odds(targets[is_training & (sources == source)])
            for source in range(int(sources.max()) + 1)
        ]
    )
    return _Supervision(targets, (pos_weight * source_odds).log()[sources], pos_weight)


def _add_distillation_targets(
    run: TrainingRun,
    network: FindingsNetwork,
    training_set: ChestTrainingSet,
    features: FeatureCache,
    supervision: _Supervision,
) -> _Supervision:
    """Where the new data has no label or too few cases, use the starting model's prediction as the target."""
    targets, offsets = supervision.targets, supervision.logit_offsets.clone()
    initial_logits = features.map_tokens(network.classify_tokens)
    held_out = targets[training_set.folds < len(network.members)]
    is_rare = torch.minimum((held_out == 1).sum(0), (held_out == 0).sum(0)) < run.recipe.head.min_positives
    # Shift the offsets until the mean probability equals the new prevalence, so that only ranks are learned.
    shifts = torch.linspace(-6, 6, 49)
    for source in training_set.sources.unique():
        mask = training_set.is_training & (training_set.sources == source)
        probabilities = (initial_logits[mask] + offsets[mask] + shifts.view(-1, 1, 1)).sigmoid()
        errors = (probabilities - targets[mask]).nansum(1).abs()
        is_shifted = (errors.amax(0) > 0) & ~is_rare
        offsets[training_set.sources == source] += shifts[errors.argmin(0)].where(is_shifted, 0)
    targets = torch.where(is_rare | targets.isnan(), (initial_logits + offsets).sigmoid(), targets)
    return _Supervision(targets, offsets, supervision.pos_weight)


def _compute_odds(targets: Tensor) -> Tensor:
    return ((targets == 1).sum(0) + 1) / ((targets == 0).sum(0) + 1)
