"""Score the lung and heart masks, and the cardiothoracic ratio."""

from wetread.datasets import Example
from wetread.datasets.masks import HEART, LUNGS
from wetread.evaluation.scorers.chest.outcomes import Outcome
from wetread.metrics import compute_dice
from wetread.records.chest import Reading

MASK_THRESHOLD = 0.5
ORGAN_LABELS = {"lungs": LUNGS, "heart": HEART}  # a reading's name for each mask, and a data set's
METHOD = {
    "Dice": "the mean over the images, at the reference mask's resolution; an image without a mask scores 0",
    "ratio error": "the mean absolute error, where the system gives a ratio",
}


def measure_anatomy(example: Example, reading: Reading) -> Outcome:
    """Compare a reading with the masks and the cardiothoracic ratio of `example`, where it has them."""
    outcome: dict[str, float | None] = {}
    for organ, label in ORGAN_LABELS.items():
        predicted = reading.masks.get(organ)
        for image in example.images:
            expected = image.decode_mask(label)
            if expected is None or not expected.any():
                continue
            if predicted is None:
                outcome[f"Dice, {organ}"] = None
            elif predicted.image == str(image.path):
                outcome[f"Dice, {organ}"] = compute_dice(
                    expected, predicted.over(*expected.shape) > MASK_THRESHOLD
                )
    if example.cardiothoracic_ratio is not None:
        ratio = reading.measurements.cardiothoracic_ratio
        outcome["cardiothoracic ratio given"] = float(ratio is not None)
        if ratio is not None:
            outcome["cardiothoracic ratio error"] = abs(ratio - example.cardiothoracic_ratio)
    return outcome
