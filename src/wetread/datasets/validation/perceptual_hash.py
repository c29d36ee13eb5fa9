"""A 128-bit hash that recognizes an image after a change of format, size, window or compression."""

from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.errors import InputError
from wetread.imaging import load_image

HASH_BYTES = 16
MAX_DISTANCE = 8  # in bits; docs/measurements.md has the distances of copies and of distinct images

_THUMBNAIL_SIZE = 64
_DECODE_SIDE = 256
# Each bit is the sign of one DCT coefficient. The lowest frequencies are the same in all chests.
_FREQUENCY_COUNT = 12
_SKIPPED_FREQUENCY_COUNT = 4
_MIN_DETAIL = 1e-3  # a smaller median coefficient is rounding error, as in a blank image or a gradient


def compute_perceptual_hash(path: Path) -> bytes | None:
    """Return the hash of an image file, or None if it is unreadable or has no detail to hash."""
    try:
        pixels = load_image(path, "middle", _DECODE_SIDE).pixels
    except InputError:
        return None
    size = (_THUMBNAIL_SIZE, _THUMBNAIL_SIZE)
    thumbnail = np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling.BILINEAR))
    # Ranks are unchanged by a window or a tone curve.
    ranks = np.sort(thumbnail, axis=None).searchsorted(thumbnail) / thumbnail.size
    basis = _build_dct_basis()
    is_used = np.ones((_FREQUENCY_COUNT, _FREQUENCY_COUNT), bool)
    is_used[:_SKIPPED_FREQUENCY_COUNT, :_SKIPPED_FREQUENCY_COUNT] = False
    coefficients = (basis @ ranks @ basis.T)[is_used]
    if np.median(np.abs(coefficients)) < _MIN_DETAIL:
        return None
    return np.packbits(coefficients > 0).tobytes()


def has_close_hash(stored_hashes: NDArray[np.uint8], image_hash: bytes) -> bool:
    """Return whether any row of `stored_hashes` is within `MAX_DISTANCE` bits of `image_hash`."""
    bit_counts = np.bitwise_count(stored_hashes.view(np.uint64) ^ np.frombuffer(image_hash, np.uint64))
    return bool((bit_counts[:, 0] + bit_counts[:, 1] <= MAX_DISTANCE).any())


@cache
def _build_dct_basis() -> NDArray[np.float64]:
    positions = (np.arange(_THUMBNAIL_SIZE) + 0.5) / _THUMBNAIL_SIZE
    basis: NDArray[np.float64] = np.cos(np.pi * np.outer(np.arange(_FREQUENCY_COUNT), positions))
    return basis
