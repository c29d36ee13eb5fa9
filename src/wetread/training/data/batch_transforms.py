"""Batched image transforms that run on the training device.

Images are float tensors [batch, channels, height, width] with values from 0 to 1. An affine transform is a
matrix [batch, 3, 3] that maps output coordinates to input coordinates, both scaled to [-1, 1].
"""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, grid_sample, interpolate

from wetread.imaging.transforms.preprocess import CONTRAST_QUANTILES


def sample_range(batch: Tensor, low: float, high: float) -> Tensor:
    """Return a uniform sample from `low` to `high` for each row of `batch`, broadcastable against it."""
    shape = (len(batch),) + (1,) * (batch.ndim - 1)
    return torch.empty(shape, device=batch.device).uniform_(low, high)


def sample_subset(batch: Tensor, probability: float | Tensor) -> Tensor:
    """Return a mask that selects each row of `batch` with `probability`, broadcastable against it."""
    return sample_range(batch, 0, 1) < probability


def sample_smooth_noise(images: Tensor, cell_count: int) -> Tensor:
    """Return noise of the shape of `images`, interpolated from a random grid with `cell_count` rows."""
    cells = torch.rand(len(images), 1, cell_count, cell_count, device=images.device)
    noise: Tensor = interpolate(cells, images.shape[2:], mode="bilinear", align_corners=True)
    return noise


def build_affine(scale_x: Tensor, scale_y: Tensor, angle: Tensor, shift_x: Tensor, shift_y: Tensor) -> Tensor:
    """Return the transforms that scale, rotate by `angle` radians and shift. Each argument is [batch]."""
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    rows = [
        [scale_x * cos, -scale_y * sin, shift_x],
        [scale_x * sin, scale_y * cos, shift_y],
        [zero, zero, zero + 1],
    ]
    return torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)


def invert_affine(affine: Tensor) -> Tensor:
    """Return the inverse of each transform, without the host synchronization of `torch.inverse`."""
    inverse: Tensor = torch.linalg.inv_ex(affine).inverse
    return inverse


def compute_sampling_grid(affine: Tensor, size: int) -> Tensor:
    """Return the input coordinates [batch, size, size, 2] of each pixel of an output with side `size`."""
    axis = (2 * torch.arange(size, device=affine.device) + 1) / size - 1
    x_axis, y_axis, origin = affine[:, None, None, :2].unbind(-1)
    return x_axis * axis[:, None] + y_axis * axis[:, None, None] + origin


def warp_affine(images: Tensor, affine: Tensor, size: int) -> Tensor:
    """Sample `images` through `affine` to squares with side `size`. Pixels outside the input are 0."""
    return grid_sample(images.float(), compute_sampling_grid(affine, size), align_corners=False)


def resize_images(images: Tensor, size: int) -> Tensor:
    """Resize `images` to squares with side `size`, with antialiasing."""
    if images.shape[-1] == size:
        return images
    resized: Tensor = interpolate(images, size, mode="bicubic", antialias=True)
    return resized


def augment_intensities(images: Tensor) -> Tensor:
    """Simulate other scanners: random tone curve, sharpness, local contrast, shading and noise."""
    images = images.clamp(1e-4, 1) ** sample_range(images, -0.45, 0.45).exp()
    images = images + sample_range(images, -0.35, 0.35) * (images - 0.5) * (1 - (2 * images - 1) ** 2)
    fine_detail = images - avg_pool2d(images, 5, 1, 2, count_include_pad=False)
    background = interpolate(adaptive_avg_pool2d(images, 7), images.shape[2:], mode="bilinear")
    images = (
        images
        + sample_range(images, -0.5, 1.0) * fine_detail
        + sample_range(images, -0.2, 0.5) * (images - background)
        + sample_range(images, -0.3, 0.15).relu() * (sample_smooth_noise(images, 3) - 0.5)
    )
    return images + sample_range(images, -0.02, 0.02).relu() * torch.randn_like(images)


def to_network_input(images: Tensor) -> Tensor:
    """Stretch the contrast as inference does, and return pixels [batch, size, size] from 0 to 255."""
    values = images[..., ::3, ::3].flatten(1).sort().values
    low, high = (values[:, round(q * (values.shape[1] - 1)), None, None] for q in CONTRAST_QUANTILES)
    return 255 * ((images[:, 0] - low) / (high - low + 1e-6)).clamp(0, 1)
