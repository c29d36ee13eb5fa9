"""The training loop. It writes a checkpoint after an epoch, and resumes from the last one."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from wetread.errors import WetreadError
from wetread.training.engine.batch_norm import synchronize_batch_norm
from wetread.training.engine.checkpoints import Checkpoint
from wetread.training.engine.distributed import (
    all_gather_object,
    broadcast_object,
    get_rank,
    get_world_size,
    map_across_ranks,
    shard_batch,
)
from wetread.training.engine.hardware import retain_freed_memory
from wetread.training.engine.optimizer import create_optimizer, set_learning_rates
from wetread.training.engine.run import TrainingRun
from wetread.training.engine.task import TrainingTask

_CLOCK_INTERVAL_STEPS = 8  # with a time limit, all processes read the clock of rank 0 this often
_VALIDATION_CHUNK_SIZE = 64


def fit(run: TrainingRun, task: TrainingTask[Any]) -> None:
    """Train a task's network, and leave it on the run's device in evaluation mode.

    With `schedule.stop_above`, the validation loss stops training early and the network gets the weights of
    its best epoch. With `schedule.time_limit`, the learning rate follows the elapsed time whenever that is
    ahead of the epochs. Multiple processes each take one shard of every batch.

    Args:
        run: The run that the task belongs to.
        task: The network, samples and losses.

    Raises:
        WetreadError: If the loss is not finite, or `stop_above` is set without validation samples.
        InputError: If the stage's checkpoint is damaged.
    """
    has_validation = task.validation_indices is not None and len(task.validation_indices) > 0
    if task.schedule.stop_above is not None and not has_validation:
        raise WetreadError(
            f"{task.name}: stop_above={task.schedule.stop_above} needs a validation split; the data has none"
        )
    task.network.to(run.device)
    with _use_channels_last(task.network), retain_freed_memory():
        _Trainer(run, task).train()
    task.network.eval()
    run.accelerator.free_memory()
    run.set_seed(f"after {task.name}")  # identical in all processes, and after resuming


class _LossModule(nn.Module):
    """A task's losses as a forward pass, which is what DistributedDataParallel and autocast wrap."""

    def __init__(self, task: TrainingTask[Any]) -> None:
        super().__init__()
        self.network = task.network
        self.task = task

    def forward(self, batch: Callable[[], Any]) -> dict[str, Tensor]:
        # `batch` is a getter, since DistributedDataParallel would move every tensor in an argument to the
        # GPU.
        return dict(self.task.compute_loss(batch()))


class _Trainer:
    def __init__(self, run: TrainingRun, task: TrainingTask[Any]) -> None:
        self.run = run
        self.task = task
        self.schedule = task.schedule
        optimizer = create_optimizer(task)
        path = run.directory / f"{task.name.replace(' ', '-')}.safetensors"
        self.checkpoint = Checkpoint.open(path, task.network, optimizer)
        # Device placement would replace the buffers that the checkpoint refers to.
        self.model, self.optimizer = run.accelerator.prepare(
            _LossModule(task), optimizer, device_placement=[False, False]
        )
        self.parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        self.start_time = time.monotonic() - self.checkpoint.elapsed_seconds

    def train(self) -> None:
        name, checkpoint = self.task.name, self.checkpoint
        if checkpoint.epoch_count:
            self.run.progress.log(
                f"{name}: resumed after epoch {checkpoint.epoch_count} of {self.schedule.epochs}"
            )
        saved_seconds = checkpoint.elapsed_seconds
        while not self._is_finished():
            epoch_start = time.monotonic()
            summary = _format_losses(self._train_epoch(checkpoint.epoch_count))
            if self.schedule.stop_above is not None:
                checkpoint.record_validation_loss(self._compute_validation_loss())
                summary += f", validation {checkpoint.latest_loss:.4f}"
            checkpoint.epoch_count += 1
            checkpoint.elapsed_seconds = self._get_elapsed_seconds()
            is_due = checkpoint.elapsed_seconds - saved_seconds >= self.schedule.checkpoint_interval
            if is_due or self._is_finished():
                checkpoint.save()
                saved_seconds = checkpoint.elapsed_seconds
            self.run.progress.log(
                f"{name}: epoch {checkpoint.epoch_count}/{self.schedule.epochs}, {summary}, "
                f"{time.monotonic() - epoch_start:.0f} s"
            )
        checkpoint.restore_best_weights()

    def _is_finished(self) -> bool:
        schedule, checkpoint = self.schedule, self.checkpoint
        if schedule.time_limit is not None and checkpoint.elapsed_seconds >= schedule.time_limit:
            return True
        margin = schedule.stop_above
        if margin is not None and checkpoint.latest_loss > checkpoint.best_loss * (1 + margin):
            return True
        return checkpoint.epoch_count >= schedule.epochs

    def _get_elapsed_seconds(self) -> float:
        return broadcast_object(time.monotonic() - self.start_time)

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        """Train until the epoch or the time limit ends, and return the mean of each loss."""
        batches = self._sample_batches(epoch)
        totals: defaultdict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.run.device))
        time_fraction, step_count = 0.0, 0
        self.task.network.train()
        with self.run.progress.track_task(f"{self.task.name}, epoch {epoch + 1}", len(batches)) as advance:
            for step, indices in enumerate(batches):
                if self.schedule.time_limit is not None and step % _CLOCK_INTERVAL_STEPS == 0:
                    time_fraction = self._get_elapsed_seconds() / self.schedule.time_limit
                    if time_fraction >= 1 and step > 0:
                        break
                step_fraction = (epoch + (step + 0.5) / len(batches)) / self.schedule.epochs
                set_learning_rates(self.optimizer, self.schedule, min(max(step_fraction, time_fraction), 1))
                for name, loss in self._train_step(indices).items():
                    totals[name] += loss
                step_count += 1
                advance()
        # The only place where the host waits for the device.
        means: defaultdict[str, float] = defaultdict(float)
        for rank_totals in all_gather_object({name: float(total) for name, total in totals.items()}):
            for name, total in rank_totals.items():
                means[name] += total / step_count
        if not math.isfinite(mean_loss := sum(means.values())):
            raise WetreadError(
                f"{self.task.name}: training loss is {mean_loss} in epoch {epoch + 1}; "
                f"reduce learning_rate (currently {self.schedule.learning_rate:g})"
            )
        return means

    def _sample_batches(self, epoch: int) -> tuple[Tensor, ...]:
        """All processes draw the same order, and then their own dropout and augmentation."""
        self.run.set_seed(f"{self.task.name} {epoch}")
        indices = self.task.sample_epoch(epoch)
        if get_rank() > 0:
            self.run.set_seed(f"{self.task.name} {epoch} {get_rank()}")
        return indices.tensor_split(math.ceil(len(indices) / self.schedule.batch_size))

    def _train_step(self, indices: Tensor) -> dict[str, Tensor]:
        """Take one optimizer step, and return this process's part of each loss."""
        shard, shard_weight = shard_batch(indices, self.task.sample_weights)
        batch = self.task.load_batch(shard)
        with synchronize_batch_norm(self.task.network):
            losses = self.model(lambda: batch)
        # DistributedDataParallel averages the gradients, whereas the weighted shards must be summed.
        self.run.accelerator.backward(sum(losses.values()) * (shard_weight * get_world_size()))
        self.run.accelerator.clip_grad_norm_(self.parameters, self.schedule.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {name: loss.detach() * shard_weight for name, loss in losses.items()}

    @torch.no_grad()
    def _compute_validation_loss(self) -> float:
        indices = self.task.validation_indices
        assert indices is not None
        self.task.network.eval()
        sums = map_across_ranks(
            lambda batches: map(self._compute_loss_sum, batches),
            indices.split(self.schedule.batch_size),
            _VALIDATION_CHUNK_SIZE,
        )
        return sum(sums) / len(indices)

    def _compute_loss_sum(self, indices: Tensor) -> float:
        batch = self.task.load_batch(indices)
        with self.run.accelerator.autocast():
            return float(sum(self.task.compute_loss(batch).values())) * len(indices)


def _format_losses(losses: Mapping[str, float]) -> str:
    text = f"loss {sum(losses.values()):.4f}"
    if len(losses) > 1:
        text += f" ({', '.join(f'{name} {loss:.4f}' for name, loss in losses.items())})"
    return text


@contextmanager
def _use_channels_last(network: nn.Module) -> Iterator[None]:
    """Keep convolution kernels in the faster channels-last layout inside the block."""
    kernels = [kernel for kernel in network.parameters() if kernel.ndim == 4 and kernel.shape[1] > 1]
    for kernel in kernels:
        kernel.data = kernel.data.to(memory_format=torch.channels_last)
    yield
    for kernel in kernels:
        kernel.data = kernel.data.clone(memory_format=torch.contiguous_format)
