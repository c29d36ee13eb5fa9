"""Locate the chest in decoded training images with the shipped view gate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wetread.imaging import Image
from wetread.imaging.transforms.affine import ImageTransform
from wetread.inference.chest.view_gate import SYMMETRIC_TO_FRACTIONS, ViewGate
from wetread.inference.model_directory import VIEW_GATE_DIRECTORY
from wetread.training.engine.distributed import map_across_ranks
from wetread.training.engine.run import TrainingRun
from wetread.utils.parallel import map_in_threads

CHUNK_SIZE = 64


def locate_chests(run: TrainingRun, images: NDArray[np.uint8], rows: Sequence[int]) -> NDArray[np.float32]:
    """Run the shipped view gate on some of `images`.

    Args:
        run: The training run, whose processes share the work.
        images: Whole images [count, side, side].
        rows: The indices of the images to check.

    Returns:
        The affine map [rows, 3, 3] from the chest crop to the image, both scaled to [-1, 1]. It is NaN for
        an image that the gate refuses, or that is not upright.
    """
    gate = ViewGate(VIEW_GATE_DIRECTORY)

    def locate_chest(row: int) -> NDArray[np.float64]:
        pixels: NDArray[np.float32] = images[row] / np.float32(255)
        result = gate.check(Image(name=str(row), pixels=pixels))
        is_upright = result.frontal is pixels
        if result.chest is None or not is_upright:
            return np.full((3, 3), np.nan)
        matrix = ImageTransform.from_shape(pixels.shape).crop(result.chest).matrix
        crop: NDArray[np.float64] = np.linalg.inv(SYMMETRIC_TO_FRACTIONS) @ matrix @ SYMMETRIC_TO_FRACTIONS
        return crop

    crops = np.empty((len(rows), 3, 3), np.float32)
    with run.progress.track_task("locating chests", len(rows)) as advance:
        results = map_across_ranks(lambda chunk: map_in_threads(locate_chest, chunk), rows, CHUNK_SIZE)
        for index, crop in enumerate(results):
            crops[index] = crop
            advance()
    return crops
