"""The brain MRI U-Net of Buda et al. (2019). As an encoder, each row of its output map is a token."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, max_pool2d

from wetread.networks.encoders.backbone import Backbone, PretrainedEncoder, freeze_blocks, wrap_backbone
from wetread.networks.encoders.weights import find_weights_file, load_state_dict_file, translate_load_errors
from wetread.recipes.settings import EncoderSettings

_CHANNELS = (3, 32, 64, 128, 256, 512)  # of the input, the four levels and the bottleneck
_LEVELS = (1, 2, 3, 4)


class UNet(nn.ModuleDict):
    """The network, with the layer names of the published weights."""

    def __init__(self) -> None:
        super().__init__()
        for level in _LEVELS:
            self[f"encoder{level}"] = _build_stage(f"enc{level}", _CHANNELS[level - 1], _CHANNELS[level])
        self["bottleneck"] = _build_stage("bottleneck", _CHANNELS[4], _CHANNELS[5])
        for level in reversed(_LEVELS):
            self[f"upconv{level}"] = nn.ConvTranspose2d(_CHANNELS[level + 1], _CHANNELS[level], 2, stride=2)
            self[f"decoder{level}"] = _build_stage(f"dec{level}", _CHANNELS[level + 1], _CHANNELS[level])
        self["conv"] = nn.Conv2d(_CHANNELS[1], 1, 1)
        for layer in self.modules():  # preserves the signal's variance in a frozen, random network
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def compute_logits(self, images: Tensor) -> Tensor:
        """Map `images` [batch, 3, size, size] to segmentation logits [batch, size, size]."""
        hidden, skips = images, []
        for level in _LEVELS:
            skips.append(self[f"encoder{level}"](hidden))
            hidden = max_pool2d(skips[-1], 2)
        hidden = self["bottleneck"](hidden)
        for level in reversed(_LEVELS):
            hidden = self[f"decoder{level}"](torch.cat([self[f"upconv{level}"](hidden), skips.pop()], dim=1))
        logits: Tensor = self["conv"](hidden)[:, 0]
        return logits

    def forward(self, images: Tensor) -> Tensor:
        """Map `images` [batch, 3, size, size] to probabilities [batch, size, size]."""
        return self.compute_logits(images).sigmoid()


class UNetEncoder(PretrainedEncoder):
    """The U-Net with its input normalization, which is the z-score of each image."""

    def __init__(self, network: UNet) -> None:
        super().__init__(network, [0.0] * 3, [1.0] * 3)

    def normalize_pixels(self, pixels: Tensor) -> Tensor:
        """Map grayscale `pixels` [batch, size, size] to z-scores [batch, 3, size, size]."""
        images = super().normalize_pixels(pixels)
        return layer_norm(images, images.shape[1:])

    def forward(self, pixels: Tensor) -> Tensor:
        """Map `pixels` [batch, size, size] to tokens [batch, size, size]."""
        tokens: Tensor = self.network(self.normalize_pixels(pixels))
        return tokens


def build_backbone(settings: EncoderSettings) -> Backbone:
    """Build a U-Net encoder.

    Args:
        settings: The encoder section of a recipe. `weights` may be an https URL.

    Returns:
        The backbone.

    Raises:
        InputError: If the weights cannot be loaded.
    """
    network = UNet()
    if settings.pretrained:
        with translate_load_errors(settings.weights, "the U-Net's weights"):
            if settings.weights.startswith("https://"):
                state = torch.hub.load_state_dict_from_url(settings.weights, None, "cpu", weights_only=True)
            else:
                state = load_state_dict_file(find_weights_file(settings.weights))
            network.load_state_dict(state)
    freeze_blocks(network, [stage.parameters() for stage in network.values()], settings)
    return wrap_backbone(UNetEncoder(network), settings.size)


def _build_stage(name: str, in_channels: int, out_channels: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, channels in ((1, in_channels), (2, out_channels)):
        layers[f"{name}conv{number}"] = nn.Conv2d(channels, out_channels, 3, padding=1, bias=False)
        layers[f"{name}norm{number}"] = nn.BatchNorm2d(out_channels)
        layers[f"{name}relu{number}"] = nn.ReLU()
    return nn.Sequential(layers)
