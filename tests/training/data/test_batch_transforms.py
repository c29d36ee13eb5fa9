"""The batched transforms agree with the preprocessing that inference uses."""

import numpy as np
import torch

from wetread.imaging.transforms.affine import ImageTransform, RotatedBox
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.inference.chest.view_gate import SYMMETRIC_TO_FRACTIONS
from wetread.training.chest.multitask.augmentation import render_crops
from wetread.training.data.batch_transforms import build_affine, compute_sampling_grid


def test_compute_sampling_grid_matches_affine_grid():
    affine = build_affine(*torch.rand(5, 3, generator=torch.Generator().manual_seed(0)))
    expected = torch.nn.functional.affine_grid(affine[:, :2], [3, 1, 7, 7], align_corners=False)
    torch.testing.assert_close(compute_sampling_grid(affine, 7), expected)


def test_render_crops_matches_inference_preprocessing(chest_pixels):
    image = preprocess_image(chest_pixels / np.float32(255), 512, (0, 0, 1, 1))
    box = RotatedBox(0.52, 0.47, 0.7, 0.75, 9)
    matrix = ImageTransform.from_shape(image.shape).crop(box).matrix
    crop = np.linalg.inv(SYMMETRIC_TO_FRACTIONS) @ matrix @ SYMMETRIC_TO_FRACTIONS
    rendered = render_crops(torch.from_numpy(image)[None], torch.tensor(crop).float()[None], 224)[0].numpy()
    assert np.abs(rendered - preprocess_image(image / np.float32(255), 224, box)).mean() < 1.5
