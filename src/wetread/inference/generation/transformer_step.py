"""A transformer decoder's step graph with its key-value cache, for beam search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wetread.inference.backends.onnx_runtime import Graph


class TransformerStepDecoder:
    """A `StepDecoder` over `memory` [layers, 2, studies, heads, positions, width]."""

    def __init__(self, decoder: Graph, memory: NDArray[np.float32], beams: int) -> None:
        layer_count, _, study_count, head_count, _, width = memory.shape
        self._decoder = decoder
        self._memory = memory
        self._cache = np.zeros((layer_count, 2, study_count * beams, head_count, 0, width), np.float32)

    def decode_step(self, tokens: NDArray[np.int64]) -> NDArray[np.float32]:
        """Feed one token to each row, and return the next token's log-probabilities."""
        inputs: dict[str, NDArray[Any]] = {
            "tokens": tokens[:, None],
            "memory": self._memory,
            "past": self._cache,
        }
        scores, self._cache = self._decoder.run(None, inputs)
        return np.asarray(scores[:, 0])

    def select_rows(self, studies: Sequence[int], rows: Sequence[int]) -> None:
        """Continue with only the indices `studies`, where each new row continues the old one in `rows`."""
        self._cache = self._cache.take(rows, axis=2)
        if len(studies) < self._memory.shape[2]:
            self._memory = self._memory.take(studies, axis=2)
