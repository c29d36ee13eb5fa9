"""The base of tasks that fine-tune a whole pretrained encoder on weighted samples."""

import torch
from timm.layers.drop import DropPath
from torch import Tensor, nn

from wetread.recipes.settings import EncoderSettings, ScheduleSettings
from wetread.training.engine.task import BatchT, OptimizerOptions, TrainingTask


class FineTuningTask(TrainingTask[BatchT]):
    """Adds weighted sampling, stochastic depth, layer-wise learning rate decay and compilation on CUDA.

    Args:
        name: The stage's name.
        network: The module to train. It has a submodule named `encoder`, at any depth.
        schedule: The epochs, batch size and optimizer settings.
        encoder_settings: The encoder's learning rate, its decay and the rate of stochastic depth.
        sampling_weights: Each sample's relative frequency. An epoch draws as many samples, with
            replacement, as there are weights.
    """

    def __init__(
        self,
        name: str,
        network: nn.Module,
        schedule: ScheduleSettings,
        encoder_settings: EncoderSettings,
        sampling_weights: Tensor,
    ) -> None:
        super().__init__(name, network, schedule, sampling_weights.nonzero()[:, 0])
        self.sampling_weights = sampling_weights
        encoder = next(module for key, module in network.named_modules() if key.split(".")[-1] == "encoder")
        blocks = [module for module in encoder.modules() if hasattr(module, "drop_path")]
        for block in blocks:
            block.drop_path = DropPath(encoder_settings.drop_path)
            if sampling_weights.is_cuda:
                block.compile(dynamic=False)

        # A parameter outside the residual blocks, such as an embedding, learns like the block before it.
        block_depths = {
            parameter: len(blocks) - 1 - index
            for index, block in enumerate(blocks)
            for parameter in block.parameters()
        }
        self._encoder_learning_rates: dict[nn.Parameter, float] = {}
        depth = len(blocks)
        for parameter in encoder.parameters():
            depth = block_depths.get(parameter, depth)
            decay = encoder_settings.layer_decay**depth
            self._encoder_learning_rates[parameter] = encoder_settings.learning_rate * decay

    def sample_epoch(self, epoch: int) -> Tensor:
        """Draw whole batches only, since a compiled block is specific to its input's shape."""
        batch_size = self.schedule.batch_size
        sample_count = max(1, len(self.sampling_weights) // batch_size) * batch_size
        return torch.multinomial(self.sampling_weights, sample_count, replacement=True)

    def get_optimizer_options(self, name: str, parameter: nn.Parameter) -> OptimizerOptions:
        """Apply the layer-wise learning rates, and weight decay to matrices and kernels only."""
        learning_rate = self._encoder_learning_rates.get(parameter, self.schedule.learning_rate)
        return OptimizerOptions(
            learning_rate, self.schedule.weight_decay if parameter.ndim in (2, 4) else 0.0
        )
