import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from wetread.networks.encoders.dinov2 import build_backbone, create_dinov2
from wetread.recipes.settings import EncoderSettings


def test_dinov2_matches_hugging_face_model(tmp_path):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=3, num_attention_heads=2, image_size=98)
    reference = Dinov2Model(config).eval()
    for parameter in reference.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    reference.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.6, 0.7]}')
    network = create_dinov2(EncoderSettings(weights=str(tmp_path), width=32, heads=2, size=56, blocks=2))

    pixels = torch.randint(256, (2, 56, 56))
    mean, deviation = torch.tensor([[0.5, 0.6, 0.7], [0.229, 0.224, 0.225]])[..., None, None]
    expected = reference((pixels[:, None] / 255 - mean) / deviation, output_hidden_states=True).hidden_states[
        2
    ]
    torch.testing.assert_close(network(pixels), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("trained", [0, 1, 2, 3, "all"])
def test_skip_connection_is_independent_of_trunk_depth(trained):
    def compute_tokens(**settings):
        torch.manual_seed(0)
        backbone = build_backbone(EncoderSettings(pretrained=False, width=32, heads=2, size=56, **settings))
        result = backbone.tail(backbone.trunk(torch.arange(56 * 56).view(1, 56, 56) % 251))
        assert result.shape[2] == backbone.width
        return result

    expected = torch.cat([compute_tokens(blocks=1), compute_tokens(blocks=3)], 2)
    torch.testing.assert_close(compute_tokens(blocks=3, joined=1, trained_blocks=trained), expected)
