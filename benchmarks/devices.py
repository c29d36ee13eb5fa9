"""Compare the batched PyTorch engine with ONNX Runtime: `python -m benchmarks.devices DATA --device cuda`.

With `--device cpu`, the GPU's mixed precision is run on the CPU, where its speed means nothing.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import wetread
from wetread.datasets import read_dataset
from wetread.imaging import Study
from wetread.inference.backends.devices import BackendConfig


def read_studies(model: Any, studies: Sequence[Study]) -> list[Any]:
    """Read `studies`, and print the rate."""
    model.read(studies[0])  # to warm up
    start = time.perf_counter()
    readings = list(model.read_studies(studies))
    rate = len(studies) / (time.perf_counter() - start)
    print(f"  {model.engine.name} on {model.engine.device}: {rate:.1f} a second")
    return readings


def get_outputs(reading: Any) -> tuple[dict[str, float], object, object]:
    """Return a reading's probabilities, decisions and text."""
    if isinstance(reading, wetread.Reading):
        probabilities = {
            name: finding.probability
            for name, finding in reading.findings.items()
            if finding.probability is not None
        }
        return probabilities, reading.states, reading.report
    return (
        {concept.cui: concept.probability for concept in reading.concepts},
        set(reading.cuis),
        reading.caption,
    )


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains nih and roco")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--studies", type=int, default=64)
    arguments = parser.parse_args()
    for name, dataset_name in (("chest", "nih"), ("figures", "roco")):
        examples = read_dataset(arguments.data / dataset_name).split("val")[: arguments.studies]
        studies = [Study(example.id, tuple(image.path for image in example.images)) for example in examples]
        onnx_model = wetread.load(name, device="cpu")
        engine = (
            BackendConfig("torch", "cpu", mixed_precision=True, batch_size=4)
            if arguments.device == "cpu"
            else None
        )
        torch_model = type(onnx_model)(onnx_model.directory, engine=engine, device=arguments.device)
        print(f"{name}, {len(studies)} validation images of {dataset_name}")
        pairs = list(
            zip(
                map(get_outputs, read_studies(onnx_model, studies)),
                map(get_outputs, read_studies(torch_model, studies)),
                strict=True,
            )
        )
        differences = [
            abs(first[0][key] - second[0][key])
            for first, second in pairs
            for key in first[0].keys() & second[0].keys()
        ]
        decisions, texts = (sum(first[part] == second[part] for first, second in pairs) for part in (1, 2))
        print(
            f"  probabilities differ by {np.mean(differences):.4f} (mean), {max(differences):.4f} (maximum)"
        )
        print(f"  the same states or concepts: {decisions}; the same text: {texts}")


if __name__ == "__main__":
    main()
