"""A stored chest model that a run fine-tunes, or whose classifier it copies."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from torch import nn

from wetread.datasets import Dataset, Example
from wetread.datasets.training_manifest import find_seen_examples
from wetread.errors import InputError
from wetread.inference.backends.pytorch import read_weights
from wetread.inference.chest.config import ChestConfig
from wetread.inference.model_directory import (
    CONTEXT_FILE,
    DECODER_FILE,
    ENCODER_FILE,
    find_model,
    read_config,
)
from wetread.observations import OBSERVATIONS, OTHER_FINDINGS
from wetread.recipes.recipe import Recipe

_MIN_REPORTS_FOR_DECODER = 1000  # with fewer reports, fine-tuning keeps the stored decoder


@dataclass(frozen=True)
class PretrainedModel:
    """A chest model with a classifier of its own.

    Attributes:
        name: The name or path that the recipe gives.
        directory: The model directory.
        config: Its configuration.
    """

    name: str
    directory: Path
    config: ChestConfig

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self | None:
        """Find the model that `start` names, or `head.weights` if `head.kind` is "model".

        Args:
            recipe: The recipe of the run.

        Returns:
            The model, or None if the recipe uses none.

        Raises:
            InputError: If the model cannot be loaded, or has no classifier of its own.
        """
        name = (recipe.head.weights or "chest") if recipe.head.kind == "model" else recipe.start
        if not name:
            return None
        directory = find_model(name)
        config = read_config(directory, ChestConfig)
        if not config.recipe.head.is_fine_tunable:
            raise InputError(name, "has no classifier of its own to build on")
        return cls(name, directory, config)

    @property
    def own_labels(self) -> list[str]:
        """The labels that a user added to this model."""
        return [name for name in self.config.calibration if name not in (*OBSERVATIONS, *OTHER_FINDINGS)]

    def check_test_leakage(self, datasets: Sequence[Dataset], setting: str) -> None:
        """Check that this model has not learned from a test split of the run.

        Args:
            datasets: The data sets of the run.
            setting: The recipe key that names this model, for the error message.

        Raises:
            InputError: If it has.
        """
        for dataset in datasets:
            if seen := find_seen_examples(self.directory, dataset, dataset.split("test")):
                raise InputError(
                    self.name,
                    f"has learned from {len(seen):,} studies of this run's test split of {dataset.name}, "
                    f'such as "{min(seen)}"; set {setting} to a model that has not',
                )

    def find_unseen(
        self, datasets: Sequence[Dataset], sources: Sequence[int], examples: Sequence[Example]
    ) -> list[bool]:
        """Find the examples that this model did not train on.

        Args:
            datasets: The data sets of the run.
            sources: The index in `datasets` of each example.
            examples: The examples.

        Returns:
            True for each example that was not in this model's training split.
        """
        seen_splits = [
            find_seen_examples(self.directory, dataset, dataset.examples) or {} for dataset in datasets
        ]
        return [
            seen_splits[source].get(example.id) != "train"
            for source, example in zip(sources, examples, strict=True)
        ]

    def load_weights_into(self, network: nn.Module) -> None:
        """Load this model's encoder and head.

        Args:
            network: The network to load into.

        Raises:
            InputError: If a trainable parameter has no stored value, or a stored tensor has another shape.
        """
        stored = read_weights(self.directory / ENCODER_FILE)
        trainable = {name for name, parameter in network.named_parameters() if parameter.requires_grad}
        for name, tensor in network.state_dict().items():
            is_mismatched = stored[name].shape != tensor.shape if name in stored else name in trainable
            if is_mismatched:
                cause = f"has no weights that fit {name}; keep its encoder's and its head's shape"
                raise InputError(self.name, cause)
        network.load_state_dict(stored, strict=False)

    def can_reuse_decoder(self, recipe: Recipe, report_count: int) -> bool:
        """Decide whether fine-tuning keeps this model's decoder, which needs unchanged image features.

        Args:
            recipe: The recipe of the run.
            report_count: The number of reports in its training split.

        Returns:
            True if the encoder is frozen, the writer's settings are the same, and the reports are few.
        """
        stored = self.config.recipe
        return (
            stored.writer.kind == "transformer"
            and not stored.encoder.trained_blocks
            and stored.writer == recipe.writer
            and stored.encoder == recipe.encoder
            and stored.data.lateral == recipe.data.lateral
            and report_count < _MIN_REPORTS_FOR_DECODER
        )

    def copy_decoder(self, model_directory: Path) -> list[str]:
        """Copy this model's decoder graphs.

        Args:
            model_directory: The directory to copy to.

        Returns:
            The decoder's vocabulary.
        """
        for filename in (CONTEXT_FILE, DECODER_FILE):
            shutil.copyfile(self.directory / filename, model_directory / filename)
        return self.config.vocabulary
