"""Decode training images once, with the preprocessing that inference uses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.datasets.readers.notes import format_note
from wetread.errors import InputError
from wetread.imaging import Image, load_image
from wetread.imaging.transforms.preprocess import compute_crop_box, preprocess_image
from wetread.recipes.settings import Crop
from wetread.training.data.shared_arrays import write_shared_array
from wetread.training.engine.distributed import map_across_ranks
from wetread.training.engine.run import TrainingRun
from wetread.utils.parallel import map_in_threads

PixelSelector = Callable[[Image], NDArray[np.float32] | None]

_CHUNK_SIZE = 32


def decode_images(
    run: TrainingRun,
    paths: Sequence[Path],
    select_pixels: PixelSelector = lambda image: image.pixels,
    name: str = "pixels",
    crop: Crop | None = None,
    whole_image_size: int | None = None,
) -> tuple[NDArray[np.uint8], list[int]]:
    """Decode and preprocess images into a memory-mapped array. Unreadable files are logged and skipped.

    Args:
        run: The training run.
        paths: The image files.
        select_pixels: Returns the pixels to use of an image, or None to reject it.
        name: The stem of the array's file.
        crop: How to crop each image. By default, as the recipe's encoder does.
        whole_image_size: If set, images are not cropped, and get this size instead of the encoder's.

    Returns:
        The images [images, size, size], and the index in `paths` of each.
    """
    size = whole_image_size or run.recipe.encoder.size
    decoder = _ImageDecoder(
        run, select_pixels, size, None if whole_image_size else crop or run.recipe.encoder.crop
    )
    array_path = run.shared_directory / f"{name}.npy"
    pixels = write_shared_array(
        run, array_path, decoder.decode_all(paths), np.uint8, (len(paths), size, size)
    )
    for line in format_note("Images left out because they are not of the required kind", decoder.rejected):
        run.progress.log(line)
    used_count = len(decoder.used_indices)
    unreadable_count = len(paths) - used_count - len(decoder.rejected)
    run.progress.log(f"decoded {len(paths)} images: {used_count} used, {unreadable_count} unreadable")
    return pixels[:used_count], decoder.used_indices


@dataclass
class _ImageDecoder:
    run: TrainingRun
    select_pixels: PixelSelector
    size: int
    crop: Crop | None
    used_indices: list[int] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)

    def decode_all(self, paths: Sequence[Path]) -> Iterator[NDArray[np.uint8]]:
        results = map_across_ranks(lambda shard: map_in_threads(self._decode, shard), paths, _CHUNK_SIZE)
        with self.run.progress.track_task("decoding", len(paths)) as advance:
            for index, result in enumerate(results):
                if isinstance(result, InputError):
                    self.run.progress.log(f"left out {result}")
                elif result is None:
                    self.rejected.append(str(paths[index]))
                else:
                    self.used_indices.append(index)
                    yield result
                advance()

    def _decode(self, path: Path) -> NDArray[np.uint8] | InputError | None:
        try:
            pixels = self.select_pixels(load_image(path))
        except InputError as error:
            return error
        if pixels is None:
            return None
        box = (0, 0, 1, 1) if self.crop is None else compute_crop_box(pixels, self.crop)
        return preprocess_image(pixels, self.size, box)
