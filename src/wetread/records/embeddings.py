"""An image's feature vector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wetread.records.base import Diagnostic


@dataclass(frozen=True, eq=False)
class Embedding:
    """The name of an image, with its feature `vector` or else the `error` that it gave."""

    image: str
    vector: NDArray[np.float32] | None = None
    error: Diagnostic | None = None
