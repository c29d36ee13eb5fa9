"""The options of the chest recipes."""

import numpy as np
import PIL.Image
import pytest
import torch
from support.training.chest_data import REPORTS, draw_chest

import wetread
from wetread.datasets import Example
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.inference.chest.view_gate import ViewGate, ViewResult
from wetread.training.chest.training_set import VALIDATION_FOLD, ChestTrainingSet
from wetread.training.chest.writers.contrastive_loss import compute_contrastive_loss

XRV_EFFUSION_INDEX = 7
TINY_SETTINGS = [
    *("encoder.kind=dinov2", "encoder.pretrained=false", "encoder.size=56", "encoder.width=16"),
    *("encoder.heads=2", "encoder.blocks=1", "writer.width=32", "writer.heads=2", "writer.layers=1"),
    *("writer.feed_forward=32", "writer.dropout=0", "writer.embedding_dropout=0", "learning_rate=0.01"),
    *("epochs=30", "batch_size=4", "stop_above=9"),
]


@pytest.mark.slow
def test_lateral_view_is_read_and_features_are_cached(tmp_path, chest_pixels, monkeypatch):
    def check_by_shape(self, image):
        is_wide = image.pixels.shape[1] > image.pixels.shape[0]
        return (
            ViewResult(reason="lateral", lateral=image.pixels)
            if is_wide
            else ViewResult(frontal=image.pixels)
        )

    monkeypatch.setattr(ViewGate, "check", check_by_shape)
    frontal, laterals = (
        draw_chest(chest_pixels, 0),
        [draw_chest(chest_pixels, number)[:140] for number in (0, 1)],
    )
    rows = ["id,path,split,report"]
    for study in range(12):  # only the lateral view tells the two reports apart
        for name, pixels in ((f"{study}f.png", frontal), (f"{study}l.png", laterals[study % 2])):
            PIL.Image.fromarray(pixels).save(tmp_path / name)
            rows.append(f"{study},{name},{'train' if study < 10 else 'val'},{REPORTS[study % 2]}")
    (tmp_path / "data.csv").write_text("\n".join(rows))

    def train(name):
        settings = [*TINY_SETTINGS, "data.lateral=true"]
        data, cache = tmp_path / "data.csv", tmp_path / "features"
        return wetread.train("resnet-transformer", data, tmp_path / name, settings, cache=cache, quiet=True)

    model = wetread.load(train("first"))
    assert tuple(model.read([lateral, frontal]).report.findings for lateral in laterals) == REPORTS
    assert model.read(frontal).status == "ok"
    assert model.read(laterals[0]).status == "refused"

    modification_times = {path: path.stat().st_mtime_ns for path in (tmp_path / "features").iterdir()}
    monkeypatch.setattr(
        "wetread.training.chest.model.train_report_decoder", lambda *_: pytest.fail("features are cached")
    )
    with pytest.raises(pytest.fail.Exception, match="features are cached"):
        train("second")
    assert len(modification_times) == 2
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "features").iterdir()} == modification_times


@pytest.mark.slow
def test_torchxrayvision_head_is_calibrated_and_exported(chest_table, tmp_path, chest_pixels):
    import timm

    torch.manual_seed(0)
    network = timm.create_model("resnet10t", in_chans=1, num_classes=18).eval()
    images = [preprocess_image(draw_chest(chest_pixels, number) / np.float32(255), 224) for number in (0, 1)]
    with torch.no_grad():  # point the effusion output along the difference between the two kinds of image
        inputs = 2048 * (torch.tensor(np.stack(images))[:, None] / 255 - 0.5)
        normal, effusion = network.forward_head(network.forward_features(inputs), pre_logits=True)
        direction = 8 * (effusion - normal) / (effusion - normal).square().sum()
        network.fc.weight[XRV_EFFUSION_INDEX] = direction
        network.fc.bias[XRV_EFFUSION_INDEX] = -direction @ (normal + effusion) / 2
    torch.save(network.state_dict(), tmp_path / "resnet10t-a.pt")
    settings = [
        "head.kind=torchxrayvision",
        f"head.weights={tmp_path / 'resnet10t-a.pt'}",
        "writer.kind=template",
    ]
    model = wetread.load(
        wetread.train(
            "resnet-transformer", chest_table, tmp_path / "m", [*TINY_SETTINGS, *settings], quiet=True
        )
    )
    calibration = model.config.calibration["Pleural Effusion"]
    assert (calibration.positives, calibration.auroc, calibration.assessed) == (24, 1.0, True)
    normal, effusion = (model.read(draw_chest(chest_pixels, number)).states for number in (60, 61))
    assert not normal["Pleural Effusion"].positive
    assert effusion["Pleural Effusion"] == "present"
    assert effusion["Support Devices"] == "not assessed"


def test_contrastive_loss_rewards_similar_states_and_ignores_padding():
    labels, lengths = torch.tensor([[1.0, 0], [1, -1], [-1, 0], [0, 0]]), torch.tensor([2, 2, 2, 2])
    aligned, misaligned = (
        torch.tensor(signs).view(4, 1, 1).repeat(1, 3, 5) for signs in ([1.0, 1, -1, 1], [1.0, -1, 1, 1])
    )
    assert (
        compute_contrastive_loss(aligned, lengths, labels)
        < 0.01
        < 1
        < compute_contrastive_loss(misaligned, lengths, labels)
    )
    aligned[:, 2], aligned[3] = 99, -1  # padding, and a report that states no label
    assert compute_contrastive_loss(aligned, lengths, labels) < 0.01
    assert compute_contrastive_loss(misaligned[:1], lengths[:1], labels[:1]) == 0


def test_repeat_counts_favor_rare_findings():
    targets = torch.zeros(101, 14)
    targets[:, 0] = 1
    targets[:2, 3] = targets[2:12, 4] = targets[12:62, 5] = 1
    examples = [Example("", "", "", split, ()) for split in ["train"] * 100 + ["val"]]
    folds = torch.tensor([0] * 100 + [VALIDATION_FOLD])
    repeats = ChestTrainingSet(
        examples, np.zeros(0), [], targets, folds * 0, folds, {}
    ).compute_repeat_counts(4)
    assert repeats[[0, 2, 12, 70]].tolist() == [4, 2, 1, 1]
