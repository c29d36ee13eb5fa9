"""The state that all stages of a training run share."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator

from wetread.recipes.recipe import Recipe
from wetread.utils.progress import ProgressReporter


@dataclass(frozen=True)
class TrainingRun:
    """The recipe, device and directories of one training run.

    Attributes:
        recipe: The settings of the run.
        directory: The working directory of this process. That of rank 0 holds the checkpoints.
        accelerator: The device, precision and process group.
        progress: The reporter for messages and progress bars.
        cache_directory: Where encoder features are kept for later runs, if anywhere.
        host_directory: The directory that the processes of a host share, if it is not `directory`.
        command: The command line to quote in the model card.
    """

    recipe: Recipe
    directory: Path
    accelerator: Accelerator
    progress: ProgressReporter
    cache_directory: Path | None = None
    host_directory: Path | None = None
    command: str = "wetread train"

    @property
    def device(self) -> torch.device:
        """The device of this process."""
        return torch.device(self.accelerator.device)

    @property
    def shared_directory(self) -> Path:
        """The directory for arrays that all processes of a host read."""
        return self.host_directory or self.directory

    def to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        """Copy a tensor to the device without waiting for the work that is queued there.

        Args:
            tensor: A tensor on the CPU.

        Returns:
            The tensor on the device.
        """
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def set_seed(self, key: str) -> None:
        """Seed PyTorch from the recipe's seed and `key`, independently of what ran before.

        Args:
            key: The name of the step that is about to draw random numbers.
        """
        torch.manual_seed(zlib.crc32(f"{self.recipe.seed} {key}".encode()))
