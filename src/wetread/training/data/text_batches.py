"""Batches of token sequences for teacher forcing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import nll_loss
from torch.nn.utils.rnn import pad_sequence

from wetread.language.vocabulary import END_ID
from wetread.training.data.selection import find_indices
from wetread.training.engine.run import TrainingRun


@dataclass(frozen=True)
class TextBatch:
    """Padded decoder inputs, and the targets of the positions that are not padding.

    Attributes:
        inputs: Token ids [texts, tokens].
        mask: Whether each position of `inputs` is a real token.
        positions: The flat indices of those positions. Indexing with `mask` would wait for the device.
        targets: The next token at each of `positions`.
    """

    inputs: Tensor
    mask: Tensor
    positions: Tensor
    targets: Tensor

    @classmethod
    def collate(cls, run: TrainingRun, sequences: Sequence[Sequence[int]]) -> Self:
        """Pad token `sequences`, which begin with the start token, on the device of `run`."""
        tokens = pad_sequence(
            [torch.tensor(ids) for ids in sequences], batch_first=True, padding_value=END_ID
        )
        inputs = tokens[:, :-1].contiguous()
        mask = inputs != END_ID
        return cls(*map(run.to_device, (inputs, mask, find_indices(mask.flatten()), tokens[:, 1:][mask])))

    def select_positions(self, values: Tensor) -> Tensor:
        """Drop the padding from `values` [texts, tokens, ...], giving [positions, ...]."""
        return values.flatten(0, 1).index_select(0, self.positions)

    def compute_loss(self, log_probabilities: Tensor) -> Tensor:
        """Return the mean negative log-likelihood of the targets under `log_probabilities`."""
        return nll_loss(log_probabilities, self.targets)
