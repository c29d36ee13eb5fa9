"""The papers' recipes take optimizer steps with their exact architectures and image sizes."""

import pytest
from support.training.chest_data import REPORTS
from support.training.figure_data import KINDS

import wetread
from wetread.training.engine.checkpoints import Checkpoint

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("recipe", "overrides", "tensor_name", "expected_shape"),
    [
        ("template", ["head.folds=2"], "encoder.network.conv_head.weight", [2048, 512, 1, 1]),
        ("unet-transformer", [], "decoder.layers.1.mlp.0.weight", [2048, 756]),
        (
            "resnet-lstm",
            ["captions.min_count=1"],
            "encoder.0.network.layer3.22.conv3.weight",
            [1024, 256, 1, 1],
        ),
    ],
)
def test_paper_recipe_trains_at_full_size(
    chest_table, tmp_path, monkeypatch, recipe, overrides, tensor_name, expected_shape
):
    checkpoints = []

    def stop_after_epoch(checkpoint):
        checkpoints.append(checkpoint)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", stop_after_epoch)
    rows = [
        f"{chest_table.parent / f'{index}.png'},train,{REPORTS[index]},{KINDS[index][0]}" for index in (0, 1)
    ]
    (tmp_path / "data.csv").write_text("\n".join(["path,split,report,caption", *rows]))
    settings = ["encoder.pretrained=false", "batch_size=1", "stop_above=none", *overrides]
    with pytest.raises(KeyboardInterrupt):
        wetread.train(recipe, tmp_path / "data.csv", tmp_path / "model", settings, quiet=True)
    (checkpoint,) = checkpoints
    weight = checkpoint.tensors[tensor_name]
    assert list(weight.shape) == expected_shape
    assert checkpoint.optimizer.state[weight]["exp_avg"].abs().sum() > 0
