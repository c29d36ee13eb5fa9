"""Decode the frontal images of data sets, and locate the chest in each."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch

from wetread.datasets import Dataset, Example
from wetread.datasets.readers.notes import format_note
from wetread.errors import WetreadError
from wetread.training.chest.multitask.annotations import collect_annotations
from wetread.training.chest.multitask.training_set import (
    MultitaskTrainingSet,
    build_training_set,
    select_held_out,
)
from wetread.training.data.chest_boxes import locate_chests
from wetread.training.data.pixel_cache import decode_images
from wetread.training.engine.run import TrainingRun
from wetread.utils.parallel import map_in_threads

MIN_DECODED_SIZE = 512


def load_training_set(
    run: TrainingRun, datasets: Sequence[Dataset], labels: Sequence[str]
) -> tuple[MultitaskTrainingSet, list[Example]]:
    """Load the frontal images of the training and validation splits onto the run's device.

    Patients under the recipe's `min_age`, unreadable files and images that the view gate refuses are skipped.

    Args:
        run: The training run.
        datasets: The data sets.
        labels: The names of the findings.

    Returns:
        The training set, and the study of each of its rows.

    Raises:
        WetreadError: If no image is usable.
    """
    recipe = run.recipe
    rows = [
        (example, image)
        for dataset in datasets
        for example in dataset.examples
        for image in example.images
        if example.split != "test" and image.view != "lateral" and not _is_too_young(example, recipe.min_age)
    ]
    size = max(MIN_DECODED_SIZE, recipe.encoder.size)
    images, decoded_indices = decode_images(run, [image.path for _, image in rows], whole_image_size=size)
    rows = [rows[index] for index in decoded_indices]
    crops = locate_chests(run, images, range(len(rows)))
    is_frontal = np.isfinite(crops[:, 0, 0])
    refused_paths = [str(image.path) for _, image in compress(rows, ~is_frontal)]
    for line in format_note(
        "Images left out because they are not whole, upright frontal chests", refused_paths
    ):
        run.progress.log(line)
    if not is_frontal.any():
        raise WetreadError("the training and validation splits have no usable frontal chest X-ray")

    rows = list(compress(rows, is_frontal))
    examples = [example for example, _ in rows]
    training_set = build_training_set(
        labels,
        examples,
        list(map_in_threads(lambda row: collect_annotations(*row, labels), rows)),
        torch.from_numpy(images[is_frontal]).to(run.device),
        torch.from_numpy(crops[is_frontal]).to(run.device),
        select_held_out(examples, recipe.multitask.min_validation_studies, recipe.seed),
    )
    return training_set, examples


def _is_too_young(example: Example, min_age: float) -> bool:
    return example.is_child and min_age > 0 if example.age is None else example.age < min_age
