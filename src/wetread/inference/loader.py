"""Load a chest model or a figure model by name."""

from pathlib import Path
from typing import Any, Literal, overload

from wetread.inference.backends.devices import EngineName
from wetread.inference.chest.model import Model
from wetread.inference.figures.config import FigureConfig
from wetread.inference.figures.model import FigureModel
from wetread.inference.model_directory import (
    CHEST_MODEL_DIRECTORY,
    VIEW_GATE_DIRECTORY,
    find_model,
    read_task,
)


@overload
def load(
    model: Literal["chest"] | None = None,
    *,
    gate: str | Path = ...,
    engine: EngineName | None = ...,
    device: str = ...,
    wording: str | Path | None = ...,
) -> Model: ...
@overload
def load(model: Literal["figures"], *, engine: EngineName | None = ..., device: str = ...) -> FigureModel: ...
@overload
def load(
    model: str | Path,
    *,
    gate: str | Path = ...,
    engine: EngineName | None = ...,
    device: str = ...,
    wording: str | Path | None = ...,
) -> Any: ...
def load(
    model: str | Path | None = None,
    *,
    gate: str | Path = VIEW_GATE_DIRECTORY,
    engine: EngineName | None = None,
    device: str = "auto",
    wording: str | Path | None = None,
) -> Model | FigureModel:
    """Load a model.

    Args:
        model: A shipped model's name, a directory, or a Hugging Face repository. By default, `chest`.
        gate: The directory of a chest model's view gate.
        engine: "onnx" or "torch". By default, ONNX Runtime on a CPU and PyTorch on a GPU.
        device: "cpu", "mps", "cuda" or "cuda:INDEX". "auto" uses any NVIDIA GPU for long runs.
        wording: A TOML file that overrides the default wording of a chest model's drafts.

    Returns:
        A `FigureModel` for a figure recipe's model, and otherwise a `Model`.

    Raises:
        InputError: The model is not found, is damaged, or has a newer format.
        WetreadError: `engine` or `device` is unknown or unusable.
    """
    directory = CHEST_MODEL_DIRECTORY if model is None else find_model(model)
    if read_task(directory) == FigureConfig.task:
        return FigureModel(directory, engine, device)
    return Model(directory, Path(gate), engine, device, wording)
