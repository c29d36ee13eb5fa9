"""What the benchmarks share: their inputs, timers, subprocesses and Markdown output."""

import csv
import math
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

from wetread.datasets import Example, read_dataset
from wetread.imaging import Study
from wetread.utils.parallel import get_cpu_count

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "chest.dcm"

Task = Callable[[], object]


@dataclass(frozen=True)
class Context:
    """The directories, the models, and a factor on the number of inputs."""

    data_directory: Path
    temporary_directory: Path
    chest_model: str
    figure_model: str
    scale: float

    def scale_count(self, count: int) -> int:
        """Return `count` times `scale`, rounded up."""
        return math.ceil(count * self.scale)

    def read_test_examples(self, dataset_name: str, count: int) -> list[Example]:
        """Return `scale_count(count)` examples of a test split, which repeat if it is too small."""
        examples = read_dataset(self.data_directory / dataset_name).split("test")
        return [examples[index % len(examples)] for index in range(self.scale_count(count))]


@dataclass(frozen=True)
class Duration:
    """Wall-clock seconds, and the CPU seconds of all threads and finished child processes."""

    wall: float
    cpu: float

    def __truediv__(self, count: int) -> "Duration":
        return Duration(self.wall / count, self.cpu / count)


@dataclass(frozen=True)
class Comparison:
    """The duration of one item of work, in wetread and in a baseline."""

    work: str
    duration: Duration
    baseline: str
    baseline_duration: Duration


def measure_duration(task: Task) -> Duration:
    """Run `task` once."""

    def get_cpu_seconds() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    start, cpu_start = time.perf_counter(), get_cpu_seconds()
    task()
    return Duration(time.perf_counter() - start, get_cpu_seconds() - cpu_start)


def measure_medians(tasks: Sequence[Task], repeat_count: int) -> list[Duration]:
    """Return each task's median duration. The tasks alternate, so that a change in load affects all."""
    rounds = [[measure_duration(task) for task in tasks] for _ in range(repeat_count)]
    return [
        Duration(
            median(duration.wall for duration in durations), median(duration.cpu for duration in durations)
        )
        for durations in zip(*rounds, strict=True)
    ]


def make_python_task(*arguments: object) -> Task:
    """Return a task that runs Python in a new process, and raises `ChildProcessError` if it fails."""

    def run_process() -> None:
        result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
        has_refusals = (
            result.returncode == 1 and "Traceback" not in result.stderr
        )  # wetread's status for those
        if result.returncode and not has_refusals:
            raise ChildProcessError(f"{' '.join(result.args[:4])} failed: {result.stderr[-1000:]}")

    return run_process


def make_command_task(*arguments: object) -> Task:
    """Return a task that runs `wetread ARGUMENTS`."""
    return make_python_task("-m", "wetread", *arguments)


def measure_command(*arguments: object) -> tuple[Duration, float]:
    """Run `wetread ARGUMENTS` without its output, and return its duration and peak memory in MiB (Linux)."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "wetread", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ChildProcessError(f"wetread {arguments[0]} failed with wait status {status}")
    return Duration(time.perf_counter() - start, usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024


def build_studies(examples: Sequence[Example]) -> list[Study]:
    """Return the study of each example."""
    return [Study(example.id, tuple(image.path for image in example.images)) for example in examples]


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write a CSV file, and return its path."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *rows])
    return path


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    """Print the header of a Markdown table."""
    print_row(*names)
    print_row(*["---"] * len(names))


def describe_hardware() -> str:
    """Return a sentence with the processor, its load and the library versions."""
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("onnxruntime", "torch", "transformers", "pydicom")
    )
    cores = f"{get_cpu_count()} of {os.cpu_count()} cores of {match[1] if match else platform.processor()}"
    return f"Measured on {cores}, at a load of {os.getloadavg()[0]:.1f}, with {libraries}."
