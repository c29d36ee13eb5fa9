"""The mild augmentation of preprocessed images, composed from `batch_transforms`.

Callers keep each image's affine matrix [batch, 3, 3], to move its boxes with it.
"""

import torch
from torch import Tensor

from wetread.training.data.batch_transforms import (
    augment_intensities,
    build_affine,
    sample_range,
    warp_affine,
)

IDENTITY_TRANSFORM = torch.eye(3)


def sample_transforms(count: int) -> Tensor:
    """Draw small rotations, zooms and shifts. There is no mirroring, which would swap the patient's sides.

    Args:
        count: The number of transforms.

    Returns:
        Affine matrices [count, 3, 3] on the CPU.
    """
    batch = torch.empty(count)
    scale_y = sample_range(batch, 0.88, 1.02)
    scale_x = scale_y * sample_range(batch, 0.95, 1.05)
    angle = sample_range(batch, -0.1, 0.1)
    return build_affine(
        scale_x, scale_y, angle, sample_range(batch, -0.05, 0.05), sample_range(batch, -0.05, 0.05)
    )


def augment_batch(pixels: Tensor, transforms: Tensor) -> Tensor:
    """Warp images, then vary their intensities as other scanners do.

    Args:
        pixels: Images [batch, size, size], from 0 to 255.
        transforms: Their affine matrices, on the same device.

    Returns:
        The augmented images, in float.
    """
    images = warp_affine(pixels[:, None] / 255, transforms, pixels.shape[1])
    return 255 * augment_intensities(images)[:, 0].clamp(0, 1)
