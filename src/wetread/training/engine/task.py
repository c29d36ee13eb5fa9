"""The interface between the training loop and what it trains."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from wetread.recipes.settings import ScheduleSettings

BatchT = TypeVar("BatchT")


@dataclass(frozen=True)
class OptimizerOptions:
    """The AdamW options of one parameter. `learning_rate` is the peak of the schedule."""

    learning_rate: float
    weight_decay: float


class TrainingTask(ABC, Generic[BatchT]):
    """A network, its samples and its losses: one stage of a run.

    Args:
        name: The stage's name in messages. It also names the checkpoint file and seeds each epoch.
        network: The module to train. Its tensor names are the checkpoint's keys.
        schedule: The epochs, batch size and optimizer settings.
        training_indices: The samples of one epoch. An index may repeat.
        validation_indices: The samples whose loss `schedule.stop_above` monitors.
        sample_weights: Each sample's weight in the batch mean, such as its token count, if the weights
            differ. Multi-process training needs them to combine the losses of its shards.
        encoder_learning_rate: The learning rate of parameters under `network.encoder`.
    """

    def __init__(
        self,
        name: str,
        network: nn.Module,
        schedule: ScheduleSettings,
        training_indices: Tensor,
        validation_indices: Tensor | None = None,
        *,
        sample_weights: Tensor | None = None,
        encoder_learning_rate: float | None = None,
    ) -> None:
        self.name = name
        self.network = network
        self.schedule = schedule
        self.training_indices = training_indices
        self.validation_indices = validation_indices
        self.sample_weights = sample_weights
        self.encoder_learning_rate = encoder_learning_rate or schedule.learning_rate

    @abstractmethod
    def load_batch(self, indices: Tensor) -> BatchT:
        """Load samples onto the device, and augment them if `network.training`. Autocast is off.

        Args:
            indices: The samples that this process handles in one step.

        Returns:
            The argument of `compute_loss`.
        """

    @abstractmethod
    def compute_loss(self, batch: BatchT) -> Mapping[str, Tensor]:
        """Run the network on a batch, under autocast if the run uses mixed precision.

        Args:
            batch: The result of `load_batch`.

        Returns:
            Weighted scalar losses by name, each a mean over the batch. The loop minimizes their sum.
        """

    def sample_epoch(self, epoch: int) -> Tensor:
        """Draw the samples of an epoch. PyTorch is seeded identically in all processes beforehand.

        Args:
            epoch: The epoch's index, from 0.

        Returns:
            Sample indices in training order. `load_batch` gets slices of this tensor, on its device.
        """
        return self.training_indices[torch.randperm(len(self.training_indices))]

    def get_optimizer_options(self, name: str, parameter: nn.Parameter) -> OptimizerOptions:
        """Choose the learning rate and weight decay of a parameter.

        Args:
            name: The parameter's name in `network`.
            parameter: The parameter.

        Returns:
            Its options. Parameters with equal options share an optimizer group.
        """
        if name.startswith("encoder."):
            return OptimizerOptions(self.encoder_learning_rate, self.schedule.weight_decay)
        return OptimizerOptions(self.schedule.learning_rate, self.schedule.weight_decay)
