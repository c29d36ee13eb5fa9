"""Minimal runs and tasks for tests of the training engine."""

from wetread.training.engine.hardware import create_accelerator
from wetread.training.engine.run import TrainingRun
from wetread.training.engine.task import TrainingTask
from wetread.utils.progress import ProgressReporter


def create_run(recipe, directory, quiet=True):
    directory.mkdir(exist_ok=True)
    return TrainingRun(recipe, directory, create_accelerator("cpu"), ProgressReporter(quiet))


class RegressionTask(TrainingTask):
    """Weighted least squares. It records its batches, and is interrupted in step `interrupt_step`."""

    def __init__(
        self, network, schedule, inputs, targets, *indices, interrupt_step=None, name="line", **options
    ):
        super().__init__(name, network, schedule, *indices, **options)
        self.inputs = inputs
        self.targets = targets
        self.interrupt_step = interrupt_step
        self.batches = {"training": [], "validation": []}

    def load_batch(self, indices):
        self.batches["training" if self.network.training else "validation"].append(indices.tolist())
        if len(self.batches["training"]) == self.interrupt_step:
            raise KeyboardInterrupt
        return indices

    def compute_loss(self, batch):
        errors = (self.network(self.inputs[batch]).flatten(1)[:, 0] - self.targets[batch]).square()
        if self.sample_weights is None:
            return {"mse": errors.mean()}
        return {"mse": (errors * self.sample_weights[batch]).sum() / self.sample_weights[batch].sum()}
