"""Any timm image model as an encoder."""

from pathlib import Path

import timm
from timm.models import group_parameters
from torch import Tensor, nn

from wetread.networks.encoders.backbone import Backbone, PretrainedEncoder, freeze_blocks, wrap_backbone
from wetread.networks.encoders.weights import IMAGENET_NORMALIZATION, find_weights_file, translate_load_errors
from wetread.recipes.settings import EncoderSettings


class TimmEncoder(PretrainedEncoder):
    """A timm model without its classifier."""

    def forward(self, pixels: Tensor) -> Tensor:
        """Map `pixels` [batch, size, size] to patch tokens [batch, patches, width]."""
        features: Tensor = self.network.forward_features(self.normalize_pixels(pixels))  # type: ignore[operator]
        if features.ndim == 3:
            return features[:, getattr(self.network, "num_prefix_tokens", 0) :]
        if getattr(self.network, "output_fmt", "") == "NHWC":
            return features.flatten(1, 2)
        return features.flatten(2).mT


def build_backbone(settings: EncoderSettings) -> Backbone:
    """Build a timm encoder.

    Args:
        settings: The encoder section of a recipe. The architecture defaults to the last part of `weights`.

    Returns:
        The backbone.

    Raises:
        InputError: If timm does not know the architecture, or the weights cannot be loaded into it.
    """
    name = settings.architecture or Path(settings.weights).name.removesuffix(".safetensors")
    expected = f"timm's {name} (encoder.architecture) at {settings.size} px"
    with translate_load_errors(settings.weights, expected):
        config = timm.get_pretrained_cfg(name)
        overlay = {"file": str(find_weights_file(settings.weights))} if settings.pretrained else {}
        network = timm.create_model(
            name,
            settings.pretrained,
            pretrained_cfg_overlay=overlay,
            num_classes=0,
            exportable=True,
            img_size=settings.size if config and config.fixed_input_size else None,
        )
        freeze_blocks(network, group_block_parameters(network), settings)
        mean, std = (config.mean, config.std) if config else IMAGENET_NORMALIZATION
        return wrap_backbone(TimmEncoder(network, mean, std), settings.size)


def group_block_parameters(network: nn.Module) -> list[list[nn.Parameter]]:
    """Group the parameters of a timm model.

    Args:
        network: The model.

    Returns:
        The parameters of the stem and of each stage, from input to output.
    """
    groups = group_parameters(network, network.group_matcher(coarse=True))  # type: ignore[operator]
    return [[network.get_parameter(name) for name in names] for names in groups.values()]
