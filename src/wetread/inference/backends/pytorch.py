"""The PyTorch backend. It loads the weights from the ONNX files, which keep their PyTorch names."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError, WetreadError, require_extra
from wetread.inference.backends.devices import BackendConfig
from wetread.inference.chest.config import ChestConfig
from wetread.inference.figures.config import FigureConfig
from wetread.inference.model_directory import (
    CONFIG_FILE,
    CONTEXT_FILE,
    DECODER_FILE,
    ENCODER_FILE,
    BaseModelConfig,
)
from wetread.recipes.settings import EncoderSettings

with require_extra("Reading on a GPU, or with the torch engine,", "train"):
    import onnx
    import onnx.numpy_helper
    import torch

from wetread.networks.chest import build_image_network, build_report_decoder
from wetread.networks.decoders.captioner import Captioner
from wetread.networks.decoders.transformer import MemoryEncoder, TransformerStep
from wetread.networks.encoders import Backbone, build_encoder
from wetread.networks.figures import FigureNetwork
from wetread.networks.heads.multitask import MultitaskNetwork
from wetread.networks.pooling import EmbeddingNetwork
from wetread.networks.quantization import dequantize_state_dict

_CODE_LOADING_KEYS = re.compile(r"auto_map|custom_pipelines|quantization_config|_?\w+_implementation\w*")
_MODEL_NAME_KEYS = ("backbone", "architecture")


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """Return the weights of the ONNX file `path` as a float state dict, or raise `InputError`."""
    try:
        stored = onnx.load_model_from_string(path.read_bytes()).graph.initializer
        if not stored or any(tensor.data_location == tensor.EXTERNAL for tensor in stored):
            raise ValueError("its weights are not in the file")
        return dequantize_state_dict(
            {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in stored}
        )
    except Exception as error:  # protobuf, ONNX and NumPy each have errors of their own for damaged bytes
        raise InputError(path, f"cannot be loaded: {getattr(error, 'strerror', None) or error}") from None


@dataclass(frozen=True)
class DeviceTensor:
    """A decoder's memory or cache on its device, with the array methods that beam search uses."""

    tensor: torch.Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        """The tensor's shape."""
        return tuple(self.tensor.shape)

    def __len__(self) -> int:
        return len(self.tensor)

    def take(self, indices: Sequence[int], axis: int) -> "DeviceTensor":
        """Select `indices` along `axis`, as `numpy.take` does."""
        return DeviceTensor(self.tensor.index_select(axis, torch.tensor(indices, device=self.tensor.device)))

    def repeat(self, count: int, axis: int) -> "DeviceTensor":
        """Repeat each element along `axis`, as `numpy.repeat` does."""
        return DeviceTensor(self.tensor.repeat_interleave(count, axis))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.tensor.cpu().numpy(), dtype)


class TorchGraph:
    """The `network` that the ONNX file `path` was exported from, with that file's weights."""

    def __init__(self, path: Path, network: torch.nn.Module, backend: BackendConfig) -> None:
        try:  # a graph holds only the weights that its outputs need, and some constants beside them
            unexpected_keys = network.load_state_dict(read_weights(path), strict=False).unexpected_keys
        except RuntimeError as error:
            raise InputError(path, f"does not fit the recipe beside it: {str(error)[:300]}") from None
        if weight_names := [name for name in unexpected_keys if name.endswith((".weight", ".bias"))]:
            raise InputError(path, f"does not fit the recipe beside it: it has weights for {weight_names[0]}")
        self.network = network.eval().to(backend.device)
        self._device = torch.device(backend.device)
        self._mixed_precision = (
            backend.mixed_precision and path.name == ENCODER_FILE
        )  # beam search needs float32
        self._device_output_indices = {CONTEXT_FILE: (0, 1, 2), DECODER_FILE: (1,)}.get(path.name, ())

    def run(self, output_names: None, inputs: Mapping[str, NDArray[Any]], /) -> list[Any]:
        """Return every output, in the graph's order."""
        return list(self.run_named(inputs).values())

    def run_named(self, inputs: Mapping[str, NDArray[Any]], /) -> dict[str, Any]:
        """Return every output by its name. A decoder's memory and cache stay on the device."""
        try:
            with (
                torch.inference_mode(),
                torch.autocast(self._device.type, torch.float16, self._mixed_precision),
            ):
                outputs = self.network(**{name: self._to_tensor(value) for name, value in inputs.items()})
        except torch.OutOfMemoryError:
            raise WetreadError(f"{self._device} is out of memory; free some, or use --device cpu") from None
        return {
            name: DeviceTensor(output)
            if index in self._device_output_indices
            else output.float().cpu().numpy()
            for index, (name, output) in enumerate(outputs.items())
        }

    def _to_tensor(self, value: NDArray[Any] | DeviceTensor) -> torch.Tensor:
        return value.tensor if isinstance(value, DeviceTensor) else torch.tensor(value, device=self._device)


def is_device_usable(device: str) -> bool:
    """Return whether PyTorch can compute on `device`, which fails if its build does not support the card."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(torch.ones(1, device=device).sum())
    except (AssertionError, RuntimeError):
        return False


def open_torch_graphs(
    directory: Path, config: BaseModelConfig, backend: BackendConfig
) -> dict[str, TorchGraph]:
    """Build a model's networks on the backend's device, and return them by file name."""
    if not is_device_usable(backend.device):
        raise WetreadError(f"PyTorch {torch.__version__} cannot use {backend.device} here; use --device cpu")
    encoder = build_encoder(sanitize_encoder_settings(config.recipe.encoder, directory))
    if isinstance(config, FigureConfig):
        networks = _build_figure_networks(config, encoder)
    else:
        assert isinstance(config, ChestConfig)
        networks = _build_chest_networks(config, encoder)
    return {name: TorchGraph(directory / name, network, backend) for name, network in networks.items()}


def sanitize_encoder_settings(settings: EncoderSettings, directory: Path) -> EncoderSettings:
    """Remove the keys that make timm or transformers import code, or raise `InputError`."""
    external_error = InputError(
        directory / CONFIG_FILE, "its encoder is described outside the model directory; use --device cpu"
    )

    def remove_code_keys(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if any(
            isinstance(name := value.get(key), str) and re.search("[:/]", name) for key in _MODEL_NAME_KEYS
        ):
            raise external_error
        return {
            key: remove_code_keys(item)
            for key, item in value.items()
            if not _CODE_LOADING_KEYS.fullmatch(key)
        }

    name = settings.architecture or Path(settings.weights).name
    if (settings.kind == "huggingface" and not settings.config) or ":" in name:
        raise external_error
    second = settings.second and sanitize_encoder_settings(settings.second, directory)
    return settings.model_copy(update={"config": remove_code_keys(settings.config), "second": second})


def _build_chest_networks(config: ChestConfig, backbone: Backbone) -> dict[str, torch.nn.Module]:
    if config.recipe.head.kind == "multitask":
        return {ENCODER_FILE: MultitaskNetwork(backbone, len(config.calibration))}
    encoder = build_image_network(config.recipe, backbone)
    networks: dict[str, torch.nn.Module] = {ENCODER_FILE: encoder}
    if DECODER_FILE in config.graphs and not isinstance(encoder, EmbeddingNetwork):
        decoder = build_report_decoder(config.recipe, len(config.vocabulary), encoder.standardise.shape)
        networks |= {CONTEXT_FILE: MemoryEncoder(decoder), DECODER_FILE: TransformerStep(decoder)}
    return networks


def _build_figure_networks(config: FigureConfig, backbone: Backbone) -> dict[str, torch.nn.Module]:
    recipe, outputs = config.recipe, len(config.concepts) + len(config.likely_words)
    encoder = FigureNetwork(recipe, backbone, outputs, config.attribute_logit_count)
    networks: dict[str, torch.nn.Module] = {ENCODER_FILE: encoder}
    if encoder.regions is not None:
        descriptions = config.prompt_descriptions
        captioner = Captioner(recipe, len(config.vocabulary), encoder.regions.shape, descriptions)
        networks |= {CONTEXT_FILE: captioner, DECODER_FILE: captioner.build_step()}
    return networks
