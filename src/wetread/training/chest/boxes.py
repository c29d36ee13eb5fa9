"""Supervise an attention head with annotated boxes, and check its heat maps against them."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, softplus

from wetread.metrics.localization import Point
from wetread.networks.heads.findings import AttentionMember, FindingsNetwork, compute_heatmaps
from wetread.observations import OBSERVATIONS, OPACITIES
from wetread.records.heatmaps import Box, HeatMap
from wetread.training.chest.training_set import VALIDATION_FOLD, ChestTrainingSet, ImageBoxes
from wetread.training.data.batch_transforms import compute_sampling_grid
from wetread.training.data.feature_cache import FeatureCache

_SAMPLES_PER_PATCH_SIDE = 8
_MIN_COVERAGE = 0.3  # a box is supervised only if a visible patch has this coverage


def compute_box_coverage(
    boxes: Mapping[int, ImageBoxes], indices: Tensor, transforms: Tensor, grid: int
) -> Tensor:
    """Rasterize the boxes of a batch onto the patches of its augmented images.

    Args:
        boxes: The boxes by image index.
        indices: The images of the batch.
        transforms: The affine matrix of each image's augmentation.
        grid: The number of patches per side.

    Returns:
        How much of each patch a finding covers [batch, patches, 14], scaled to a maximum of 1.
    """
    coverage = torch.zeros(len(indices), grid**2, len(OBSERVATIONS))
    for row, index in enumerate(indices.tolist()):
        if index in boxes:
            masks = _rasterize_boxes(boxes[index], transforms[row], grid * _SAMPLES_PER_PATCH_SIDE)
            coverage[row] = avg_pool2d(masks.float(), _SAMPLES_PER_PATCH_SIDE).flatten(1).T
    return coverage / coverage.amax(1, keepdim=True).clamp(min=1e-6)


def compute_box_loss(attention_logits: Tensor, coverage: Tensor, is_absent: Tensor) -> Tensor:
    """Penalize attention outside a finding's boxes, and errors of the attention logits as a detector.

    Args:
        attention_logits: The logits of the visible patches [batch, patches, 14].
        coverage: The result of `compute_box_coverage` for those patches.
        is_absent: Whether each finding is known to be absent [batch, 14].

    Returns:
        The mean loss. No Finding is excluded.
    """
    outside_loss = -((attention_logits.softmax(1) * coverage).sum(1) + 1e-4).log()
    miss_loss = (softplus(-attention_logits) * coverage).sum(1) / coverage.sum(1).clamp(min=_MIN_COVERAGE)
    box_loss = (outside_loss + miss_loss).where(coverage.amax(1) > _MIN_COVERAGE, 0)
    false_positive_loss = softplus(attention_logits).mean(1).where(is_absent, 0)
    return (box_loss + false_positive_loss)[:, 1:].sum(1).mean() / len(OBSERVATIONS)


def find_held_out_peaks(
    network: FindingsNetwork, training_set: ChestTrainingSet, features: FeatureCache
) -> Iterator[tuple[str, Point, list[Box]]]:
    """Locate the heat map peak of each boxed finding, with a member that did not train on its image.

    Args:
        network: The trained ensemble.
        training_set: The images and their boxes.
        features: The tokens of those images.

    Yields:
        The finding, the peak, and the finding's boxes in that image.
    """
    folds = training_set.folds.where(training_set.folds != VALIDATION_FOLD, 0)
    for fold, member in enumerate(cast(list[AttentionMember], network.members)):
        indices = [index for index in training_set.boxes if folds[index] == fold]
        if not indices:
            continue
        heatmaps = features.map_tokens(partial(_predict_heatmaps, member), torch.tensor(indices))
        for index, image_heatmaps in zip(indices, heatmaps.numpy(), strict=True):
            annotated = training_set.boxes[index]
            for name in sorted({box.finding for box in annotated.boxes}):
                heatmap = HeatMap(name, "", image_heatmaps[OBSERVATIONS.index(name)], annotated.crop_box)
                yield name, heatmap.peak, [box.box for box in annotated.boxes if box.finding == name]


def _predict_heatmaps(member: AttentionMember, tokens: Tensor) -> Tensor:
    return compute_heatmaps(member.classify_patches(tokens)[1])


def _rasterize_boxes(annotated: ImageBoxes, transform: Tensor, size: int) -> Tensor:
    """Return one mask [size, size] per observation. A box of any opacity also marks Lung Opacity."""
    crop_start, crop_end = torch.tensor(annotated.crop_box).view(2, 2)
    points = crop_start + (crop_end - crop_start) * (compute_sampling_grid(transform[None], size)[0] + 1) / 2
    masks = torch.zeros(len(OBSERVATIONS), size, size, dtype=torch.bool)
    for box in annotated.boxes:
        start, end = torch.tensor(box.box).view(2, 2)
        is_inside = ((points >= start) & (points < end)).all(2)
        masks[OBSERVATIONS.index(box.finding)] |= is_inside
        if box.finding in OPACITIES:
            masks[OBSERVATIONS.index("Lung Opacity")] |= is_inside
    return masks
