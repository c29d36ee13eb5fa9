"""Collect the labels, regions, anatomy masks and attributes of training images as arrays."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.datasets import Example, ExampleImage
from wetread.datasets.example import ManualCode
from wetread.datasets.masks import HEART, LUNGS
from wetread.datasets.targets import encode_targets, get_label_states
from wetread.observations import OPACITIES
from wetread.records.heatmaps import Box

REGION_SIZE = 112
ANATOMY_SIZE = 256
EXPERT_LABEL_WEIGHT = 2.0

# The maps that a finding's box or mask supervises besides its own. RSNA's opacities are airspace opacities.
RELATED_MAPS = dict.fromkeys(OPACITIES, ("Lung Opacity",)) | {
    "Lung Opacity": ("Consolidation", "Pneumonia"),
    "Pneumonia": ("Lung Opacity", "Consolidation"),
}
# Generous ranges, as fractions of the chest crop. The patient's right is the image's left.
SIDE_RANGES = {"right": (0.0, 0.52), "left": (0.48, 1.0), "bilateral": (0.0, 1.0), None: (0.0, 1.0)}
ZONE_RANGES = {"upper": (0.0, 0.45), "middle": (0.25, 0.68), "lower": (0.45, 1.0), None: (0.0, 1.0)}


@dataclass(frozen=True)
class ImageAnnotations:
    """What one frontal image teaches.

    Attributes:
        targets: 1, 0 or NaN for each label.
        target_weights: Each target's weight in the loss.
        attributes: AP view, mirrored and age in years; NaN where unknown.
        outlines: By label index, a uint8 mask over the image from boxes and segmentation masks.
        coded_regions: By label index, a uint8 mask over the chest crop from coded sides and zones.
        anatomy: The lung and heart masks [2, side, side] over the image, if it has them.
    """

    targets: NDArray[np.float32]
    target_weights: NDArray[np.float32]
    attributes: tuple[float, float, float]
    outlines: dict[int, NDArray[np.uint8]]
    coded_regions: dict[int, NDArray[np.uint8]]
    anatomy: NDArray[np.uint8] | None


def collect_annotations(example: Example, image: ExampleImage, labels: Sequence[str]) -> ImageAnnotations:
    """Return the annotations of one frontal `image` of `example`, for the findings named in `labels`.

    Raises:
        InputError: If a mask file cannot be decoded.
    """
    targets = encode_targets(get_label_states(example), labels)
    weights = [EXPERT_LABEL_WEIGHT if label in example.expert_labels else 1.0 for label in labels]
    is_ap = math.nan if example.position is None else float(example.position == "AP")
    age = math.nan if example.age is None else example.age
    outlines = _draw_outlines(image)
    candidates = {index: label for index, label in enumerate(labels) if targets[index] != 0}
    coded_regions = {index: _draw_coded_region(example.codes, label) for index, label in candidates.items()}
    return ImageAnnotations(
        targets=targets,
        target_weights=np.array(weights, np.float32),
        attributes=(is_ap, 0.0, age),
        outlines={index: outlines[label] for index, label in candidates.items() if label in outlines},
        coded_regions={index: region for index, region in coded_regions.items() if region is not None},
        anatomy=_decode_anatomy(image),
    )


def _draw_outlines(image: ExampleImage) -> dict[str, NDArray[np.uint8]]:
    masks: defaultdict[str, list[NDArray[np.uint8]]] = defaultdict(list)
    for marked in image.boxes:
        for label in filter(None, (marked.finding, marked.subtype, *RELATED_MAPS.get(marked.finding, ()))):
            masks[label].append(_draw_box(marked.box))
    for mask in image.masks:
        if mask.label not in (LUNGS, HEART):
            masks[mask.label].append(_reduce_mask(mask.decode(), REGION_SIZE))
    return {label: np.max(parts, axis=0) for label, parts in masks.items()}


def _draw_coded_region(codes: Sequence[ManualCode], label: str) -> NDArray[np.uint8] | None:
    """Return the union of the coded positions of `label`, or None if that would be the whole crop."""
    ranges = [(SIDE_RANGES[code.side], ZONE_RANGES[code.zone]) for code in codes if label in code.findings]
    if not ranges:
        return None
    region = np.max(
        [_draw_box((left, top, right, bottom)) for (left, right), (top, bottom) in ranges], axis=0
    )
    return None if region.all() else region


def _draw_box(box: Box) -> NDArray[np.uint8]:
    left, top, right, bottom = (REGION_SIZE * max(0, edge) for edge in box)
    mask = np.zeros((REGION_SIZE, REGION_SIZE), np.uint8)
    mask[math.floor(top) : math.ceil(bottom), math.floor(left) : math.ceil(right)] = 255
    return mask


def _decode_anatomy(image: ExampleImage) -> NDArray[np.uint8] | None:
    lungs, heart = image.decode_mask(LUNGS), image.decode_mask(HEART)
    if lungs is None or heart is None:
        return None
    return np.stack([_reduce_mask(lungs, ANATOMY_SIZE), _reduce_mask(heart, ANATOMY_SIZE)])


def _reduce_mask(mask: NDArray[np.bool_], size: int) -> NDArray[np.uint8]:
    """Return the covered fraction of each pixel of a square with side `size`, from 0 to 255."""
    return np.asarray(PIL.Image.fromarray(mask).convert("L").resize((size, size), PIL.Image.Resampling.BOX))
