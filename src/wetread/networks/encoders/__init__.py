"""Build the encoder that a recipe names. Each `encoder.kind` is a module with `build_backbone(settings)`."""

from importlib import import_module

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from wetread.errors import MissingExtraError
from wetread.networks.encoders.backbone import Backbone, wrap_backbone
from wetread.recipes.settings import EncoderSettings

__all__ = ["Backbone", "build_encoder", "load_pretrained_encoder", "resolve_encoder_settings"]


def load_pretrained_encoder(settings: EncoderSettings) -> Backbone:
    """Build the encoder that training starts from.

    Args:
        settings: The encoder section of a recipe. Weights are random only if `pretrained` is false.

    Returns:
        The encoder.

    Raises:
        InputError: If the weights cannot be found or do not match the settings.
        MissingExtraError: If the library for `settings.kind` is not installed.
    """
    return _build_backbone(settings, load_weights=True)


def build_encoder(settings: EncoderSettings) -> Backbone:
    """Build an encoder with random weights, for stored weights to be loaded into.

    Args:
        settings: The encoder section of a recipe.

    Returns:
        The encoder.

    Raises:
        MissingExtraError: If the library for `settings.kind` is not installed.
    """
    return _build_backbone(settings, load_weights=False)


def resolve_encoder_settings(settings: EncoderSettings) -> EncoderSettings:
    """Add the Hugging Face configuration, so that `build_encoder` needs no download.

    Args:
        settings: The encoder section of a recipe.

    Returns:
        The settings to store in a model directory.

    Raises:
        InputError: If the configuration cannot be loaded.
    """
    if settings.kind == "huggingface":
        from wetread.networks.encoders.huggingface import load_hub_config

        settings = settings.model_copy(update={"config": load_hub_config(settings)})
    if settings.second is not None:
        settings = settings.model_copy(update={"second": resolve_encoder_settings(settings.second)})
    return settings


def _build_backbone(settings: EncoderSettings, load_weights: bool) -> Backbone:
    first_settings = settings.model_copy(update={"pretrained": load_weights and settings.pretrained})
    try:
        first: Backbone = import_module(f"{__name__}.{settings.kind}").build_backbone(first_settings)
    except ModuleNotFoundError as error:
        extra = "xrv" if error.name == "torchxrayvision" else "train"
        raise MissingExtraError(f"A {settings.kind} encoder", extra) from None
    if settings.second is None:
        return first
    second = _build_backbone(settings.second, load_weights)
    return wrap_backbone(_ConcatenatedEncoders(first, second, settings.second.size), settings.size)


class _ConcatenatedEncoders(nn.Module):
    """Concatenates the channels of two encoders on the patch grid of the first."""

    def __init__(self, first: Backbone, second: Backbone, second_size: int) -> None:
        super().__init__()
        self.first = nn.Sequential(first.trunk, first.tail)
        self.second = nn.Sequential(second.trunk, second.tail)
        self.first_grid = first.grid
        self.second_grid = second.grid
        self.second_size = second_size

    def forward(self, pixels: Tensor) -> Tensor:
        resized = interpolate(pixels[:, None].float(), self.second_size, mode="bilinear")[:, 0]
        second_patches = self.second(resized)[:, -(self.second_grid**2) :]
        feature_map = second_patches.mT.unflatten(2, (self.second_grid, self.second_grid))
        resampled = interpolate(feature_map, self.first_grid, mode="bilinear").flatten(2).mT
        return torch.cat([self.first(pixels)[:, -(self.first_grid**2) :], resampled], dim=2)
