"""Render training scenes for the view gate: framed, tilted, cropped, degraded and synthetic images."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from wetread.inference.chest.view_gate import POSE_COUNT, ViewClass
from wetread.training.data.batch_transforms import (
    augment_intensities,
    build_affine,
    compute_sampling_grid,
    invert_affine,
    resize_images,
    sample_range,
    sample_smooth_noise,
    sample_subset,
    to_network_input,
    warp_affine,
)

IGNORED_CLASS = -100
# Bounds on the visible fraction of the lungs' height or width. Scenes between the two have no class.
MIN_WHOLE_FRACTION = 0.95
MAX_PARTIAL_FRACTION = 0.86
MAX_LUNG_EDGE = 1.1  # a rotation can move the edge of the lungs out of the scene, which ends at 1
MIN_PARTIAL_FRACTION = 0.3  # below this, the scene shows a shoulder, a neck or an abdomen


@dataclass(frozen=True)
class Scenes:
    """A batch of network inputs and their targets.

    Attributes:
        pixels: The inputs [batch, size, size].
        classes: The class index of each scene, or `IGNORED_CLASS`.
        lungs: The affine map [batch, 3, 3] from the lung box to the scene. It is valid for upright chests.
    """

    pixels: Tensor
    classes: Tensor
    lungs: Tensor


def render_scenes(images: Tensor, classes: Tensor, lungs: Tensor, size: int) -> Scenes:
    """Render one random scene from each image.

    Args:
        images: Upright images [batch, 1, side, side].
        classes: The `ViewClass` of each image.
        lungs: The affine map [batch, 3, 3] from the lung box to the image. Ignored unless it is frontal.
        size: Side of the scenes in pixels.
    """
    is_frontal = classes == ViewClass.FRONTAL
    low, high, visible_fraction = _sample_field_of_view(lungs)
    frame = _sample_frame(low, high)
    images = augment_intensities(_add_opacities(images, lungs))
    is_saturated = sample_subset(classes, 0.015)
    images = torch.where(is_saturated.view(-1, 1, 1, 1), _saturate(images), images)

    grid = compute_sampling_grid(frame, 2 * size)
    is_inside = ((grid >= low[:, None, None]) & (grid <= high[:, None, None])).all(-1)[:, None]
    foreground = warp_affine(images, frame, 2 * size)
    scenes = _add_capture_artifacts(torch.where(is_inside, foreground, _draw_background(foreground)))
    scenes = resize_images(scenes, size)
    is_synthetic = sample_subset(classes, 0.04)
    scenes = torch.where(is_synthetic.view(-1, 1, 1, 1), _draw_shapes(scenes), scenes)

    poses = torch.randint_like(classes, POSE_COUNT) * sample_subset(classes, 0.25)
    scene_lungs = invert_affine(frame) @ lungs
    scene_lungs[:, :, 0] *= scene_lungs[:, :1, 0].sign()  # the box of a mirrored chest is not mirrored
    is_in_frame = (scene_lungs[:, :2, 2].abs() + scene_lungs[:, :2, :2].abs().amax(2) <= MAX_LUNG_EDGE).all(1)
    is_whole = (visible_fraction >= MIN_WHOLE_FRACTION) & is_in_frame
    is_partial = visible_fraction <= MAX_PARTIAL_FRACTION
    classes = torch.where(is_frontal & is_whole, poses, classes)
    classes = torch.where(is_frontal & ~is_whole, IGNORED_CLASS, classes)
    classes = torch.where(is_frontal & is_partial, ViewClass.PARTIAL.value, classes)
    is_other = is_synthetic | is_saturated | (visible_fraction < MIN_PARTIAL_FRACTION)
    classes = torch.where(is_other, ViewClass.OTHER.value, classes)

    return Scenes(to_network_input(_apply_poses(scenes, poses)), classes, scene_lungs)


def _sample_field_of_view(lungs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the low and high corners [batch, 2] of the visible part, and the lungs' visible fraction."""
    center, half_extent = lungs[:, :2, 2], lungs[:, :2, :2].diagonal(dim1=1, dim2=2).abs()
    lung_low, lung_high = (center - half_extent).clamp(-1, 0.8), (center + half_extent).clamp(-0.8, 1)
    extent = (lung_high - lung_low).clamp(min=0.2)
    # The fraction of the lungs that each of the four edges cuts off. A negative value is a margin.
    margins = -0.3 * torch.rand(len(lungs), 4, device=lungs.device)
    margins = torch.where(sample_subset(margins, 0.45), margins, -9.0)
    edge_scores = torch.rand_like(margins) + torch.tensor([0, 0, 0, 0.15]).to(margins, non_blocking=True)
    is_cut = (edge_scores == edge_scores.amax(1, keepdim=True)) | (torch.rand_like(margins) < 0.08)
    depths = 0.1 + 0.8 * torch.rand_like(margins).square()
    cuts = torch.where(is_cut & sample_subset(margins, 0.2), depths, margins)
    low = (lung_low + cuts[:, :2] * extent).clamp(-1, 0.7)
    high = torch.maximum((lung_high - cuts[:, 2:] * extent).clamp(max=1), low + 0.3)
    visible_fraction = 1 - cuts[:, :2].relu() - cuts[:, 2:].relu()
    return low, high, visible_fraction.amin(1)


def _sample_frame(low: Tensor, high: Tensor) -> Tensor:
    """Return transforms from a scene to the image that keep the box from `low` to `high` in view."""
    center, half_extent = (low + high) / 2, (high - low) / 2
    rows = center[:, 0]
    has_border = sample_subset(center, 0.45)
    zoom = 1 + has_border * (sample_range(center, 0, 1).square() * 1.2 + torch.rand_like(center) * 0.5)
    shift = (zoom - 1) * half_extent * (2 * torch.rand_like(center) - 1) * 0.8
    max_angle = torch.where(sample_subset(rows, 0.3), math.radians(10), math.radians(2))
    max_angle = torch.where(has_border[:, 0] & sample_subset(rows, 0.4), math.radians(28), max_angle)
    max_angle = torch.where(sample_subset(rows, 0.06), math.radians(20), max_angle)
    scale_x, scale_y = (half_extent * zoom).unbind(1)
    scale_x = torch.where(sample_subset(rows, 0.4), -scale_x, scale_x)
    return build_affine(scale_x, scale_y, max_angle * sample_range(rows, -1, 1), *(center + shift).unbind(1))


def _add_opacities(images: Tensor, lungs: Tensor) -> Tensor:
    """Whiten a lung, its base or random patches, so that a very sick chest keeps its class and its box."""
    x, y = compute_sampling_grid(invert_affine(lungs), images.shape[-1])[:, None].unbind(-1)
    side = sample_range(images, -1, 1).sign()
    fluid = (side * x * 8).sigmoid() * ((y - sample_range(images, -1.4, 0.7)) * 5).sigmoid()
    fluid = fluid * ((1.1 - x.abs()) * 12).sigmoid() * ((y + 1.05) * 12).sigmoid()
    haze = (sample_smooth_noise(images, 4) - 0.45).relu() * 2.5
    opacity = fluid * sample_subset(images, 0.15) + haze * sample_subset(images, 0.15)
    whitened = torch.maximum(images, sample_range(images, 0.6, 0.85) + 0.15 * (images - 0.5))
    return images.lerp(whitened, opacity.clamp(max=1))


def _saturate(images: Tensor) -> Tensor:
    """Clip most of each image to white or to black."""
    offset = sample_range(images, 0.72, 0.92) * sample_range(images, -0.3, 1).sign()
    return (images + offset).clamp(0, 1)


def _draw_background(images: Tensor) -> Tensor:
    """Return what may surround a radiograph: black, a gray margin, or the panels and text of a viewer."""
    background = sample_range(images, -0.6, 1).relu().expand_as(images)
    background = background + sample_range(images, -0.4, 0.4).relu() * (sample_smooth_noise(images, 4) - 0.5)
    has_panels = sample_subset(images, 0.35)
    for _ in range(4):
        is_panel = has_panels & _sample_shape(images, 0.7, 16)
        text = (sample_smooth_noise(images, 90) > 0.75) * sample_range(images, -0.7, 0.7)
        background = torch.where(is_panel, sample_range(images, 0, 1) + text, background)
    return (background + sample_range(images, -0.05, 0.08).relu() * torch.randn_like(images)).clamp(0, 1)


def _add_capture_artifacts(images: Tensor) -> Tensor:
    """Add burned-in labels, glare and blur, none of which changes the class."""
    for _ in range(2):
        is_label = sample_subset(images, 0.25) & _sample_shape(images, 0.08, 8)
        images = torch.where(is_label, sample_subset(images, 0.5).float(), images)
    glare = sample_subset(images, 0.15) * (sample_smooth_noise(images, 4) - 0.5).relu() * 0.6
    blurred = avg_pool2d(images, 5, 1, 2, count_include_pad=False)
    return torch.where(sample_subset(images, 0.15), blurred, images) + glare


def _draw_shapes(images: Tensor) -> Tensor:
    """Return overlapping shapes on multiscale noise, which have the statistics of photographs."""
    canvas = torch.rand_like(images) * sample_range(images, -1, 1) ** 5
    for cell_count in (2, 4, 9, 28):
        canvas = canvas + sample_smooth_noise(images, cell_count) * sample_range(images, -1, 1) ** 3
    shape_count = sample_range(images, -4, 12)
    for index in range(12):
        is_inside = _sample_shape(images, 0.7 / (1 + index / 3), 2 if index % 2 else 8) & (
            index < shape_count
        )
        canvas = torch.where(is_inside, 0.4 * canvas + sample_range(images, -0.6, 0.6), canvas)
    return canvas


def _sample_shape(images: Tensor, radius: float, exponent: int) -> Tensor:
    """Return the mask of a random superellipse: an ellipse for `exponent` 2, a box for a large one."""
    axis = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    x, y = (
        (coordinates - sample_range(images, -1, 1)) / (radius * sample_range(images, 0.1, 1.9))
        for coordinates in (axis, axis[:, None])
    )
    return x**exponent + y**exponent < 1


def _apply_poses(images: Tensor, poses: Tensor) -> Tensor:
    """Rotate each image by `pose % 4` quarter turns counterclockwise, and invert it if `pose >= 4`."""
    rotations = torch.stack([images.rot90(quarter_turns, (2, 3)) for quarter_turns in range(4)])
    rotated = rotations[poses % 4, torch.arange(len(images), device=images.device)]
    return torch.where(poses.view(-1, 1, 1, 1) >= 4, 1 - rotated, rotated)
