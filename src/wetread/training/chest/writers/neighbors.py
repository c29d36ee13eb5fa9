"""Build a retrieval model's archive, and choose its number of neighbors on the validation split."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.datasets import Example
from wetread.datasets.targets import get_label_states
from wetread.errors import WetreadError
from wetread.inference.chest.writers.neighbors import ArchivedStudy, NeighborArchive, select_mean_tags
from wetread.metrics.classification.sets import compute_set_overlap
from wetread.observations import OBSERVATIONS
from wetread.training.chest.training_set import ChestTrainingSet
from wetread.training.engine.run import TrainingRun


def build_archive(
    run: TrainingRun, training_set: ChestTrainingSet, embeddings: NDArray[np.float32], model_directory: Path
) -> int:
    """Save the training studies with their embeddings. Data without tags is tagged with its observations.

    Args:
        run: The training run.
        training_set: The images.
        embeddings: One unit vector per image.
        model_directory: The directory to write to.

    Returns:
        The number of neighbors with the highest Jaccard overlap of tags on the validation split.

    Raises:
        WetreadError: If there is no validation split.
    """
    training_indices = training_set.training_indices.tolist()
    validation_indices = training_set.validation_indices.tolist()
    if not validation_indices:
        raise WetreadError("the number of neighbours is chosen on a validation split, and there is none")
    has_tags = any(example.tags for example in training_set.examples)
    studies = [
        ArchivedStudy(
            example.id,
            example.tags if has_tags else _list_positive_observations(example),
            example.findings or "",
            example.impression or "",
        )
        for example in training_set.examples
    ]
    archive = NeighborArchive(embeddings[training_indices], [studies[index] for index in training_indices])
    archive.save(model_directory)
    overlaps = []
    for index in validation_indices:
        nearest = [
            study for study, _ in archive.find_nearest(embeddings[index], run.recipe.writer.max_neighbours)
        ]
        predicted = [set(select_mean_tags(nearest[:count])) for count in range(1, len(nearest) + 1)]
        overlaps.append(compute_set_overlap(predicted, [set(studies[index].tags)] * len(predicted)).jaccard)
    mean_overlaps = np.mean(overlaps, 0)
    neighbor_count = int(mean_overlaps.argmax()) + 1
    run.progress.log(
        f"neighbours: {neighbor_count}, with a validation tag overlap of {mean_overlaps.max():.3f}"
    )
    return neighbor_count


def _list_positive_observations(example: Example) -> tuple[str, ...]:
    states = get_label_states(example)
    return tuple(name for name, state in states.items() if state.positive and name in OBSERVATIONS)
