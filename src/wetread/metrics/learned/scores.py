"""The result of a model-based metric, and the batches in which its rows are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BATCH_SIZE = 16


@dataclass(frozen=True, eq=False)
class LearnedScore:
    """The scores of a model-based metric.

    Attributes:
        model: The model's name. Show it with the score: scores of different models are not comparable.
        values: Each row's score.
    """

    model: str
    values: NDArray[np.float64]

    @property
    def mean(self) -> float:
        """The mean of `values`."""
        return float(self.values.mean())


def iterate_batches(texts: Sequence[str], batch_size: int = BATCH_SIZE) -> Iterator[list[int]]:
    """Yield the indices of the non-empty `texts` in batches, sorted by length to minimize padding."""
    rows = sorted((row for row, text in enumerate(texts) if text.strip()), key=lambda row: len(texts[row]))
    for start in range(0, len(rows), batch_size):
        yield rows[start : start + batch_size]
