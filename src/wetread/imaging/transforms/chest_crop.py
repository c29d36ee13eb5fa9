"""Find the chest in a frontal X-ray by matching it against a template, the mean of many chests.

An extent is a center and a half-width along one axis, as fractions of the image.
"""

from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.records.heatmaps import Box

# Stored models depend on the template and on every constant below. scripts/mean_chest.py builds the template.
TEMPLATE_PATH = Path(__file__).with_name("mean_chest.npy")
TEMPLATE_SIZE = 32
PRIOR_EXTENTS = np.array([(0.5, 0.37), (0.463, 0.426)])  # horizontal, vertical

_PRIOR_DEVIATIONS = np.array([(0.04, 0.045), (0.06, 0.05)])
_RANK_IMAGE_SIZE = 48
_CANDIDATE_EXTENTS = np.array(
    [
        (center, half_width)
        for center in np.linspace(0.32, 0.68, 19)
        for half_width in np.geomspace(0.27, 0.5, 10)
        if abs(center - 0.5) + half_width < 0.56
    ]
)
_LIKELIHOOD_EXPONENT = 9  # weight of the correlation relative to the prior
_MARGIN_FACTORS = np.array([1.11, 1.04])
_MISMATCH_MARGIN = 0.6  # extra margin at correlation 0, so that a poor match cuts off no lung

_Floats = NDArray[np.float32]


def find_chest_box(pixels: _Floats) -> Box:
    """Return the box of the chest in an upright frontal image, with a margin, as fractions of the image."""
    extents, correlation = estimate_extents(compute_rank_image(pixels), _load_template())
    centers = extents[:, 0]
    half_widths = extents[:, 1] * (_MARGIN_FACTORS + _MISMATCH_MARGIN * (1 - correlation))
    corners = np.concatenate([centers - half_widths, centers + half_widths])
    left, top, right, bottom = corners.clip(0, 1).tolist()
    return left, top, right, bottom


def compute_rank_image(pixels: _Floats) -> _Floats:
    """Return a thumbnail in which each value is replaced by its rank, which no tone curve changes."""
    size = (_RANK_IMAGE_SIZE, _RANK_IMAGE_SIZE)
    thumbnail = np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling.BOX))
    return (np.sort(thumbnail, axis=None).searchsorted(thumbnail) / thumbnail.size).astype(np.float32)


def estimate_extents(rank_image: _Floats, template: _Floats) -> tuple[NDArray[np.float64], float]:
    """Estimate the chest's extents, alternating between the two axes.

    Each extent is the posterior mean over all candidates. The best candidate alone would be unstable.

    Args:
        rank_image: Result of `compute_rank_image`.
        template: Mean chest of side `TEMPLATE_SIZE`.

    Returns:
        The horizontal and vertical extents, and the highest correlation with `template`.
    """
    template = (template - template.mean()) / (template.std() * TEMPLATE_SIZE)
    extents = PRIOR_EXTENTS.copy()
    for axis in (0, 1, 0, 1):
        lines, target = (rank_image, template) if axis else (rank_image.T, template.T)
        cropped_lines = lines @ build_interpolation_matrices(extents[[1 - axis]])[0].T
        crops = (_build_candidate_matrices() @ cropped_lines).reshape(len(_CANDIDATE_EXTENTS), -1)
        correlations = (crops * target.ravel()).sum(1) / (crops.std(1) * TEMPLATE_SIZE + 1e-6)
        correlations = correlations.clip(0, 0.999)
        prior_distances = (((_CANDIDATE_EXTENTS - PRIOR_EXTENTS[axis]) / _PRIOR_DEVIATIONS[axis]) ** 2).sum(1)
        weights = np.exp(-prior_distances / 2) / (1 - correlations**2) ** _LIKELIHOOD_EXPONENT
        extents[axis] = np.average(_CANDIDATE_EXTENTS, axis=0, weights=weights)
    return extents, float(correlations.max())


def build_interpolation_matrices(extents: NDArray[np.float64]) -> _Floats:
    """Return, for each extent, the matrix that interpolates `TEMPLATE_SIZE` lines of a rank image in it."""
    offsets = 2 * (np.arange(TEMPLATE_SIZE) + 0.5) / TEMPLATE_SIZE - 1
    positions = _RANK_IMAGE_SIZE * (extents[:, :1] + extents[:, 1:] * offsets) - 0.5
    distances = np.abs(positions.clip(0, _RANK_IMAGE_SIZE - 1)[..., None] - np.arange(_RANK_IMAGE_SIZE))
    return np.asarray(np.maximum(0, 1 - distances), np.float32)


@cache
def _build_candidate_matrices() -> _Floats:
    return build_interpolation_matrices(_CANDIDATE_EXTENTS)


@cache
def _load_template() -> _Floats:
    template: _Floats = np.load(TEMPLATE_PATH)
    return template
