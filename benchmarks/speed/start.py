"""One study from a cold start of the command, beside importing PyTorch alone."""

import compileall
from collections.abc import Iterator
from pathlib import Path

import wetread
from benchmarks.speed.measure import (
    EXAMPLE_PATH,
    Comparison,
    Context,
    make_command_task,
    make_python_task,
    measure_medians,
)

REPEAT_COUNT = 5


def compare(context: Context) -> Iterator[Comparison]:
    """Compare the median durations, with both sides compiled and in the page cache."""
    compileall.compile_dir(Path(wetread.__file__).parent, quiet=1)  # as pip has done for PyTorch
    tasks = (
        make_command_task("report", EXAMPLE_PATH, "--model", context.chest_model),
        make_python_task("-c", "import torch"),
    )
    measure_medians(tasks, 1)
    duration, baseline_duration = measure_medians(tasks, context.scale_count(REPEAT_COUNT))
    yield Comparison(
        "Cold starts of `wetread report`", duration, '`python -c "import torch"`', baseline_duration
    )
