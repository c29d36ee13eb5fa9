"""Render randomly augmented chest crops, some with a synthetic nodule."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wetread.training.data.batch_transforms import (
    augment_intensities,
    build_affine,
    compute_sampling_grid,
    resize_images,
    sample_range,
    sample_smooth_noise,
    sample_subset,
    to_network_input,
    warp_affine,
)

MIRROR_PROBABILITY = 0.3
# Radii as fractions of half the crop's side, which is about 16 cm. A mass is at least 3 cm across.
MIN_LESION_RADIUS = 0.025
MIN_MASS_RADIUS = 0.095
MAX_LESION_RADIUS = 0.15


@dataclass(frozen=True)
class SyntheticLesions:
    """At most one synthetic lung lesion for each image of a batch.

    Attributes:
        is_present: Which images have one, [batch].
        is_mass: Whether its size is that of a mass and not of a nodule, [batch].
        masks: Its extent in the augmented crop, [batch, 1, size, size].
    """

    is_present: Tensor
    is_mass: Tensor
    masks: Tensor


@dataclass(frozen=True)
class AugmentedCrops:
    """A batch of augmented network inputs.

    Attributes:
        pixels: The inputs [batch, size, size].
        jitter: The affine map [batch, 3, 3] from each input to its unaugmented crop.
        is_mirrored: Which inputs are mirror images, [batch].
        lesions: The synthetic lesions in them.
    """

    pixels: Tensor
    jitter: Tensor
    is_mirrored: Tensor
    lesions: SyntheticLesions


def render_crops(images: Tensor, crops: Tensor, size: int) -> Tensor:
    """Return the unaugmented inputs with side `size`, for uint8 `images` and the affine maps `crops`."""
    return to_network_input(resize_images(_sample_crops(images, crops), size))


def render_augmented_crops(images: Tensor, crops: Tensor, size: int, lesion_rate: float) -> AugmentedCrops:
    """Render the chest of each image as another patient position and another scanner would show it.

    Args:
        images: Whole images [batch, side, side] as uint8.
        crops: The affine map [batch, 3, 3] from each chest crop to its image.
        size: Side of the network input in pixels.
        lesion_rate: Probability that an image receives a synthetic lesion.
    """
    jitter, is_mirrored = _sample_jitter(crops)
    affine = crops @ jitter
    chests, lesions = _add_lesions(_sample_crops(images, affine), jitter, lesion_rate)

    is_outside = compute_sampling_grid(affine, chests.shape[-1]).abs().amax(-1)[:, None] > 1
    border = sample_range(chests, -1.5, 1).relu() + 0.015 * torch.randn_like(chests)
    chests = torch.where(is_outside, border, chests)
    # The data sets differ in resolution, so the resolution must not predict a label.
    reduced_count = len(chests) // 4
    reduced_size = int(torch.randint(3, 6, ())) * chests.shape[-1] // 8
    reduced = resize_images(resize_images(chests[:reduced_count], reduced_size), size)
    chests = torch.cat([reduced, resize_images(chests[reduced_count:], size)])
    return AugmentedCrops(to_network_input(augment_intensities(chests)), jitter, is_mirrored, lesions)


def _sample_crops(images: Tensor, affine: Tensor) -> Tensor:
    """Sample at the resolution of `images`, so that the later reduction can be antialiased."""
    return warp_affine(images[:, None], affine, images.shape[-1]) / 255


def _sample_jitter(crops: Tensor) -> tuple[Tensor, Tensor]:
    """Return random transforms of the crop, and which of them mirror it."""
    rows = crops[:, 0, 0]
    angle = sample_range(rows, -0.14, 0.14) * sample_subset(rows, 0.7)
    zoom = sample_range(rows, 0.9, 1.1) * (1 + sample_subset(rows, 0.08) * sample_range(rows, 0, 0.3))
    aspect_ratio = sample_range(rows, 0.94, 1.06)
    is_mirrored = sample_subset(rows, MIRROR_PROBABILITY)
    scale_x = torch.where(is_mirrored, -zoom, zoom) * aspect_ratio
    shift_x, shift_y = sample_range(rows, -0.08, 0.08), sample_range(rows, -0.08, 0.08)
    return build_affine(scale_x, zoom / aspect_ratio, angle, shift_x, shift_y), is_mirrored


def _add_lesions(chests: Tensor, jitter: Tensor, rate: float) -> tuple[Tensor, SyntheticLesions]:
    """Add the projection of a lobulated soft-tissue sphere to the lung fields of a fraction `rate`."""
    x, y = compute_sampling_grid(jitter, chests.shape[-1])[:, None].unbind(-1)
    # The lung fields lie further from the midline at the base than at the apex.
    height = sample_range(chests, 0, 1)
    center_y = -0.62 + 0.95 * height
    center_x = (sample_range(chests, 0.22, 0.44) + 0.24 * height) * sample_range(chests, -1, 1).sign()
    radius = MIN_LESION_RADIUS * (MAX_LESION_RADIUS / MIN_LESION_RADIUS) ** sample_range(chests, 0, 1)
    elongation = sample_range(chests, 0.8, 1.25)
    distance = torch.hypot((x - center_x) * elongation, (y - center_y) / elongation) / radius
    distance = distance * (1 + sample_range(chests, 0.1, 0.6) * (sample_smooth_noise(chests, 28) - 0.5))
    thickness = (1 - distance.square()).relu() ** sample_range(chests, 0.5, 1.4)
    texture = 1 + sample_range(chests, 0, 0.6) * (sample_smooth_noise(chests, 70) - 0.5)
    attenuation = (0.11 + 1.8 * radius) * sample_range(chests, 0.7, 1.4)
    is_present = sample_subset(chests, rate)
    # Added tissue brightens a dark lung more than an area that is already white.
    chests = chests + is_present * attenuation * thickness * texture * (1 - chests)
    masks = (distance < 1.2).float()
    return chests, SyntheticLesions(is_present.flatten(), (radius >= MIN_MASS_RADIUS).flatten(), masks)
