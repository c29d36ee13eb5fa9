"""Assemble the tensors that a multitask chest network trains on, and choose the held-out studies."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wetread.datasets import Example
from wetread.observations import NO_FINDING
from wetread.training.chest.multitask.annotations import ANATOMY_SIZE, REGION_SIZE, ImageAnnotations
from wetread.training.data.batch_transforms import warp_affine

MAX_HELD_OUT_FRACTION = 0.2
MIN_STUDIES_TO_SPARE = 1000  # a smaller data set that has a validation split keeps all its training studies
ABNORMAL_SAMPLING_FACTOR = 2.2
MULTILABEL_SAMPLING_FACTOR = 2.0  # for a data set with positives of at least MIN_MULTILABEL_COUNT findings
MIN_MULTILABEL_COUNT = 8
ANATOMY_SAMPLING_FACTOR = 6.0
WARP_BATCH_SIZE = 256


@dataclass(frozen=True)
class MultitaskTrainingSet:
    """One row for each frontal image. Regions and anatomy masks cover the chest crop, not the whole image.

    Attributes:
        labels: The names of the findings, in the order of the network's logits.
        images: Whole images [rows, side, side] as uint8.
        crops: The affine map [rows, 3, 3] from the chest crop to the image, both scaled to [-1, 1].
        sources: The index of each row's data set.
        sampling_weights: Each row's relative frequency in training; 0 for a held-out row.
        targets: 1, 0 or NaN for unknown, [rows, labels].
        target_weights: Each target's weight in the loss.
        attributes: AP view, mirrored and age in years, [rows, 3]; NaN where unknown.
        region_indices: For each target, its index in `regions`.
        regions: Masks [count, side, side] as uint8 of where a finding is. The first is empty.
        is_region_outlined: Whether a region is a box or a mask, and not only a side or a zone.
        anatomy_indices: For each row, its index in `anatomy`.
        anatomy: Lung and heart masks [count, 2, side, side] as uint8. The first pair is empty.
    """

    labels: tuple[str, ...]
    images: Tensor
    crops: Tensor
    sources: Tensor
    sampling_weights: Tensor
    targets: Tensor
    target_weights: Tensor
    attributes: Tensor
    region_indices: Tensor
    regions: Tensor
    is_region_outlined: Tensor
    anatomy_indices: Tensor
    anatomy: Tensor


def build_training_set(
    labels: Sequence[str],
    examples: Sequence[Example],
    annotations: Sequence[ImageAnnotations],
    images: Tensor,
    crops: Tensor,
    is_held_out: Sequence[bool],
) -> MultitaskTrainingSet:
    """Put the annotations on the device of `images`, in the coordinates of the chest crops.

    Args:
        labels: The names of the findings.
        examples: Each row's study.
        annotations: Each row's annotations.
        images: Each row's image, as uint8.
        crops: Each row's affine map from the chest crop to the image.
        is_held_out: Whether a row is kept out of training.
    """

    def to_tensor(values: Sequence[Any], dtype: type[np.generic]) -> Tensor:
        return torch.from_numpy(np.array(values, dtype)).to(images.device)

    source_names = sorted({example.source for example in examples})
    sources = to_tensor([source_names.index(example.source) for example in examples], np.int64)
    targets = to_tensor([row.targets for row in annotations], np.float32)
    region_indices, regions, is_region_outlined = _stack_regions(annotations, crops, len(labels))

    anatomy_by_row = {index: row.anatomy for index, row in enumerate(annotations) if row.anatomy is not None}
    empty_anatomy = np.zeros((2, ANATOMY_SIZE, ANATOMY_SIZE), np.uint8)
    anatomy = _crop_masks([empty_anatomy, *anatomy_by_row.values()], crops[[0, *anatomy_by_row]])
    anatomy_indices = torch.zeros_like(sources)
    anatomy_indices[list(anatomy_by_row)] = torch.arange(1, len(anatomy), device=images.device)
    # Images with anatomy masks are few, so they are sampled more often, with their labels weighted down.
    anatomy_factors = torch.where(anatomy_indices > 0, ANATOMY_SAMPLING_FACTOR, 1.0)
    sampling_weights = _compute_sampling_weights(labels, targets, sources) * anatomy_factors
    target_weights = to_tensor([row.target_weights for row in annotations], np.float32)
    return MultitaskTrainingSet(
        labels=tuple(labels),
        images=images,
        crops=crops,
        sources=sources,
        sampling_weights=sampling_weights * ~to_tensor(is_held_out, np.bool_),
        targets=targets,
        target_weights=target_weights / anatomy_factors[:, None],
        attributes=to_tensor([row.attributes for row in annotations], np.float32),
        region_indices=region_indices,
        regions=regions,
        is_region_outlined=is_region_outlined,
        anatomy_indices=anatomy_indices,
        anatomy=anatomy,
    )


def select_held_out(examples: Sequence[Example], min_validation_count: int, seed: int) -> list[bool]:
    """Choose the studies that calibrate a model and do not train it.

    Args:
        examples: Training and validation studies.
        min_validation_count: A data set with fewer validation studies gives up training patients too.
        seed: The seed of that choice.

    Returns:
        For each example, whether it is held out.
    """
    splits_by_source = defaultdict(list)
    for example in examples:
        splits_by_source[example.source].append(example.split)
    fractions = {}
    for source, splits in splits_by_source.items():
        training_count, validation_count = splits.count("train"), splits.count("val")
        if training_count >= MIN_STUDIES_TO_SPARE or not validation_count:
            fractions[source] = min(
                MAX_HELD_OUT_FRACTION, (min_validation_count - validation_count) / training_count
            )
    return [
        example.split == "val"
        or zlib.crc32(f"{seed} {example.patient}".encode()) / 2**32 < fractions.get(example.source, 0)
        for example in examples
    ]


def _compute_sampling_weights(labels: Sequence[str], targets: Tensor, sources: Tensor) -> Tensor:
    """Favor abnormal images, and data sets that label many findings."""
    is_positive = targets[:, [label != NO_FINDING for label in labels]] == 1
    weights = torch.where(is_positive.any(1), ABNORMAL_SAMPLING_FACTOR, 1.0)
    for source in sources.unique():
        if is_positive[sources == source].any(0).sum() >= MIN_MULTILABEL_COUNT:
            weights[sources == source] *= MULTILABEL_SAMPLING_FACTOR
    return weights


def _stack_regions(
    annotations: Sequence[ImageAnnotations], crops: Tensor, label_count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return `region_indices`, `regions` and `is_region_outlined`. An outline replaces a coded region."""
    indices = np.zeros((len(annotations), label_count), np.int64)
    masks, rows, is_outlined = [np.zeros((REGION_SIZE, REGION_SIZE), np.uint8)], [0], [False]
    for row, annotation in enumerate(annotations):
        for label_index, mask in (annotation.coded_regions | annotation.outlines).items():
            indices[row, label_index] = len(masks)
            masks.append(mask)
            rows.append(row)
            is_outlined.append(label_index in annotation.outlines)
    outlined = torch.tensor(is_outlined, device=crops.device)
    transforms = torch.where(outlined[:, None, None], crops[rows], torch.eye(3, device=crops.device))
    regions = _crop_masks([mask[None] for mask in masks], transforms)[:, 0]
    return torch.from_numpy(indices).to(crops.device), regions, outlined


def _crop_masks(masks: Sequence[NDArray[np.uint8]], transforms: Tensor) -> Tensor:
    stacked = torch.from_numpy(np.stack(masks)).to(transforms.device)
    batches = zip(stacked.split(WARP_BATCH_SIZE), transforms.split(WARP_BATCH_SIZE), strict=True)
    return torch.cat(
        [warp_affine(batch, affine, batch.shape[-1]).round().byte() for batch, affine in batches]
    )
