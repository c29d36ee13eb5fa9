"""Step decoders for the caption search: the attention LSTM, and a wrapper that rewards probable words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wetread.inference.backends.onnx_runtime import Graph
from wetread.inference.figures.concepts import FloatArray
from wetread.inference.generation.beam_search import StepDecoder


class LstmStepDecoder:
    """Runs an LSTM's step graph.

    Args:
        decoder: The step graph.
        context: The keys, values and initial state of each figure.
        beam_count: The number of rows per figure.

    Attributes:
        attention: The attention weights of the last step [rows, regions].
    """

    def __init__(self, decoder: Graph, context: Sequence[FloatArray], beam_count: int) -> None:
        self._decoder = decoder
        self._keys, self._values, state = context
        self._state = state.repeat(beam_count, axis=0)
        self.attention = np.zeros(0, np.float32)

    def decode_step(self, token_ids: NDArray[np.int64]) -> FloatArray:
        """Feed one of `token_ids` to each row, and return the next log-probabilities [rows, vocabulary]."""
        inputs: dict[str, NDArray[Any]] = {
            "tokens": token_ids,
            "keys": self._keys,
            "values": self._values,
            "state": self._state,
        }
        scores, self._state, self.attention = self._decoder.run(None, inputs)
        return scores

    def select_rows(self, figure_indices: Sequence[int], row_indices: Sequence[int]) -> None:
        """Continue with `figure_indices` only. Each new row continues the old row in `row_indices`."""
        self._state = self._state.take(row_indices, axis=0)
        if len(figure_indices) < len(self._keys):
            self._keys = self._keys.take(figure_indices, axis=0)
            self._values = self._values.take(figure_indices, axis=0)


class LogitBiasDecoder:
    """Adds to each word's score its expected gain in ROUGE-1, times a reward.

    The gain is the probability that the true caption has the word once more than the beam does, assuming that
    a word's count is geometric.

    Args:
        decoder: The decoder to wrap.
        word_probabilities: The probability that each figure's true caption has each word [figures,
            vocabulary].
        beam_count: The number of rows per figure.
        reward: The factor on the gain.
        min_probability: A word that `decoder` finds less probable than this gets no reward.
    """

    def __init__(
        self,
        decoder: StepDecoder,
        word_probabilities: FloatArray,
        beam_count: int,
        reward: float,
        min_probability: float,
    ) -> None:
        self._decoder = decoder
        self._word_probabilities = word_probabilities.repeat(beam_count, axis=0)
        self._biases = reward * self._word_probabilities
        self._min_score = math.log(min_probability)

    def decode_step(self, token_ids: NDArray[np.int64]) -> FloatArray:
        """Feed one of `token_ids` to each row, and return the biased scores [rows, vocabulary]."""
        rows = np.arange(len(token_ids))
        self._biases[rows, token_ids] *= self._word_probabilities[rows, token_ids]
        scores = self._decoder.decode_step(token_ids)
        return np.where(scores > self._min_score, scores + self._biases, scores)

    def select_rows(self, figure_indices: Sequence[int], row_indices: Sequence[int]) -> None:
        """Continue with `figure_indices` only. Each new row continues the old row in `row_indices`."""
        self._decoder.select_rows(figure_indices, row_indices)
        self._word_probabilities = self._word_probabilities.take(row_indices, axis=0)
        self._biases = self._biases.take(row_indices, axis=0)
