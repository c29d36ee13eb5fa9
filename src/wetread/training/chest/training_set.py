"""The frontal images that a chest model trains on, with their labels, boxes and folds."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wetread.datasets import Dataset, Example, ExampleImage, Marked, resolve_uncertain
from wetread.datasets.targets import encode_targets, get_label_states
from wetread.errors import WetreadError
from wetread.imaging import load_image
from wetread.imaging.transforms.preprocess import compute_crop_box
from wetread.inference.chest.view_gate import ViewGate
from wetread.inference.model_directory import VIEW_GATE_DIRECTORY
from wetread.observations import OBSERVATIONS, State
from wetread.recipes.recipe import Recipe
from wetread.records.heatmaps import Box
from wetread.training.data.pixel_cache import decode_images
from wetread.training.data.training_set import TrainingSet
from wetread.training.engine.run import TrainingRun

VALIDATION_FOLD = -1  # the fold of images that no member trains on
NO_LATERAL = -1
STATISTICS_SAMPLE_SIZE = 256

_UPSAMPLED_PREVALENCE = 0.25  # images are repeated until a finding has about this prevalence


@dataclass(frozen=True)
class ImageBoxes:
    """An image's annotated boxes, and the crop of it that the encoder sees."""

    boxes: tuple[Marked, ...]
    crop_box: Box


@dataclass(frozen=True)
class ChestTrainingSet(TrainingSet):
    """One sample per frontal image.

    Attributes:
        paths: The image files.
        targets: The labels [images, 14], NaN where unknown.
        sources: The index of each image's data set.
        folds: The index of the ensemble member that does not train on each image.
        boxes: The boxes of the images that have any, by image index.
    """

    paths: Sequence[Path]
    targets: Tensor
    sources: Tensor
    folds: Tensor
    boxes: Mapping[int, ImageBoxes]

    def compute_repeat_counts(self, max_count: int) -> Tensor:
        """Return how often an epoch has each image: up to `max_count` times, by its rarest finding."""
        is_positive, is_training = self.targets[:, 1:] == 1, self.is_training
        positive_counts = is_positive[is_training].sum(0).clamp(min=1)
        finding_repeats = (is_training.sum() * _UPSAMPLED_PREVALENCE / positive_counts).round()
        return finding_repeats.where(is_positive, 0).amax(1).clamp(1, max_count).long()


class _Candidate(NamedTuple):
    source: int
    example: Example
    image: ExampleImage
    targets: NDArray[np.float32]


def load_chest_training_set(run: TrainingRun, datasets: Sequence[Dataset]) -> ChestTrainingSet:
    """Decode each image outside the test splits that the view gate accepts and that has a training signal.

    Args:
        run: The training run.
        datasets: The data sets.

    Returns:
        The images, with their patients divided into folds.

    Raises:
        WetreadError: If no study has what the recipe learns from, or there are fewer patients than folds.
    """
    candidates = _list_candidates(run, datasets)
    gate = ViewGate(VIEW_GATE_DIRECTORY)
    paths = [candidate.image.path for candidate in candidates]
    pixels, used_indices = decode_images(run, paths, lambda image: gate.check(image).frontal)
    candidates = [candidates[index] for index in used_indices]
    folds = _assign_folds(run.recipe, candidates)
    return ChestTrainingSet(
        examples=[candidate.example for candidate in candidates],
        pixels=pixels,
        paths=[candidate.image.path for candidate in candidates],
        targets=torch.from_numpy(np.stack([candidate.targets for candidate in candidates])),
        sources=torch.tensor([candidate.source for candidate in candidates]),
        folds=folds,
        boxes=_collect_boxes(run.recipe, gate, [candidate.image for candidate in candidates]),
    )


def load_lateral_views(run: TrainingRun, training_set: ChestTrainingSet) -> tuple[NDArray[np.uint8], Tensor]:
    """Decode the lateral images of the training set's studies.

    Args:
        run: The training run.
        training_set: The frontal images.

    Returns:
        The lateral images, and for each frontal image the index of its study's lateral, or `NO_LATERAL`.

    Raises:
        WetreadError: If no study has a lateral view.
    """
    frontal_paths = set(training_set.paths)
    all_paths = dict.fromkeys(image.path for example in training_set.examples for image in example.images)
    paths = [path for path in all_paths if path not in frontal_paths]
    gate = ViewGate(VIEW_GATE_DIRECTORY)
    pixels, used_indices = decode_images(
        run, paths, lambda image: gate.check(image).lateral, name="laterals", crop="borders"
    )
    if not used_indices:
        raise WetreadError("data.lateral=true, but no training study has a lateral view")
    index_by_path = {paths[path_index]: index for index, path_index in enumerate(used_indices)}
    lateral_indices = [
        max(index_by_path.get(image.path, NO_LATERAL) for image in example.images)
        for example in training_set.examples
    ]
    return pixels, torch.tensor(lateral_indices)


def _list_candidates(run: TrainingRun, datasets: Sequence[Dataset]) -> list[_Candidate]:
    recipe = run.recipe
    candidates = []
    skipped_count = 0
    for source, dataset in enumerate(datasets):
        for example in dataset.examples:
            if example.split == "test":
                continue
            states = {
                name: state for name, state in get_label_states(example).items() if name in OBSERVATIONS
            }
            if not _has_training_signal(recipe, example, states):
                skipped_count += 1
                continue
            targets = encode_targets(resolve_uncertain(states, recipe.data.uncertain))
            images = [image for image in example.images if image.view != "lateral"]
            candidates += [_Candidate(source, example, image, targets) for image in images]
    required = "a report in English, or a column for an observation"
    if _learns_verbatim_text(recipe):
        required = "a findings section"
    if skipped_count and not candidates:
        raise WetreadError(f"no training study has {required}")
    if skipped_count:
        run.progress.log(f"left out {skipped_count} studies that lack {required}")
    return candidates


def _learns_verbatim_text(recipe: Recipe) -> bool:
    return recipe.writer.kind == "transformer" and not recipe.writer.rules


def _has_training_signal(recipe: Recipe, example: Example, states: Mapping[str, State]) -> bool:
    if _learns_verbatim_text(recipe):
        return bool(example.findings or (states and recipe.head.trained))
    if recipe.writer.kind == "neighbours":
        return bool(states or example.findings or example.tags)
    return bool(states)


def _assign_folds(recipe: Recipe, candidates: Sequence[_Candidate]) -> Tensor:
    fold_count = recipe.head.folds if recipe.head.trained else 1
    keys = [(candidate.source, candidate.example.patient) for candidate in candidates]
    patients = sorted(
        {key for key, candidate in zip(keys, candidates, strict=True) if candidate.example.split == "train"}
    )
    if len(patients) < fold_count:
        raise WetreadError(
            f"training needs labelled frontal chest X-rays of {fold_count} patients or more (head.folds), "
            f"and the training split has {len(patients)}"
        )
    random.Random(recipe.seed).shuffle(patients)
    fold_by_patient = {patient: index % fold_count for index, patient in enumerate(patients)}
    return torch.tensor([fold_by_patient.get(key, VALIDATION_FOLD) for key in keys])


def _collect_boxes(recipe: Recipe, gate: ViewGate, images: Sequence[ExampleImage]) -> dict[int, ImageBoxes]:
    """Images that the gate rotates are skipped, since their boxes do not match the upright pixels."""
    if not (recipe.head.boxes or recipe.head.mapped):
        return {}
    boxes = {}
    for index, image in enumerate(images):
        if annotations := tuple(box for box in image.boxes if box.finding in OBSERVATIONS):
            result = gate.check(load_image(image.path))
            if result.frontal is not None and not result.quarter_turns:
                boxes[index] = ImageBoxes(annotations, compute_crop_box(result.frontal, recipe.encoder.crop))
    return boxes
