"""Segmentation masks, stored compactly and decoded on demand."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from wetread.imaging import load_image

LUNGS = "Lungs"
HEART = "Heart"


@dataclass(frozen=True, slots=True)
class RunLengthMask:
    """A square mask in SIIM's run-length encoding.

    Attributes:
        label: The finding that the mask covers.
        encoded_runs: Alternating counts of background and foreground pixels, in column-major order.
        size: Side of the mask in pixels.
    """

    label: str
    encoded_runs: str = field(repr=False)
    size: int

    def decode(self) -> NDArray[np.bool_]:
        """Return the mask, which covers the whole image."""
        run_lengths = np.array(self.encoded_runs.split(), np.int64)
        values = np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths)
        return np.pad(values, (0, self.size**2 - len(values))).reshape(self.size, self.size).T


@dataclass(frozen=True, slots=True)
class FileMask:
    """A mask in an image file, whose foreground is brighter than half of its maximum.

    Attributes:
        label: The finding that the mask covers, or `LUNGS` or `HEART`.
        path: The image file.
    """

    label: str
    path: Path

    def decode(self) -> NDArray[np.bool_]:
        """Return the mask, which covers the whole image.

        Raises:
            InputError: If the file cannot be decoded.
        """
        pixels = load_image(self.path).pixels
        return pixels > float(pixels.max()) / 2


Mask: TypeAlias = RunLengthMask | FileMask
