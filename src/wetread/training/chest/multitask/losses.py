"""Loss functions of the multitask chest model. A NaN target is unknown and contributes nothing."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from wetread.networks.heads.multitask import AGE_SCALE_YEARS

EPSILON = 1e-8
REGION_COVERAGE_WEIGHT = 0.3


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Return the mean of `values` under `weights`, or 0 if all weights are 0."""
    return (values * weights).sum() / weights.sum().clamp(min=1)


def compute_label_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the binary cross-entropy, weighted, summed over labels and averaged over the batch."""
    losses = binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return (losses * weights * ~targets.isnan()).sum(1).mean()


def compute_attribute_loss(attributes: Tensor, targets: Tensor) -> Tensor:
    """Return the loss of the AP view and mirroring logits and of the age, all given as [batch, 3]."""
    classification_loss = compute_label_loss(
        attributes[:, :2], targets[:, :2], torch.ones_like(targets[:, :2])
    )
    age_error = (attributes[:, 2] - targets[:, 2].nan_to_num()) / AGE_SCALE_YEARS
    age_losses = smooth_l1_loss(age_error, torch.zeros_like(age_error), reduction="none")
    return classification_loss + (age_losses * ~targets[:, 2].isnan()).mean()


def compute_map_divergence(maps: Tensor, target_maps: Tensor) -> Tensor:
    """Return the Kullback-Leibler divergence of each of `maps` from its normalized target."""
    target_maps = (target_maps + EPSILON) / (target_maps + EPSILON).sum((-2, -1), keepdim=True)
    return (target_maps * (target_maps.log() - (maps + EPSILON).log())).sum((-2, -1))


def compute_region_loss(maps: Tensor, regions: Tensor, is_outlined: Tensor) -> Tensor:
    """Return a loss for each attention map that is low when the map lies inside its region.

    Args:
        maps: Attention maps [..., grid, grid] that sum to 1.
        regions: The fraction of each patch that lies inside the region, of the same shape.
        is_outlined: Whether the region is a box or a mask, which the map should also cover. Otherwise it
            is only a side or a zone.
    """
    regions = regions / regions.amax((-2, -1), keepdim=True).clamp(min=EPSILON)
    inside_fraction = (maps * regions).sum((-2, -1))
    coverage_loss = is_outlined * compute_map_divergence(maps, regions)
    return -(inside_fraction + 1e-3).log() + REGION_COVERAGE_WEIGHT * coverage_loss


def compute_mask_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the sum of cross-entropy and Dice loss for each image of masks [batch, masks, side, side]."""
    probabilities = logits.sigmoid()
    dice = 2 * (probabilities * targets).sum((2, 3)) / ((probabilities + targets).sum((2, 3)) + 1)
    cross_entropy = binary_cross_entropy_with_logits(logits, targets, reduction="none").mean((2, 3))
    return (cross_entropy + 1 - dice).mean(1)
