"""Each kind of encoder loads weights in their published form, and computes what its publisher's code does."""

import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file

from wetread import OBSERVATIONS, InputError
from wetread.networks.encoders import build_encoder, load_pretrained_encoder, resolve_encoder_settings
from wetread.networks.encoders.torchxrayvision import load_classifier
from wetread.networks.encoders.unet import UNet
from wetread.recipes.settings import EncoderSettings

pytestmark = pytest.mark.slow

PIXELS = torch.randint(256, (2, 64, 64), generator=torch.Generator().manual_seed(0))
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
RGB = (PIXELS[:, None] / 255 - MEAN) / DEVIATION
TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


def compute_tokens(backbone):
    result = backbone.tail(backbone.trunk(PIXELS))[:, -(backbone.grid**2) :]
    assert result.shape == (2, backbone.grid**2, backbone.width)
    return result


def test_timm_encoder_loads_weights_file(tmp_path):
    reference_model = timm.create_model("resnet18").eval()
    save_file(reference_model.state_dict(), tmp_path / "resnet18.tv_in1k.safetensors")
    actual = load_pretrained_encoder(
        EncoderSettings(kind="timm", weights=str(tmp_path / "resnet18.tv_in1k.safetensors"), size=64)
    )
    torch.testing.assert_close(
        compute_tokens(actual), reference_model.forward_features(RGB).flatten(2).mT, atol=1e-3, rtol=1e-3
    )


def test_timm_encoder_loads_efficientnet_b5_layout(tmp_path):
    reference_model = timm.create_model("tf_efficientnet_b5")
    torch.save(reference_model.state_dict(), tmp_path / "b5.pth")
    settings = EncoderSettings(
        kind="timm", weights=str(tmp_path / "b5.pth"), architecture="tf_efficientnet_b5", size=64
    )
    actual = load_pretrained_encoder(settings)
    assert actual.width == 2048
    assert torch.equal(actual.trunk.network.conv_head.weight, reference_model.conv_head.weight)


@pytest.mark.parametrize(("name", "grid"), [("test_vit", 4), ("test_convnext", 2), ("test_mambaout", 2)])
def test_timm_feature_layouts_become_patches(name, grid):
    backbone = build_encoder(EncoderSettings(kind="timm", architecture=name, size=64))
    assert compute_tokens(backbone).shape[1] == grid**2


def test_frozen_blocks_stay_unchanged_in_training():
    tail = build_encoder(
        EncoderSettings(kind="timm", architecture="resnet18", size=64, trained_blocks=1)
    ).tail
    before = {name: value.clone() for name, value in tail.state_dict().items()}
    tail.train()(PIXELS).sum().backward()
    torch.optim.SGD(tail.parameters(), 0.1).step()
    changed = {
        name.split(".")[1] for name, value in tail.state_dict().items() if not value.equal(before[name])
    }
    assert changed == {"layer4"}


@pytest.mark.parametrize(
    "config",
    [
        transformers.ViTConfig(**TINY, image_size=32),
        transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]),
        transformers.CLIPConfig(text_config=TINY, vision_config=TINY | {"image_size": 32, "patch_size": 16}),
    ],
    ids=lambda config: config.model_type,
)
def test_hugging_face_encoder_rebuilds_without_source(tmp_path, config):
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    settings = resolve_encoder_settings(
        EncoderSettings(kind="huggingface", weights=str(tmp_path), size=64, trained_blocks=1)
    )
    first = load_pretrained_encoder(settings)
    assert str(tmp_path) not in str(settings.config)
    assert len({weight.requires_grad for weight in first.tail.parameters()}) == 2
    rebuilt = build_encoder(
        EncoderSettings.model_validate_json(settings.model_dump_json()).model_copy(update={"weights": "-"})
    )
    rebuilt.tail.load_state_dict(first.tail.state_dict())
    torch.testing.assert_close(compute_tokens(rebuilt), compute_tokens(first))


def test_hugging_face_encoder_rejects_missing_weights(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**TINY)).save_pretrained(tmp_path)
    transformers.ViTConfig(**TINY | {"num_hidden_layers": 3}).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="it has no weights for"):
        load_pretrained_encoder(EncoderSettings(kind="huggingface", weights=str(tmp_path), size=64))


def test_torchxrayvision_encoder_matches_library(tmp_path):
    reference_model = pytest.importorskip("torchxrayvision").models.DenseNet().eval()
    torch.save(reference_model.state_dict(), tmp_path / "own.pt")
    scaled = (PIXELS[:, None] / 255 * 2 - 1) * 1024
    actual = load_pretrained_encoder(
        EncoderSettings(kind="torchxrayvision", weights=str(tmp_path / "own.pt"), size=64)
    )
    torch.testing.assert_close(
        compute_tokens(actual).mean(1), reference_model.features2(scaled), atol=1e-2, rtol=1e-3
    )
    logits = load_classifier(str(tmp_path / "own.pt"))[0](PIXELS)
    for own, reference in [
        ("Pleural Effusion", "Effusion"),
        ("Pleural Other", "Pleural_Thickening"),
        ("Fracture",) * 2,
    ]:
        expected = reference_model(scaled)[:, reference_model.targets.index(reference)]
        torch.testing.assert_close(logits[:, OBSERVATIONS.index(own)], expected, atol=1e-2, rtol=1e-3)


def test_unet_loads_published_names_and_returns_rows(tmp_path):
    state = UNet().state_dict()
    assert sum(v.numel() for k, v in state.items() if k.endswith(("weight", "bias"))) == 7_763_041
    assert state["encoder1.enc1conv1.weight"].shape == (32, 3, 3, 3)
    assert state["decoder4.dec4norm2.running_var"].shape == state["upconv4.bias"].shape == (256,)
    assert state["bottleneck.bottleneckconv2.weight"].shape == (512, 512, 3, 3)
    torch.save(state, tmp_path / "unet.pt")
    actual = load_pretrained_encoder(EncoderSettings(kind="unet", weights=str(tmp_path / "unet.pt"), size=64))
    assert torch.equal(actual.trunk.network["conv"].weight, state["conv.weight"])
    assert compute_tokens(actual).shape == (2, 64, 64)


@pytest.mark.parametrize("trained", [0, 1])
def test_second_encoder_is_resampled_to_first_grid(trained):
    second = EncoderSettings(size=42, width=8, heads=2, blocks=1, trained_blocks=trained)
    joined = build_encoder(EncoderSettings(kind="timm", architecture="resnet18", size=64, second=second))
    assert compute_tokens(joined).shape == (2, 4, 512 + 8)
    assert compute_tokens(joined).requires_grad == bool(trained)


@pytest.mark.parametrize("kind", ["dinov2", "timm", "huggingface", "torchxrayvision", "unet"])
def test_invalid_weights_file_is_named_in_error(tmp_path, kind):
    (tmp_path / "bad.pt").write_text("no weights")
    settings = EncoderSettings(kind=kind, weights=str(tmp_path / "bad.pt"), architecture="resnet18", size=112)
    with pytest.raises(InputError, match=r"bad\.pt: cannot be loaded as"):
        load_pretrained_encoder(settings)
