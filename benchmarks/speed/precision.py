"""What int8 arithmetic costs: the ONNX engine against the same weights in float32 PyTorch."""

from dataclasses import replace

import wetread
from benchmarks.speed.measure import Context, print_header, print_row
from wetread.datasets import read_dataset

METRIC_PREFIXES = ("mean AUROC, 10+", "abnormal", "normal studies", "positives called absent")


def print_table(context: Context) -> None:
    """Print the main metrics of both engines on the NIH test images that radiologists labeled."""
    dataset = read_dataset(context.data_directory / "nih")
    examples = [example for example in dataset.split("test") if example.reference]
    dataset = replace(dataset, examples=tuple(examples[: context.scale_count(len(examples))]), missing=())
    int8_model, float_model = (
        wetread.load(context.chest_model, device="cpu", engine=engine) for engine in ("onnx", "torch")
    )
    part = wetread.evaluate(dataset, int8_model, against=float_model, samples=200, quiet=True)["findings"]
    print_header("metric", "int8", "float32", "difference")
    for name, comparison in part.comparison.items():
        if name.startswith(METRIC_PREFIXES):
            print_row(
                name, f"{part.scores[name]:.3f}", f"{comparison.other:.3f}", f"{comparison.difference:+.3f}"
            )
