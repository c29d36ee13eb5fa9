"""What the training sets of all tasks have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wetread.datasets import Example
from wetread.training.data.selection import find_indices, subsample_evenly


@dataclass(frozen=True)
class TrainingSet:
    """The decoded images of the training and validation splits.

    Attributes:
        examples: The example of each image.
        pixels: The preprocessed images [images, size, size].
    """

    examples: Sequence[Example]
    pixels: NDArray[np.uint8]

    @property
    def is_training(self) -> Tensor:
        """For each image, whether it is in the training split."""
        return torch.tensor([example.split == "train" for example in self.examples])

    @property
    def training_indices(self) -> Tensor:
        """The images of the training split."""
        return find_indices(self.is_training)

    @property
    def validation_indices(self) -> Tensor:
        """The images of the validation split."""
        return find_indices(~self.is_training)

    def sample_training_indices(self, max_count: int) -> Tensor:
        """Return at most `max_count` evenly spaced training images, for estimating channel statistics."""
        return subsample_evenly(self.training_indices, max_count)
