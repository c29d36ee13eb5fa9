"""Select a backend, and open a model's graphs with it."""

from collections.abc import Mapping
from pathlib import Path

from wetread.errors import InputError, WetreadError
from wetread.inference.backends.devices import (
    GPU_BATCH_SIZE,
    BackendConfig,
    EngineName,
    check_device,
    is_cuda_available,
)
from wetread.inference.backends.onnx_runtime import Graph, OnnxGraph, open_graph
from wetread.inference.model_directory import CONFIG_FILE, DECODER_FILE, ENCODER_FILE, BaseModelConfig
from wetread.utils.parallel import map_in_threads


def select_backend(engine: EngineName | BackendConfig | None, device: str) -> BackendConfig:
    """Select the backend for a device.

    Args:
        engine: A backend or its name. By default, ONNX Runtime on a CPU and PyTorch on a GPU.
        device: "auto", "cpu", "mps", "cuda" or "cuda:INDEX".

    Returns:
        The backend.

    Raises:
        WetreadError: `engine` or `device` is unknown, or they are incompatible.
    """
    if isinstance(engine, BackendConfig):
        return engine
    if engine not in (None, "onnx", "torch"):
        raise WetreadError(f'there is no engine "{engine}"; use onnx or torch')
    check_device(device)
    if device == "auto" and engine != "onnx" and is_cuda_available():
        from wetread.inference.backends.pytorch import is_device_usable

        device = "cuda" if is_device_usable("cuda") else "cpu"
    if device in ("auto", "cpu"):
        return BackendConfig(engine or "onnx")
    if engine == "onnx":
        raise WetreadError(f'engine="onnx" runs on the CPU alone; use engine="torch" for device="{device}"')
    return BackendConfig("torch", device, mixed_precision=True, batch_size=GPU_BATCH_SIZE)


def open_graphs(directory: Path, config: BaseModelConfig, backend: BackendConfig) -> Mapping[str, Graph]:
    """Open the graphs that `config` lists, and return them by file name.

    Raises:
        InputError: A graph cannot be loaded, or does not fit `config`.
    """
    if backend.name == "torch":
        from wetread.inference.backends.pytorch import open_torch_graphs

        return open_torch_graphs(directory, config, backend)
    opened = map_in_threads(open_graph, (directory / name for name in config.graphs))
    graphs = dict(zip(config.graphs, opened, strict=True))
    _check_shapes(graphs, config)
    return graphs


def _check_shapes(graphs: Mapping[str, OnnxGraph], config: BaseModelConfig) -> None:
    encoder = graphs[ENCODER_FILE]
    checks = [(encoder, "image size", encoder.get_inputs()[0], config.recipe.encoder.size)]
    if calibration := getattr(config, "calibration", None):
        logits = (output for output in encoder.get_outputs() if output.name == "logits")
        checks += [(encoder, "label count", output, len(calibration)) for output in logits]
    if decoder := graphs.get(DECODER_FILE):
        checks.append(
            (decoder, "vocabulary size", decoder.get_outputs()[0], len(getattr(config, "vocabulary", ())))
        )
    for graph, quantity, tensor, expected in checks:
        if isinstance(actual := tensor.shape[-1], int) and actual != expected:
            raise InputError(
                graph.path, f"does not fit {CONFIG_FILE}: its {quantity} is {actual}, not {expected}"
            )
