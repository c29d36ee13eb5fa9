"""Distill the mean of several teacher networks into the network that is exported."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, smooth_l1_loss

from wetread.networks.heads.multitask import MultitaskNetwork
from wetread.recipes.recipe import Recipe
from wetread.training.chest.multitask.augmentation import render_crops
from wetread.training.chest.multitask.losses import (
    compute_label_loss,
    compute_map_divergence,
    compute_weighted_mean,
)
from wetread.training.chest.multitask.task import MultitaskBatch, MultitaskTask
from wetread.training.chest.multitask.training_set import MultitaskTrainingSet
from wetread.training.data.batch_transforms import warp_affine
from wetread.training.engine.run import TrainingRun

MAP_SIZE = 28
MASK_SIZE = 112
PREDICTION_BATCH_SIZE = 64
# The weights of the supervised losses beside the teachers' targets, and of the distillation losses.
LOSS_WEIGHTS = {
    "labels": 0.2,
    "regions": 0.6,
    "masks": 0.5,
    "attributes": 0.6,
    "teacher labels": 1.0,
    "teacher logits": 0.03,
    "teacher maps": 0.6,
    "teacher masks": 3.0,
    "teacher embedding": 1.5,
}
MIN_MAP_WEIGHT = 0.02  # the weight of the map of a finding that the teachers rule out


@dataclass(frozen=True)
class TeacherOutputs:
    """A teacher's outputs for every row of the training set, on unaugmented crops.

    Attributes:
        logits: [rows, labels].
        maps: [rows, labels, `MAP_SIZE`, `MAP_SIZE`].
        masks: Probabilities [rows, 2, `MASK_SIZE`, `MASK_SIZE`].
        embedding: [rows, width], standardized.
        patch_count: The number of patches that the maps and masks were computed from.
    """

    logits: Tensor
    maps: Tensor
    masks: Tensor
    embedding: Tensor
    patch_count: int


def predict_batches(
    run: TrainingRun, model: MultitaskNetwork, training_set: MultitaskTrainingSet, rows: Tensor, size: int
) -> Iterator[dict[str, Tensor]]:
    """Yield the outputs of `model` for the unaugmented crops of `rows` at `size`, one batch at a time."""
    for indices in rows.split(PREDICTION_BATCH_SIZE):
        pixels = render_crops(training_set.images[indices], training_set.crops[indices], size)
        with torch.no_grad(), torch.compiler.set_stance("force_eager"), run.accelerator.autocast():
            outputs = model(pixels)
        yield outputs


def predict_teacher_outputs(
    run: TrainingRun, model: MultitaskNetwork, training_set: MultitaskTrainingSet, size: int
) -> TeacherOutputs:
    """Run the trained teacher `model` at its input `size` on all rows of `training_set`."""
    logits, maps, masks, embeddings = [], [], [], []
    rows = torch.arange(len(training_set.images), device=run.device)
    for outputs in predict_batches(run, model, training_set, rows, size):
        batch_maps = interpolate(outputs["maps"], MAP_SIZE, mode="bilinear")
        logits.append(outputs["logits"])
        maps.append((batch_maps / batch_maps.sum((2, 3), keepdim=True)).half())
        masks.append(interpolate(outputs["masks"], MASK_SIZE, mode="bilinear").sigmoid().half())
        embeddings.append(outputs["embedding"].float())
    embedding = torch.cat(embeddings)
    embedding = (embedding - embedding.mean(0)) / (embedding.std(0) + 1e-6)
    patch_count = outputs["tokens"].shape[1]
    return TeacherOutputs(torch.cat(logits), torch.cat(maps), torch.cat(masks), embedding, patch_count)


def combine_teacher_outputs(teachers: Sequence[TeacherOutputs]) -> TeacherOutputs:
    """Average the outputs of `teachers`. A teacher with a finer grid weighs more in maps and masks."""
    patch_count = sum(teacher.patch_count for teacher in teachers)
    return TeacherOutputs(
        logits=torch.stack([teacher.logits for teacher in teachers]).mean(0),
        maps=torch.stack([t.maps * (t.patch_count / patch_count) for t in teachers]).sum(0),
        masks=torch.stack([t.masks * (t.patch_count / patch_count) for t in teachers]).sum(0),
        embedding=torch.cat([teacher.embedding for teacher in teachers], dim=1),
        patch_count=patch_count,
    )


class DistillationTask(MultitaskTask):
    """Trains a student on the teachers' logits, maps, masks and embeddings, beside the true targets.

    The teachers also supply targets for the labels that an image's data set does not give.

    Args:
        model: The student.
        recipe: Its schedule, its encoder and the multitask settings.
        training_set: The images and targets, on the training device.
        teacher: The combined outputs of the teachers.
    """

    def __init__(
        self,
        model: MultitaskNetwork,
        recipe: Recipe,
        training_set: MultitaskTrainingSet,
        teacher: TeacherOutputs,
    ) -> None:
        settings = recipe.multitask
        sizes = settings.training_sizes or [recipe.encoder.size]
        super().__init__("student", model, recipe, training_set, sizes, settings.synthetic_lesions)
        self.teacher = teacher
        self.projection = nn.Linear(model.findings.pooled.in_features, teacher.embedding.shape[1])
        self.network.add_module("projection", self.projection)

    def _compute_output_losses(self, outputs: dict[str, Tensor], batch: MultitaskBatch) -> dict[str, Tensor]:
        teacher, indices, jitter = self.teacher, batch.indices, batch.crops.jitter
        logits, teacher_logits = outputs["logits"], teacher.logits[indices]
        probabilities = self._add_synthetic_targets(teacher_logits.sigmoid(), batch)
        is_unchanged = ~batch.crops.lesions.is_present[:, None]  # the teachers saw no synthetic lesion
        logit_losses = smooth_l1_loss(logits, teacher_logits, reduction="none")
        maps = warp_affine(teacher.maps[indices], jitter, outputs["maps"].shape[-1])
        map_weights = (probabilities + MIN_MAP_WEIGHT) * is_unchanged * ~self._is_no_finding
        masks = warp_affine(teacher.masks[indices], jitter, outputs["masks"].shape[-1]).clamp(0, 1)
        embedding = self.projection(outputs["embedding"].float())
        losses = super()._compute_output_losses(outputs, batch) | {
            "teacher labels": compute_label_loss(logits, probabilities, torch.ones_like(logits)),
            "teacher logits": (logit_losses * is_unchanged).sum(1).mean(),
            "teacher maps": compute_weighted_mean(compute_map_divergence(outputs["maps"], maps), map_weights),
            "teacher masks": binary_cross_entropy_with_logits(outputs["masks"], masks),
            "teacher embedding": smooth_l1_loss(embedding, teacher.embedding[indices]),
        }
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}
