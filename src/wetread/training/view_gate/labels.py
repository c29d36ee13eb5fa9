"""The view gate's targets and sampling weights. Figures are model-labelled, by rules on their captions."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wetread.datasets import Example, ExampleImage
from wetread.datasets.masks import LUNGS
from wetread.inference.chest.view_gate import ViewClass
from wetread.training.view_gate.task import ViewGateTrainingSet

MAX_YOUNG_CHILD_AGE = 8
MIN_ADULT_AGE = 16
# The fraction of training samples from each group of images, before groups without images are dropped.
GROUP_FRACTIONS = {
    "chest": 0.40,
    "chest with masks": 0.07,
    "chest of a child": 0.07,
    "chest in a figure": 0.05,  # few, but the only ones from many hospitals
    "lateral": 0.08,
    "other radiograph": 0.18,
    "other": 0.15,
}

_CHEST_CONCEPTS = {"C0817096", "C1996865"}  # chest; postero-anterior
_RADIOGRAPH = re.compile(r"x.?ray|radiogra|roentgen|\bcxr\b|\bfilm\b|skiagram", re.I)
_OTHER_MODALITY = re.compile(
    r"\b((ce|hr|md|cb|spe)?ct|mri?|pet|t[12]\w*|tdm|irm|tee|tte|axial|coronal|sagittal)\b"
    r"|tomogra|magnetic|ultraso|sonogra|\becho|\béchog|doppler|angiogra|arteriogra|scinti|mammogra",
    re.I,
)
_CHEST = re.compile(r"\bchest\b|\bcxr\b|thora[xc]", re.I)
_CHEST_ANATOMY = re.compile(
    r"lung|pulmon|pleur|pneumo|cardi|heart|mediastin|diaphragm|hil(ar|um)|bronch|trache|lobe|infiltrat"
    r"|opacit|effusion|consolidat|\bribs?\b|pacemaker|catheter|\btube\b|admission|esophag|scolio|clavic",
    re.I,
)
_LATERAL_OR_SPINE = re.compile(r"\blateral\b|\bprofile?\b|spine|vertebr", re.I)
_OTHER_BODY_PART = re.compile(
    r"abdom|pelvi|\bhip|knee|femur|femor|tibia|ankle|\bfoot|\bfeet|\bhands?\b|wrist|elbow|forearm|humer"
    r"|shoulder|skull|mandib|maxill|tooth|teeth|molar|panoram|periapical|cephalo|lumbar|cervical|finger",
    re.I,
)


def infer_view_class(example: Example, image: ExampleImage) -> ViewClass | None:
    """Return the class of `image`, or None if it may be a chest X-ray but nothing says so."""
    if image.view:
        return ViewClass.FRONTAL if image.view == "frontal" else ViewClass.LATERAL
    caption = example.caption or ""
    is_radiograph = _RADIOGRAPH.search(caption)
    if _OTHER_MODALITY.search(caption):
        return None if is_radiograph and _CHEST.search(caption) else ViewClass.OTHER
    if _CHEST.search(caption):
        return ViewClass.FRONTAL if is_radiograph and not _LATERAL_OR_SPINE.search(caption) else None
    if _CHEST_CONCEPTS & set(example.concepts) or _CHEST_ANATOMY.search(caption):
        return None
    return ViewClass.OTHER if _OTHER_BODY_PART.search(caption) or (caption and not is_radiograph) else None


def infer_group(example: Example, image: ExampleImage) -> str:
    """Return the key of `GROUP_FRACTIONS` for an image that has a class."""
    view_class, caption = infer_view_class(example, image), example.caption or ""
    if view_class is ViewClass.LATERAL:
        return "lateral"
    if view_class is ViewClass.OTHER:
        is_radiograph = _RADIOGRAPH.search(caption) and not _OTHER_MODALITY.search(caption)
        return "other radiograph" if is_radiograph else "other"
    if _encode_child_target(example) == 1:
        return "chest of a child"
    if any(mask.label == LUNGS for mask in image.masks):
        return "chest with masks"
    return "chest" if image.view else "chest in a figure"


def build_gate_training_set(
    rows: Sequence[tuple[Example, ExampleImage]], images: Tensor
) -> ViewGateTrainingSet:
    """Return the targets of `rows`, which all have a class, on the device of their `images`."""
    groups = [infer_group(example, image) if example.split == "train" else None for example, image in rows]
    group_sizes = Counter(groups)
    weights = [GROUP_FRACTIONS[group] / group_sizes[group] if group else 0.0 for group in groups]
    lungs = np.stack([_compute_lung_box(image) for _, image in rows])
    return ViewGateTrainingSet(
        images=images,
        classes=torch.tensor([infer_view_class(*row) for row in rows], device=images.device),
        lungs=torch.from_numpy(lungs).to(images.device),
        is_child=torch.tensor([_encode_child_target(example) for example, _ in rows], device=images.device),
        sampling_weights=torch.tensor(weights, device=images.device),
    )


def _encode_child_target(example: Example) -> float:
    """Return 1 for a young child, 0 for an adult, and NaN for an older child or a figure."""
    if example.is_child or (example.age is not None and example.age <= MAX_YOUNG_CHILD_AGE):
        return 1.0
    if example.caption or (example.age is not None and example.age < MIN_ADULT_AGE):
        return math.nan
    return 0.0


def _compute_lung_box(image: ExampleImage) -> NDArray[np.float32]:
    """Return the affine map from the bounding box of the lung masks to the image, or NaN without masks."""
    mask = image.decode_mask(LUNGS)
    if mask is None or not mask.any():
        return np.full((3, 3), np.nan, np.float32)
    box = np.eye(3, dtype=np.float32)
    for axis in (0, 1):  # x, then y
        is_covered = mask.any(axis)
        start, stop = (np.flatnonzero(is_covered)[[0, -1]] + (0, 1)) / is_covered.size
        box[axis, axis], box[axis, 2] = stop - start, start + stop - 1
    return box
