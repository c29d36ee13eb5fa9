"""Any Hugging Face vision model, or the vision tower of a CLIP-like model, as an encoder."""

import inspect
from typing import Any

from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from wetread.networks.encoders.backbone import Backbone, PretrainedEncoder, freeze_blocks, wrap_backbone
from wetread.networks.encoders.weights import (
    IMAGENET_NORMALIZATION,
    load_normalization,
    translate_load_errors,
)
from wetread.recipes.settings import EncoderSettings

_UNSTORED_CONFIG_KEYS = ("_name_or_path", "id2label", "label2id")


class HuggingFaceEncoder(PretrainedEncoder):
    """A `transformers` vision model."""

    def forward(self, pixels: Tensor) -> Tensor:
        """Map `pixels` [batch, size, size] to tokens [batch, tokens, width]."""
        options = {}
        if "interpolate_pos_encoding" in inspect.signature(self.network.forward).parameters:
            options["interpolate_pos_encoding"] = True
        hidden: Tensor = self.network(pixel_values=self.normalize_pixels(pixels), **options).last_hidden_state
        return hidden if hidden.ndim == 3 else hidden.flatten(2).mT


def load_hub_config(settings: EncoderSettings) -> dict[str, Any]:
    """Load a model's configuration.

    Args:
        settings: The encoder section of a recipe.

    Returns:
        `settings.config` if it is set, and otherwise the configuration published with the weights.

    Raises:
        InputError: If the configuration cannot be loaded.
    """
    if settings.config:
        return settings.config
    with translate_load_errors(settings.weights, "a Hugging Face model's repository or directory"):
        config = AutoConfig.from_pretrained(settings.weights, trust_remote_code=False).to_dict()
    return {key: value for key, value in config.items() if key not in _UNSTORED_CONFIG_KEYS}


def build_backbone(settings: EncoderSettings) -> Backbone:
    """Build a Hugging Face encoder.

    Args:
        settings: The encoder section of a recipe.

    Returns:
        The backbone.

    Raises:
        InputError: If the model cannot be loaded, lacks weights, or is not a vision model.
    """
    with translate_load_errors(settings.weights, f"a Hugging Face vision model at {settings.size} px"):
        if settings.pretrained:
            model, loading_info = AutoModel.from_pretrained(
                settings.weights, trust_remote_code=False, output_loading_info=True
            )
            if missing := sorted(name for name in loading_info["missing_keys"] if "pooler" not in name):
                raise ValueError(f"it has no weights for {missing[0]}")
            normalization = load_normalization(settings.weights)
        else:
            model = AutoModel.from_config(AutoConfig.for_model(**load_hub_config(settings)))
            normalization = IMAGENET_NORMALIZATION
        network = getattr(model, "vision_model", model).float()
        blocks = next(module for module in network.modules() if isinstance(module, nn.ModuleList))
        freeze_blocks(network, [block.parameters() for block in blocks], settings)
        return wrap_backbone(HuggingFaceEncoder(network, *normalization), settings.size)
