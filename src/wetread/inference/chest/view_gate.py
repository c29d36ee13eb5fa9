"""The view gate decides from the pixels whether an image is a whole frontal chest, and locates the chest."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.imaging import Image
from wetread.imaging.arrays import find_unreadable_cause
from wetread.imaging.transforms.affine import ImageTransform, RotatedBox
from wetread.imaging.transforms.preprocess import compute_crop_box, preprocess_image
from wetread.inference.backends.onnx_runtime import open_graph
from wetread.records.heatmaps import Box

GATE_FILE = "gate.onnx"

# Classes 0 to 7 are a frontal chest: its counterclockwise quarter turns, plus 4 if it is inverted.
POSE_COUNT = 8


class ViewClass(IntEnum):
    """Indices into the gate's logits. A gate of model format 1 or 2 has no `PARTIAL` class."""

    FRONTAL = 0
    LATERAL = 8
    OTHER = 9
    PARTIAL = 10


CLASS_COUNT = max(ViewClass) + 1

# The chest crop in the coordinates of the lung box, which spans -1 to 1. It has a margin for the chest wall,
# and a larger one at the bottom, where fluid shortens the visible lung.
LUNGS_TO_CHEST = np.array([[1.16, 0, 0], [0, 1.24, 0.07], [0, 0, 1]])

FRONTAL_THRESHOLD = 0.9  # minimum probability of an upright chest, whole or partial
PARTIAL_THRESHOLD = 0.25
CHILD_THRESHOLD = 0.9
MIN_IMAGE_SIDE = 112  # pixels
MIN_CHEST_SIDE = 96  # pixels
MAX_COLORED_FRACTION = 0.5
# A chest that is smaller or more tilted than this is located again, in a crop around the first estimate.
MIN_CHEST_AREA = 0.45
MAX_TILT_DEGREES = 8.0
REFINEMENT_ZOOM = 1.15

SYMMETRIC_TO_FRACTIONS = np.array([[0.5, 0, 0.5], [0, 0.5, 0.5], [0, 0, 1]])


@dataclass(frozen=True)
class ViewResult:
    """What the view gate found in one image.

    Attributes:
        frontal: The upright pixels, with bone bright, if the image is a whole frontal chest.
        reason: Why the image is refused, if `frontal` is None.
        lateral: The pixels, if the image looks like a lateral chest.
        quarter_turns: Counterclockwise quarter turns from `frontal` back to the image.
        chest: The chest's box in `frontal`. None if the gate does not locate the lungs.
        is_young_child: Whether the chest looks like that of a child under about ten.
    """

    frontal: NDArray[np.float32] | None = None
    reason: str | None = None
    lateral: NDArray[np.float32] | None = None
    quarter_turns: int = 0
    chest: RotatedBox | None = None
    is_young_child: bool = False


@dataclass(frozen=True)
class ViewPrediction:
    """The gate network's outputs for one image.

    Attributes:
        probabilities: The probability of each `ViewClass` and pose.
        chest: The chest's box, if the gate locates the lungs.
        child_probability: The probability of a young child; 0 if the gate does not estimate it.
    """

    probabilities: NDArray[np.float32]
    chest: RotatedBox | None
    child_probability: float


class ViewGate:
    """Classifies the view of an image and locates the chest in it.

    Args:
        model_directory: The gate's directory.

    Raises:
        InputError: If its graph cannot be loaded.
    """

    def __init__(self, model_directory: Path) -> None:
        self._graph = open_graph(model_directory / GATE_FILE)
        self._size = self._graph.get_inputs()[0].shape[-1]

    def check(self, image: Image) -> ViewResult:
        """Return the upright chest in `image`, or the reason to refuse the image."""
        pixels = image.pixels
        if cause := find_unreadable_cause(pixels, MIN_IMAGE_SIDE):
            return ViewResult(reason=cause)
        if image.colourfulness > MAX_COLORED_FRACTION:
            return ViewResult(reason="a color picture, not a chest X-ray")

        prediction = self.predict(pixels)
        pose_probabilities = prediction.probabilities[:POSE_COUNT]
        pose = int(pose_probabilities.argmax()) if pose_probabilities.sum() >= 0.5 else 0
        is_inverted, quarter_turns = divmod(pose, 4)
        if pose:
            pixels = np.ascontiguousarray(np.rot90(1 - pixels if is_inverted else pixels, -quarter_turns))
            prediction = self.predict(pixels)
        if prediction.probabilities[ViewClass.LATERAL] >= 0.5:
            # X-rays of other body parts, such as a hip, can also fall in this class.
            return ViewResult(
                reason="not a frontal chest X-ray; it may be a lateral view, or another part of the body",
                lateral=pixels,
            )

        if not _find_refusal_reason(prediction, pixels.shape):
            prediction = self._predict_on_chest_crop(pixels, prediction)
        if reason := _find_refusal_reason(prediction, pixels.shape):
            return ViewResult(reason=reason)
        return ViewResult(
            frontal=pixels,
            quarter_turns=quarter_turns,
            chest=prediction.chest,
            is_young_child=prediction.child_probability >= CHILD_THRESHOLD,
        )

    def predict(self, pixels: NDArray[np.float32], box: Box | RotatedBox | None = None) -> ViewPrediction:
        """Run the network on the region `box` of `pixels`, by default the region inside uniform borders."""
        box = box or compute_crop_box(pixels)
        values = self._graph.run_named({"pixels": preprocess_image(pixels, self._size, box)[None]})
        outputs = {name: value[0] for name, value in values.items()}
        odds = np.exp(outputs["logits"] - outputs["logits"].max())
        probabilities = np.pad(odds / odds.sum(), (0, CLASS_COUNT - len(odds)))
        if "lungs" not in outputs:
            return ViewPrediction(probabilities, None, 0.0)
        chest = _compute_chest_box(outputs["lungs"], ImageTransform.from_shape(pixels.shape).crop(box))
        return ViewPrediction(probabilities, chest, (1 + math.tanh(outputs["child"] / 2)) / 2)

    def _predict_on_chest_crop(
        self, pixels: NDArray[np.float32], prediction: ViewPrediction
    ) -> ViewPrediction:
        """Predict again on a close crop, if the chest is small in the image or tilted."""
        chest = prediction.chest
        if not chest or (
            chest.width * chest.height >= MIN_CHEST_AREA and abs(chest.angle) <= MAX_TILT_DEGREES
        ):
            return prediction
        crop = replace(chest, width=REFINEMENT_ZOOM * chest.width, height=REFINEMENT_ZOOM * chest.height)
        return self.predict(pixels, crop)


def _find_refusal_reason(prediction: ViewPrediction, shape: tuple[int, ...]) -> str | None:
    frontal, partial = prediction.probabilities[[ViewClass.FRONTAL, ViewClass.PARTIAL]]
    if partial >= PARTIAL_THRESHOLD:
        return "not a whole frontal chest X-ray; part of the lungs is outside the image"
    if frontal + partial < FRONTAL_THRESHOLD:
        return "not a frontal chest X-ray"
    if chest := prediction.chest:
        width, height = chest.width * shape[1], chest.height * shape[0]
        if min(width, height) < MIN_CHEST_SIDE:
            return f"the chest is too small to read, at {width:.0f} x {height:.0f} pixels"
    return None


def _compute_chest_box(lungs: NDArray[np.float32], transform: ImageTransform) -> RotatedBox:
    """Convert the network's affine map of the lung box to the nearest rectangle in source pixels."""
    chest_to_source = (
        transform.matrix @ SYMMETRIC_TO_FRACTIONS @ np.vstack([lungs, (0, 0, 1)]) @ LUNGS_TO_CHEST
    )
    center_x, center_y = chest_to_source[:2, 2].tolist()
    axes = np.diag(transform.source_size) @ chest_to_source[:2, :2]
    width, height = (2 * np.linalg.norm(axes, axis=0) / transform.source_size).tolist()
    angle = math.degrees(math.atan2(axes[0, 1] - axes[1, 0], axes[0, 0] + axes[1, 1]))
    return RotatedBox(center_x, center_y, width, height, angle)
