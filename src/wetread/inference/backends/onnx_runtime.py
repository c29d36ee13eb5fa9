"""The interface of a model's graph, and its implementation in ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from wetread.errors import InputError

# Otherwise ONNX Runtime stores an id for this machine, and sends telemetry about each model and run.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_MAX_ERROR_LENGTH = 300


class Graph(Protocol):
    """A network that either backend runs."""

    def run(self, output_names: None, inputs: Mapping[str, NDArray[Any]], /) -> list[NDArray[Any]]:
        """Return every output, in the graph's order."""

    def run_named(self, inputs: Mapping[str, NDArray[Any]], /) -> dict[str, NDArray[Any]]:
        """Return every output by its name."""


class OnnxGraph(onnxruntime.InferenceSession):  # type: ignore[misc]
    """A session that raises `InputError` with its file's path."""

    path: Path

    def run(
        self, output_names: Sequence[str] | None, inputs: Mapping[str, NDArray[Any]], /
    ) -> list[NDArray[Any]]:
        """Return the outputs `output_names`, or all of them if it is None."""
        try:
            return list(super().run(output_names, inputs))
        except Exception as error:  # ONNX Runtime's errors have no other base class
            cause = f"does not fit the other files of its model: {str(error)[:_MAX_ERROR_LENGTH]}"
            raise InputError(self.path, cause) from None

    def run_named(self, inputs: Mapping[str, NDArray[Any]], /) -> dict[str, NDArray[Any]]:
        """Return every output by its name."""
        return dict(zip((output.name for output in self.get_outputs()), self.run(None, inputs), strict=True))


def open_graph(path: Path) -> OnnxGraph:
    """Open an ONNX file as a session that runs on the calling thread. Callers parallelize over studies.

    Raises:
        InputError: The file is unreadable or invalid, or refers to weights in another file.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised as exceptions, so they need no log line
    # The directory for external weights is set to a file, so that a graph cannot read any other file.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path))
    try:
        graph = OnnxGraph(path.read_bytes(), options, providers=["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors have no other base class
        raise InputError(path, f"cannot be loaded: {getattr(error, 'strerror', None) or error}") from None
    graph.path = path
    return graph
