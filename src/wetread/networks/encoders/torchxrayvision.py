"""TorchXRayVision's chest classifiers, as encoders and as a source of findings.

Its DenseNets and ResNets are timm's with one input channel, so the library only downloads the weights.
"""

import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import timm
import torch
from torch import Tensor

from wetread.networks.encoders.backbone import Backbone, freeze_blocks, wrap_backbone
from wetread.networks.encoders.timm import TimmEncoder, group_block_parameters
from wetread.networks.encoders.weights import load_state_dict_file, translate_load_errors
from wetread.observations import NO_FINDING, OBSERVATIONS
from wetread.recipes.settings import EncoderSettings

DEFAULT_WEIGHTS = "densenet121-res224-all"

_NORMALIZATION = [0.5], [1 / 2048]  # maps pixels to the range from -1024 to 1024
_OUTPUT_LABELS = (
    *("Atelectasis", "Consolidation", "Infiltration", "Pneumothorax", "Edema", "Emphysema", "Fibrosis"),
    *("Pleural Effusion", "Pneumonia", "Pleural Other", "Cardiomegaly", "Nodule", "Mass", "Hernia"),
    *("Lung Lesion", "Fracture", "Lung Opacity", "Enlarged Cardiomediastinum"),
)


class XrvClassifier(TimmEncoder):
    """A TorchXRayVision classifier with outputs in the order of `OBSERVATIONS`."""

    def forward(self, pixels: Tensor) -> Tensor:
        """Map `pixels` [batch, size, size] to logits [batch, 14]. That of Support Devices is always 0."""
        outputs = self.network(self.normalize_pixels(pixels))
        logits = dict(zip(_OUTPUT_LABELS, outputs.unbind(1), strict=True))
        logits[NO_FINDING] = -torch.stack([logits[name] for name in OBSERVATIONS if name in logits]).mean(0)
        logits["Support Devices"] = torch.zeros_like(logits[NO_FINDING])
        return torch.stack([logits[name] for name in OBSERVATIONS], 1)


def load_classifier(weights: str) -> tuple[XrvClassifier, int]:
    """Load a pretrained classifier.

    Args:
        weights: TorchXRayVision's name of the model, or the path of its state dict.

    Returns:
        The classifier, and the side of its input in pixels.

    Raises:
        InputError: If the weights cannot be loaded.
    """
    network = _create_network(EncoderSettings(kind="torchxrayvision", weights=weights))
    size = 512 if "res512" in Path(weights).name else 224
    return XrvClassifier(network, *_NORMALIZATION).eval(), size


def build_backbone(settings: EncoderSettings) -> Backbone:
    """Build a TorchXRayVision encoder.

    Args:
        settings: The encoder section of a recipe.

    Returns:
        The backbone.

    Raises:
        InputError: If the weights cannot be loaded.
    """
    network = _create_network(settings)
    network.reset_classifier(0)  # type: ignore[operator]
    freeze_blocks(network, group_block_parameters(network), settings)
    return wrap_backbone(TimmEncoder(network, *_NORMALIZATION), settings.size)


def _create_network(settings: EncoderSettings) -> torch.nn.Module:
    path = Path(settings.weights)
    default_architecture = path.name.split("-")[0] if path.name.startswith("resnet") else "densenet121"
    architecture = settings.architecture or default_architecture
    expected = f"the name or the state dict of a TorchXRayVision {architecture}"
    with translate_load_errors(settings.weights, expected):
        network = timm.create_model(architecture, in_chans=1, num_classes=len(_OUTPUT_LABELS))
        if settings.pretrained:
            state = load_state_dict_file(path) if path.is_file() else _download_state_dict(settings.weights)
            state.pop("op_threshs", None)
            network.load_state_dict({name.removeprefix("model."): tensor for name, tensor in state.items()})
    return network


def _download_state_dict(name: str) -> dict[str, Tensor]:
    # On import, the library disables all warnings. It also prints its progress to stdout.
    with warnings.catch_warnings(), redirect_stdout(sys.stderr):
        from torchxrayvision.models import get_model

        return dict(get_model(name).state_dict())
