"""Measure the memory of training and captioning at ImageCLEF's size: `python -m benchmarks.figures DATA`."""

import argparse
import random
import tempfile
from pathlib import Path

import PIL.Image

from benchmarks.speed.measure import measure_command, print_header, print_row, write_table
from wetread.datasets import read_dataset

CONCEPT_COUNT = 2125
SOURCE_FIGURE_COUNT = 500
IMAGE_SIZE = 42
# The benchmark is about the growth of memory with the data, so the networks are minimal.
OVERRIDES = (
    *("encoder.pretrained=false", f"encoder.size={IMAGE_SIZE}", "encoder.width=16", "encoder.heads=2"),
    *("encoder.blocks=1", "epochs=1", "concepts.width=16", "writer.width=16", "writer.layers=1"),
    *("writer.beams=1", "writer.max_tokens=16"),
)


def write_dataset(roco_directory: Path, directory: Path, image_count: int) -> Path:
    """Write small copies of real figures with their captions and random concepts, and return the table."""
    examples = read_dataset(roco_directory).split("train")[:SOURCE_FIGURE_COUNT]
    images = [
        PIL.Image.open(example.images[0].path).convert("L").resize((IMAGE_SIZE, IMAGE_SIZE))
        for example in examples
    ]
    generator = random.Random(0)
    (directory / "images").mkdir()
    rows = []
    for index in range(image_count):
        path = f"images/{index}.bmp"
        images[index % len(images)].save(directory / path)
        concepts = (index % CONCEPT_COUNT, *generator.sample(range(CONCEPT_COUNT), 3))
        cuis = ";".join(f"C{concept:07}" for concept in concepts)
        rows.append((path, "train" if index % 7 else "val", examples[index % len(examples)].caption, cuis))
    return write_table(directory / "table.csv", ("path", "split", "caption", "concepts"), rows)


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains roco")
    parser.add_argument("--images", type=int, default=60_918, help="the number of synthetic images")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        table = write_dataset(arguments.data / "roco", Path(directory), arguments.images)
        model, images = Path(directory, "model"), Path(directory, "images")
        print_header("command", "images", "seconds", "CPU seconds", "peak memory, MiB")
        for command in (
            ("train", "figures", table, "--out", model, *(f"--set={override}" for override in OVERRIDES)),
            (
                "caption",
                images,
                "--model",
                model,
                "--format",
                "imageclef",
                "--year",
                2023,
                "--out",
                directory,
            ),
        ):
            duration, peak_memory = measure_command(*command)
            print_row(
                command[0],
                f"{arguments.images:,}",
                f"{duration.wall:.1f}",
                f"{duration.cpu:.1f}",
                f"{peak_memory:.0f}",
            )


if __name__ == "__main__":
    main()
