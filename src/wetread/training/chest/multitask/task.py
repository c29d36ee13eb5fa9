"""The supervised training task of a multitask chest network."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from wetread.networks.heads.multitask import MultitaskNetwork
from wetread.observations import NO_FINDING
from wetread.recipes.multitask_settings import TeacherSettings
from wetread.recipes.recipe import Recipe
from wetread.training.chest.multitask.augmentation import AugmentedCrops, render_augmented_crops
from wetread.training.chest.multitask.losses import (
    compute_attribute_loss,
    compute_label_loss,
    compute_mask_loss,
    compute_region_loss,
    compute_weighted_mean,
)
from wetread.training.chest.multitask.training_set import MultitaskTrainingSet
from wetread.training.data.batch_transforms import warp_affine
from wetread.training.engine.fine_tuning import FineTuningTask

REGION_LOSS_WEIGHT = 0.35
ATTRIBUTE_LOSS_WEIGHT = 0.25
# The labels that a synthetic nodule and a synthetic mass make positive. Both make No Finding negative.
SYNTHETIC_LESION_LABELS = (("Lung Lesion", "Lung Opacity", "Nodule"), ("Lung Lesion", "Lung Opacity", "Mass"))


@dataclass(frozen=True)
class MultitaskBatch:
    """Augmented crops and their targets.

    Attributes:
        indices: The rows of the training set.
        crops: The network inputs and their geometry.
        is_synthetic: The labels [batch, labels] that a synthetic lesion makes positive.
    """

    indices: Tensor
    crops: AugmentedCrops
    is_synthetic: Tensor


class MultitaskTask(FineTuningTask[MultitaskBatch]):
    """Trains all heads and the encoder on the labels, regions, masks and attributes of a training set.

    A bias for each data set is added to the logits in training only. It absorbs the set's prevalence, so the
    encoder gains nothing by recognizing the set.

    Args:
        name: The stage's name.
        model: The network to train.
        settings: Its schedule and its encoder's settings.
        training_set: The images and targets, on the training device.
        sizes: The input sizes, of which each batch takes one.
        lesion_rate: The fraction of samples that receive a synthetic lesion.
    """

    def __init__(
        self,
        name: str,
        model: MultitaskNetwork,
        settings: Recipe | TeacherSettings,
        training_set: MultitaskTrainingSet,
        sizes: Sequence[int],
        lesion_rate: float,
    ) -> None:
        labels = training_set.labels
        self.source_bias = nn.Embedding(int(training_set.sources.max()) + 1, len(labels))
        nn.init.zeros_(self.source_bias.weight)
        network = nn.ModuleDict({"model": model, "source_bias": self.source_bias})
        super().__init__(name, network, settings, settings.encoder, training_set.sampling_weights)
        self.model = model
        self.training_set = training_set
        self.sizes = sizes
        self.lesion_rate = lesion_rate
        device = training_set.targets.device
        lesion_labels = [[label in names for label in labels] for names in SYNTHETIC_LESION_LABELS]
        self._lesion_labels = torch.tensor(lesion_labels, device=device)
        self._is_no_finding = torch.tensor([label == NO_FINDING for label in labels], device=device)

    def load_batch(self, indices: Tensor) -> MultitaskBatch:
        """Render augmented crops of the rows `indices`."""
        size = self.sizes[int(torch.randint(len(self.sizes), ()))]
        images, crops = self.training_set.images[indices], self.training_set.crops[indices]
        augmented = render_augmented_crops(images, crops, size, self.lesion_rate)
        lesions = augmented.lesions
        is_synthetic = self._lesion_labels[lesions.is_mass.long()] & lesions.is_present[:, None]
        return MultitaskBatch(indices, augmented, is_synthetic)

    def compute_loss(self, batch: MultitaskBatch) -> dict[str, Tensor]:
        """Return the losses of the labels, the maps, the anatomy masks and the attributes."""
        outputs = self.model(batch.crops.pixels)
        with torch.autocast(batch.crops.pixels.device.type, enabled=False):
            return self._compute_output_losses(outputs, batch)

    def _compute_output_losses(self, outputs: dict[str, Tensor], batch: MultitaskBatch) -> dict[str, Tensor]:
        data, indices = self.training_set, batch.indices
        logits = outputs["logits"] + self.source_bias(data.sources[indices])
        targets = self._add_synthetic_targets(data.targets[indices], batch)
        attributes = data.attributes[indices]
        attributes[:, 1] = batch.crops.is_mirrored

        mask_indices = data.anatomy_indices[indices]
        masks = warp_affine(data.anatomy[mask_indices], batch.crops.jitter, outputs["masks"].shape[-1]) / 255
        return {
            "labels": compute_label_loss(logits, targets, data.target_weights[indices]),
            "regions": REGION_LOSS_WEIGHT * self._compute_region_loss(outputs["maps"], batch),
            "masks": compute_weighted_mean(compute_mask_loss(outputs["masks"], masks), mask_indices > 0),
            "attributes": ATTRIBUTE_LOSS_WEIGHT * compute_attribute_loss(outputs["attributes"], attributes),
        }

    def _add_synthetic_targets(self, targets: Tensor, batch: MultitaskBatch) -> Tensor:
        is_made_abnormal = batch.crops.lesions.is_present[:, None] & self._is_no_finding
        return targets.masked_fill(batch.is_synthetic, 1).masked_fill(is_made_abnormal, 0)

    def _compute_region_loss(self, maps: Tensor, batch: MultitaskBatch) -> Tensor:
        data, grid_size = self.training_set, maps.shape[-1]
        region_indices = data.region_indices[batch.indices]
        regions = warp_affine(data.regions[region_indices], batch.crops.jitter, 2 * grid_size)
        regions = adaptive_avg_pool2d(regions, grid_size)
        lesion_masks = adaptive_avg_pool2d(batch.crops.lesions.masks, grid_size)
        regions = torch.where(batch.is_synthetic[..., None, None], lesion_masks, regions)
        # With a real and a synthetic lesion of one label, neither region is the whole truth.
        is_ambiguous = batch.is_synthetic & (data.targets[batch.indices] == 1)
        is_supervised = (regions.amax((2, 3)) > 0) & ~is_ambiguous
        is_outlined = data.is_region_outlined[region_indices] | batch.is_synthetic
        return compute_weighted_mean(compute_region_loss(maps, regions, is_outlined), is_supervised)
