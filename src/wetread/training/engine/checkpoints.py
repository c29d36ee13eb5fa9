"""The checkpoint of one training stage, as a safetensors file."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wetread.errors import InputError
from wetread.training.engine.distributed import broadcast_object, broadcast_tensors, get_rank
from wetread.utils.atomic_write import write_file_atomically

FORMAT_VERSION = "1"

_BEST_SUFFIX = "best"


@dataclass
class Checkpoint:
    """A network's trainable tensors, their optimizer state, and the weights of the best epoch.

    In the file, a tensor's key is its name in the network. `NAME/best` is its value in the best epoch, and
    `NAME/KEY` an entry of its optimizer state. Only rank 0 reads and writes the file, so hosts need no shared
    file system.

    Attributes:
        path: The checkpoint file.
        tensors: The network's own trainable parameters and buffers.
        optimizer: The optimizer of those parameters.
        epoch_count: The number of completed epochs.
        elapsed_seconds: The training time of those epochs.
        best_loss: The lowest validation loss.
        latest_loss: The validation loss of the last epoch.
        best_tensors: A copy of `tensors` from the epoch with `best_loss`.
    """

    path: Path
    tensors: dict[str, Tensor]
    optimizer: torch.optim.Optimizer
    epoch_count: int = 0
    elapsed_seconds: float = 0.0
    best_loss: float = math.inf
    latest_loss: float = -math.inf
    best_tensors: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> Self:
        """Give all processes the weights of rank 0, and restore the state in `path` if it exists.

        Args:
            path: The checkpoint file.
            network: The network to restore in place.
            optimizer: The optimizer to restore in place.

        Returns:
            The checkpoint, with an `epoch_count` of 0 if there is no file.

        Raises:
            InputError: If the file is damaged or belongs to another network.
        """
        trainable = {name: value for name, value in network.named_parameters() if value.requires_grad}
        checkpoint = cls(path, {**trainable, **dict(network.named_buffers())}, optimizer)
        broadcast_tensors(checkpoint.tensors.values())
        try:
            if broadcast_object(path.exists()):
                checkpoint._restore(broadcast_object(load_file(path) if get_rank() == 0 else {}))
        except (SafetensorError, KeyError, RuntimeError):
            cause = "checkpoint is damaged or does not match the network; delete it to retrain this stage"
            raise InputError(path, cause) from None
        return checkpoint

    def record_validation_loss(self, loss: float) -> None:
        """Record an epoch's validation loss, and copy the weights if it is the lowest so far.

        Args:
            loss: The validation loss.
        """
        self.latest_loss = loss
        if loss < self.best_loss:
            self.best_loss = loss
            self.best_tensors = {name: tensor.detach().clone() for name, tensor in self.tensors.items()}

    def restore_best_weights(self) -> None:
        """Load the weights of the best epoch into the network, if any epoch was validated."""
        for name, tensor in self.best_tensors.items():
            self.tensors[name].data.copy_(tensor)

    def save(self) -> None:
        """Write the file atomically. Ranks above 0 do nothing."""
        if get_rank() > 0:
            return
        state = {
            "epochs": torch.tensor(self.epoch_count),
            "elapsed_seconds": torch.tensor(self.elapsed_seconds, dtype=torch.float64),
            "losses": torch.tensor([self.best_loss, self.latest_loss], dtype=torch.float64),
            **self.tensors,
        }
        for name, tensor in self.best_tensors.items():
            state[f"{name}/{_BEST_SUFFIX}"] = tensor
        for name, tensor in self.tensors.items():
            for key, value in self.optimizer.state.get(tensor, {}).items():
                state[f"{name}/{key}"] = value
        with write_file_atomically(self.path) as temporary_path:
            contiguous = {key: tensor.detach().contiguous() for key, tensor in state.items()}
            save_file(contiguous, temporary_path, {"format_version": FORMAT_VERSION})

    def _restore(self, state: dict[str, Tensor]) -> None:
        self.epoch_count = int(state.pop("epochs"))
        self.elapsed_seconds = float(state.pop("elapsed_seconds", 0.0))
        self.best_loss, self.latest_loss = state.pop("losses").tolist()
        for key, value in state.items():
            name, _, suffix = key.partition("/")
            tensor = self.tensors[name]
            if not suffix:
                tensor.data.copy_(value)
            elif suffix == _BEST_SUFFIX:
                self.best_tensors[name] = value.clone()
            elif value.ndim == 0:
                self.optimizer.state[tensor][suffix] = value.to(tensor.device, copy=True)
            else:  # fused AdamW requires the state to have the memory layout of its parameter
                self.optimizer.state[tensor][suffix] = torch.empty_like(tensor).copy_(value)
