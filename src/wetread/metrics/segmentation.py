"""Metrics of segmentation masks."""

import numpy as np
from numpy.typing import ArrayLike

from wetread.errors import WetreadError
from wetread.metrics.intervals import divide_or_nan


def compute_dice(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the Dice coefficient of two masks.

    Args:
        truth: The boolean reference mask.
        predicted: The boolean predicted mask.

    Returns:
        Twice the area of the intersection over the sum of both areas, or NaN if both masks are empty.

    Raises:
        WetreadError: If the shapes differ.
    """
    true_mask, predicted_mask = np.asarray(truth, bool), np.asarray(predicted, bool)
    if true_mask.shape != predicted_mask.shape:
        raise WetreadError(f"truth has shape {true_mask.shape}, but predicted has {predicted_mask.shape}")
    return divide_or_nan(2 * (true_mask & predicted_mask).sum(), true_mask.sum() + predicted_mask.sum())
