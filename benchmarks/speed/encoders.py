"""The models' sizes, and the fraction of a reading's time that the encoder's matrix products take."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
import onnx
import onnxruntime

import wetread
from benchmarks.speed.measure import Context, build_studies, measure_duration, print_header, print_row
from wetread.inference.chest.view_gate import GATE_FILE
from wetread.inference.model_directory import ENCODER_FILE, VIEW_GATE_DIRECTORY

IMAGE_COUNT = 48
RUN_COUNT = 9
PRODUCT_OPERATORS = ("MatMul", "Gemm", "Conv")  # substrings of the names of ONNX Runtime's kernels


def print_table(context: Context) -> None:
    """Print a row for each model and for the view gate."""
    print_header(
        "model", "weights", "MB", "CPU ms an image", "encoder", "its products", "their fraction of the image"
    )
    for name, dataset_name in ((context.chest_model, "nih"), (context.figure_model, "roco")):
        _print_model_row(context, name, dataset_name)
    gate_path = VIEW_GATE_DIRECTORY / GATE_FILE
    milliseconds = _format_milliseconds(*_profile_graph(gate_path, context.temporary_directory))
    print_row(
        "The view gate, which is part of a chest's time", *_format_sizes([gate_path]), "", *milliseconds, ""
    )


def _print_model_row(context: Context, name: str, dataset_name: str) -> None:
    model = wetread.load(name, device="cpu")
    studies = build_studies(context.read_test_examples(dataset_name, IMAGE_COUNT))
    model.read(studies[0])
    total_seconds = measure_duration(lambda: list(model.read_studies(studies))).cpu / len(studies)
    encoder_seconds, product_seconds = _profile_graph(
        model.folder / ENCODER_FILE, context.temporary_directory
    )
    print_row(
        f"`{model.identity.name}`",
        *_format_sizes(list(model.folder.glob("*.onnx"))),
        *_format_milliseconds(total_seconds, encoder_seconds, product_seconds),
        f"{product_seconds / total_seconds:.0%}",
    )


def _format_milliseconds(*seconds: float) -> list[str]:
    return [f"{1000 * value:.1f}" for value in seconds]


def _format_sizes(paths: Sequence[Path]) -> tuple[str, str]:
    weight_count = sum(
        math.prod(tensor.dims) for path in paths for tensor in onnx.load(path).graph.initializer
    )
    return f"{weight_count / 1e6:.1f}M", f"{sum(path.stat().st_size for path in paths) / 1e6:.1f}"


def _profile_graph(path: Path, temporary_directory: Path) -> tuple[float, float]:
    """Return the CPU seconds of one image, and the part of them that the profiler assigns to products."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_profiling = True
    options.profile_file_prefix = str(temporary_directory / "profile")
    session = onnxruntime.InferenceSession(path, options)
    shape = (1, *session.get_inputs()[0].shape[1:])
    inputs = {"pixels": np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)}
    for _ in range(RUN_COUNT):
        session.run(None, inputs)
    durations_by_node = defaultdict(list)
    for event in json.loads(Path(session.end_profiling()).read_text()):
        if event["name"].endswith("_kernel_time"):
            durations_by_node[event["args"]["op_name"], event["name"]].append(event["dur"])
    total_time = product_time = 0
    for (operator, _), durations in durations_by_node.items():
        total_time += min(durations)
        if any(name in operator for name in PRODUCT_OPERATORS):
            product_time += min(durations)
    seconds = median(measure_duration(lambda: session.run(None, inputs)).cpu for _ in range(RUN_COUNT))
    return seconds, seconds * product_time / total_time
