"""Measure wetread beside its baselines, and print Markdown tables: `python -m benchmarks DATA [NAME...]`."""

import argparse
import importlib
import os
import tempfile
import time
from pathlib import Path

from benchmarks.speed.measure import Comparison, Context, describe_hardware, print_header, print_row

# Modules of speed/. Each of the first group yields rows of one table, and each of the second prints its own.
COMPARISONS = ("drafts", "captions", "dicom", "start")
TABLES = ("outputs", "encoders", "commands", "precision")
DEFAULT_BENCHMARKS = (*COMPARISONS, "outputs")
DATASET_NAMES = ("iu-xray", "nih", "roco")


def parse_arguments() -> argparse.Namespace:
    """Parse and validate the command line."""
    names = ", ".join(COMPARISONS + TABLES)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray, nih and roco")
    parser.add_argument("names", nargs="*", help=f"any of {names}; by default the first five")
    parser.add_argument("--chest", default="chest", help="the chest model")
    parser.add_argument("--figures", default="figures", help="the figure model")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of inputs")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - {*COMPARISONS, *TABLES}:
        parser.error(f"there is no benchmark {min(unknown)}; choose from {names}")
    if missing := [name for name in DATASET_NAMES if not (arguments.data / name).is_dir()]:
        parser.error(f"{arguments.data} has no directory {missing[0]}")
    if not arguments.scale > 0:
        parser.error(f"--scale must be above 0; got {arguments.scale}")
    return arguments


def print_comparison(comparison: Comparison) -> None:
    """Print one row of the comparison table."""
    duration, baseline = comparison.duration, comparison.baseline_duration
    print_row(
        comparison.work,
        f"{1 / duration.wall:.2f}",
        comparison.baseline,
        f"{1 / baseline.wall:.2f}",
        f"{baseline.wall / duration.wall:.1f}x",
        f"{baseline.cpu / duration.cpu:.1f}x",
    )


def main() -> None:
    """Run the selected benchmarks."""
    arguments = parse_arguments()
    selected = arguments.names or DEFAULT_BENCHMARKS
    os.environ.pop("OMP_NUM_THREADS", None)  # it would limit the baselines, but not wetread
    print(describe_hardware(), end="\n\n")
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        context = Context(
            arguments.data.resolve(), Path(directory), arguments.chest, arguments.figures, arguments.scale
        )
        if set(selected) & set(COMPARISONS):
            print_header(
                "work", "wetread, per second", "baseline", "baseline, per second", "speed-up", "by CPU time"
            )
        for name in (name for name in COMPARISONS + TABLES if name in selected):
            module = importlib.import_module(f"benchmarks.speed.{name}")
            if name in COMPARISONS:
                for comparison in module.compare(context):
                    print_comparison(comparison)
            else:
                print()
                module.print_table(context)
    print(f"\nThe run took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
