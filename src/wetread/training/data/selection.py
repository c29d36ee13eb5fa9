"""Select samples, as tensors of their indices."""

import math

from torch import Tensor


def find_indices(mask: Tensor) -> Tensor:
    """Convert a mask to indices.

    Args:
        mask: One boolean per sample.

    Returns:
        The indices at which `mask` is true.
    """
    return mask.nonzero()[:, 0]


def subsample_evenly(indices: Tensor, max_count: int) -> Tensor:
    """Take indices at a constant stride.

    Args:
        indices: At least one index.
        max_count: The largest number of indices to return.

    Returns:
        The subset.
    """
    return indices[:: math.ceil(len(indices) / max_count)]
