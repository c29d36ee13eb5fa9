"""The decoded figures that a model trains on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wetread.datasets import Dataset, Example
from wetread.errors import WetreadError
from wetread.imaging import Image
from wetread.imaging.arrays import find_unreadable_cause
from wetread.inference.figures.model import MIN_IMAGE_SIZE
from wetread.recipes.recipe import Recipe
from wetread.training.data.pixel_cache import decode_images
from wetread.training.data.selection import subsample_evenly
from wetread.training.data.shared_arrays import write_shared_array
from wetread.training.data.training_set import TrainingSet
from wetread.training.engine.run import TrainingRun
from wetread.training.figures.negatives import generate_negatives, list_negative_images

STATISTICS_SAMPLE_SIZE = 128

_MAX_CALIBRATION_FIGURES = 4096  # bounds memory use
_MAX_NEGATIVES = 4000
_NEGATIVE_POOL_EPOCHS = 2  # the pool of negatives is enough for this many epochs without repetition


@dataclass(frozen=True)
class FigureTrainingSet(TrainingSet):
    """One sample per figure. In `pixels`, any non-radiology images follow the figures."""

    @property
    def negative_indices(self) -> Tensor:
        """The non-radiology images, which have no example."""
        return torch.arange(len(self.examples), len(self.pixels))

    @property
    def calibration_indices(self) -> Tensor:
        """The figures on which thresholds are chosen: validation figures if there are any."""
        indices = self.validation_indices if len(self.validation_indices) else self.training_indices
        return subsample_evenly(indices, _MAX_CALIBRATION_FIGURES)


def load_figure_training_set(run: TrainingRun, datasets: Sequence[Dataset]) -> FigureTrainingSet:
    """Decode each readable image outside the test splits that has a caption or a concept.

    Args:
        run: The training run.
        datasets: The data sets.

    Returns:
        The figures, and non-radiology images if the recipe has attributes.

    Raises:
        WetreadError: If the training split lacks the concepts or captions that the recipe needs.
        InputError: If `attributes.negatives` is invalid.
    """
    settings = run.recipe.attributes
    negative_paths = list_negative_images(settings.negatives)
    candidates = [
        (example, image.path)
        for dataset in datasets
        for example in dataset.examples
        if example.split != "test" and (example.caption or example.concepts)
        for image in example.images
    ]
    _check_targets(run.recipe, [example for example, _ in candidates], "figure")
    pixels, used_indices = decode_images(run, [path for _, path in candidates], _select_readable_pixels)
    examples = [candidates[index][0] for index in used_indices]
    _check_targets(run.recipe, examples, "readable figure")
    if settings.enabled and settings.negative_fraction:
        count = min(
            math.ceil(_NEGATIVE_POOL_EPOCHS * settings.negative_fraction * len(examples)), _MAX_NEGATIVES
        )
        pixels = _append_negatives(run, pixels, count, negative_paths)
    return FigureTrainingSet(examples, pixels)


def _select_readable_pixels(image: Image) -> NDArray[np.float32] | None:
    return None if find_unreadable_cause(image.pixels, MIN_IMAGE_SIZE) else image.pixels


def _append_negatives(
    run: TrainingRun, pixels: NDArray[np.uint8], count: int, paths: Sequence[Path]
) -> NDArray[np.uint8]:
    size = run.recipe.encoder.size
    images = chain(pixels, generate_negatives(count, size, paths, run.recipe.seed))
    path = run.shared_directory / "pixels-with-negatives.npy"
    return write_shared_array(run, path, images, np.uint8, (len(pixels) + count, size, size))


def _check_targets(recipe: Recipe, examples: Sequence[Example], noun: str) -> None:
    training = [example for example in examples if example.split == "train"]
    has_head, has_decoder = recipe.concepts.head != "none", recipe.captions.decoder != "none"
    if has_head and not any(example.concepts for example in training):
        hint = "; for captions alone, set concepts.head=none" if has_decoder else ""
        raise WetreadError(f"no {noun} of the training split has concepts{hint}")
    if has_decoder and not any(example.caption for example in training):
        hint = "; for concepts alone, set captions.decoder=none" if has_head else ""
        raise WetreadError(f"no {noun} of the training split has a caption{hint}")
