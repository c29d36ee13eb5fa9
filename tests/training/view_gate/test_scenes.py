"""The view gate's training scenes have targets that match their pixels."""

import torch

from wetread.inference.chest.view_gate import ViewClass
from wetread.training.view_gate import scenes


def test_render_scenes_box_follows_lungs(monkeypatch):
    for name in ("_add_opacities", "_add_capture_artifacts", "augment_intensities"):
        monkeypatch.setattr(scenes, name, lambda images, *_: images)
    monkeypatch.setattr(scenes, "_draw_background", torch.zeros_like)
    images = torch.zeros(200, 1, 64, 64)
    images[..., 8:40, 16:56] = 1
    lungs = torch.tensor([[0.625, 0, 0.125], [0, 0.5, -0.25], [0, 0, 1]]).repeat(200, 1, 1)
    torch.manual_seed(0)
    result = scenes.render_scenes(images, torch.zeros(200, dtype=torch.int64), lungs, 32)

    is_upright = result.classes == ViewClass.FRONTAL
    is_lung = result.pixels[is_upright] > 128
    weights = is_lung / is_lung.sum((1, 2), keepdim=True)
    axis = (2 * torch.arange(32) + 1) / 32 - 1
    centers = torch.stack([weights.sum(1) @ axis, weights.sum(2) @ axis], dim=1)
    torch.testing.assert_close(centers, result.lungs[is_upright, :2, 2], atol=0.06, rtol=0)
    assert (torch.linalg.det(result.lungs) > 0).all()
    assert {ViewClass.FRONTAL, ViewClass.PARTIAL, ViewClass.OTHER} <= set(result.classes.tolist())
