"""Findings, a draft report and a priority for chest X-rays; concepts and a caption for figures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wetread.errors import InputError, WetreadError
from wetread.observations import OBSERVATIONS, State
from wetread.records.chest import Reading
from wetread.records.figures import FigureReading

if TYPE_CHECKING:
    from wetread.datasets.download.fetch import fetch_data
    from wetread.datasets.validation.check import check_data
    from wetread.evaluation.calibration.calibrate import calibrate
    from wetread.evaluation.evaluate import evaluate
    from wetread.evaluation.results import Evaluation
    from wetread.evaluation.score import score
    from wetread.formats.tabular.frames import to_frame
    from wetread.inference.chest.model import Model
    from wetread.inference.figures.model import FigureModel
    from wetread.inference.loader import load
    from wetread.language.labeler import Labeler, label
    from wetread.training.train import train

__all__ = [
    "OBSERVATIONS",
    "Evaluation",
    "FigureModel",
    "FigureReading",
    "InputError",
    "Labeler",
    "Model",
    "Reading",
    "State",
    "WetreadError",
    "calibrate",
    "check_data",
    "evaluate",
    "fetch_data",
    "label",
    "load",
    "score",
    "to_frame",
    "train",
]

# Imported on first use, so that each command pays only for its own libraries.
_HOMES = {
    "calibrate": "evaluation.calibration.calibrate",
    "check_data": "datasets.validation.check",
    "fetch_data": "datasets.download.fetch",
    "evaluate": "evaluation.evaluate",
    "Evaluation": "evaluation.results",
    "score": "evaluation.score",
    "Model": "inference.chest.model",
    "FigureModel": "inference.figures.model",
    "load": "inference.loader",
    "Labeler": "language.labeler",
    "label": "language.labeler",
    "to_frame": "formats.tabular.frames",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
