import numpy as np
import pytest
import torch
from support.training.training_tasks import create_run

from wetread.datasets import Marked
from wetread.inference.backends.onnx_runtime import open_graph
from wetread.networks.encoders import load_pretrained_encoder
from wetread.networks.quantization import fake_quantize_weights
from wetread.observations import OBSERVATIONS
from wetread.recipes.recipe import Recipe
from wetread.training.chest.boxes import compute_box_coverage
from wetread.training.chest.training_set import ImageBoxes
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.onnx_export import export_graph

TINY_ENCODER = {"pretrained": False, "size": 42, "width": 16, "heads": 2, "blocks": 1}


@pytest.mark.slow
def test_feature_cache_matches_exported_trunk(tmp_path):
    run = create_run(Recipe(name="", encoder=TINY_ENCODER), tmp_path)
    run.set_seed("trunk")
    trunk = load_pretrained_encoder(run.recipe.encoder).trunk
    fake_quantize_weights(trunk)
    pixels = np.random.default_rng(0).integers(0, 256, (130, 42, 42), np.uint8)
    cache = FeatureCache(run, trunk, pixels, copy_count=1)

    export_graph(tmp_path / "exported.onnx", trunk, {"pixels": torch.tensor(pixels[:1])}, ["tokens"])
    graph = open_graph(tmp_path / "exported.onnx")
    expected = torch.tensor(np.concatenate([graph.run(None, {"pixels": image[None]})[0] for image in pixels]))
    indices = torch.arange(130)
    tokens = cache.load_tokens(indices)
    assert torch.equal(tokens, expected.half().float())
    assert not torch.equal(tokens, trunk(torch.tensor(pixels)).half().float())
    is_augmented = (cache.load_tokens(indices, augment=True) != tokens).flatten(1).any(1)
    assert 30 < is_augmented.sum() < 100


@pytest.mark.parametrize("is_cached", [True, False])
def test_box_coverage_follows_augmented_pixels(tmp_path, is_cached):
    run = create_run(Recipe(name="", encoder={"cache": is_cached}), tmp_path)
    pixels = np.zeros((24, 64, 64), np.uint8)
    pixels[:, 16:32, 40:56] = 255
    box = Marked("Pneumonia", (0.8125, 0.25, 0.9375, 0.5))  # the same square, in the uncropped image
    boxes = dict.fromkeys(range(24), ImageBoxes((box,), (0.5, 0.0, 1.0, 1.0)))
    cache = FeatureCache(run, torch.nn.AvgPool2d(4), pixels, copy_count=3)
    run.set_seed("draw")
    tokens, transforms = cache.load_tokens_with_transforms(torch.arange(24), augment=True)
    coverage = compute_box_coverage(boxes, torch.arange(24), transforms, grid=16)
    pneumonia = coverage[..., OBSERVATIONS.index("Pneumonia")]
    assert ((pneumonia > 0.5) != (tokens.flatten(1) > 128)).sum(1).float().mean() < 2
    assert (pneumonia - pneumonia.mean(0)).abs().max() > 0.5
    assert torch.equal(coverage[..., OBSERVATIONS.index("Lung Opacity")], pneumonia)
