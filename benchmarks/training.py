"""Time epochs of `densenet-concepts` beside a plain PyTorch loop: `python -m benchmarks.training DATA`.

The plain loop trains the same network in float32, with the same batch size and AdamW, on images that Pillow
decodes for each batch. Random weights take the same time as pretrained ones.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import PIL.Image
import torch

import wetread
from benchmarks.speed.measure import measure_duration, print_header, print_row, write_table
from wetread.datasets import Example, read_dataset
from wetread.networks.encoders import build_encoder
from wetread.networks.figures import FigureNetwork
from wetread.recipes.recipe import Recipe, load_recipe
from wetread.utils.progress import ProgressReporter

RECIPE_NAME = "densenet-concepts"
OVERRIDES = ("encoder.pretrained=false", "stop_above=none")
TIMED_EPOCH_COUNT = 2


class StopTrainingError(Exception):
    """Ends a run once its epochs are timed."""


class TimingReporter(ProgressReporter):
    """Records when each epoch of a real run ends, in seconds after the start of the run."""

    def __init__(self) -> None:
        super().__init__(quiet=True)
        self.epoch_ends: list[float] = []
        self._start = time.perf_counter()

    @contextmanager
    def track_task(self, name: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """Record the end of a task that is an epoch, and stop the run after the last timed one."""
        yield lambda: None
        if ", epoch " in name:
            self.epoch_ends.append(time.perf_counter() - self._start)
            if len(self.epoch_ends) == TIMED_EPOCH_COUNT:
                raise StopTrainingError


def write_images(examples: Sequence[Example], directory: Path, size: int | None) -> list[Path]:
    """Return each example's image path. With `size`, the images are first enlarged into `directory`."""
    paths = [example.images[0].path.resolve() for example in examples]
    if not size:
        return paths
    enlarged_paths = [directory / f"{index}.jpg" for index in range(len(paths))]
    for path, enlarged_path in zip(paths, enlarged_paths, strict=True):
        PIL.Image.open(path).convert("L").resize((size, size)).save(enlarged_path, quality=95)
    return enlarged_paths


def measure_plain_epoch(recipe: Recipe, paths: Sequence[Path], concept_count: int) -> float:
    """Return the seconds of one epoch of the plain loop, after a warm-up step."""
    network = FigureNetwork(recipe, build_encoder(recipe.encoder), concept_count).train()
    optimizer = torch.optim.AdamW(
        [parameter for parameter in network.parameters() if parameter.requires_grad]
    )
    size = recipe.encoder.size

    def train_step(batch: Sequence[Path]) -> None:
        images = [PIL.Image.open(path).convert("L").resize((size, size)) for path in batch]
        logits = next(iter(network(torch.from_numpy(np.stack(images)).float()).values()))
        torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.zeros_like(logits)).backward()
        optimizer.step()
        optimizer.zero_grad()

    def train_epoch() -> None:
        for start in range(0, len(paths), recipe.batch_size):
            train_step(paths[start : start + recipe.batch_size])

    train_step(paths[:2])
    return measure_duration(train_epoch).wall


def measure_wetread_epochs(table: Path) -> tuple[float, float]:
    """Return the seconds of the first epoch with all preparation, and of the second."""
    reporter = TimingReporter()
    with (
        patch("wetread.training.train.ProgressReporter", lambda quiet: reporter),
        suppress(StopTrainingError),
    ):
        wetread.train(RECIPE_NAME, table, table.with_name("model"), OVERRIDES, device="cpu")
    first_end, second_end = reporter.epoch_ends
    return first_end, second_end - first_end


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains roco")
    parser.add_argument("--images", type=int, default=96, help="the number of images in an epoch")
    parser.add_argument(
        "--side", type=int, help="first enlarge the images to JPEGs of this many pixels a side"
    )
    arguments = parser.parse_args()
    recipe = load_recipe(RECIPE_NAME, OVERRIDES)
    examples = [
        example for example in read_dataset(arguments.data / "roco").split("train") if example.concepts
    ]
    examples = examples[: arguments.images]
    with tempfile.TemporaryDirectory() as directory:
        paths = write_images(examples, Path(directory), arguments.side)
        rows = [
            (path, "train", ";".join(example.concepts)) for path, example in zip(paths, examples, strict=True)
        ]
        table = write_table(Path(directory, "data.csv"), ("path", "split", "concepts"), rows)
        plain = measure_plain_epoch(
            recipe, paths, len({cui for example in examples for cui in example.concepts})
        )
        first, later = measure_wetread_epochs(table)
    print_header(f"epoch of {len(paths)} images", "plain loop, s", "wetread, s", "speed-up")
    for name, seconds in (
        ("The first, with all preparation", first),
        ("A later one", later),
        (
            f"The mean of {recipe.epochs}, from these two",
            (first + (recipe.epochs - 1) * later) / recipe.epochs,
        ),
    ):
        print_row(name, f"{plain:.1f}", f"{seconds:.1f}", f"{plain / seconds:.1f}x")


if __name__ == "__main__":
    main()
