"""Measure time and memory by archive size, and resumption after a kill: `python -m benchmarks.growth`.

One file in `--every` is a chest X-ray, which is read in full. The others are small and blank: they pass
through every stage except the networks. Linux only.
"""

import argparse
import filecmp
import io
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom

from benchmarks.speed.measure import EXAMPLE_PATH, print_header, print_row
from wetread.imaging import load_image
from wetread.utils.atomic_write import PARTIAL_SUFFIX

CASES = (("report", "png"), ("report", "dicom"), ("caption", "png"))
FILES_PER_DIRECTORY = 1000
PLACEHOLDER_UID = "2.25.1000000000"


def build_archive(directory: Path, image: Path, kind: str, file_count: int, chest_interval: int) -> None:
    """Write an archive. PNG files are hard links; each DICOM file is a copy with its own Study UID."""
    chest = PIL.Image.fromarray((255 * load_image(image).pixels).astype(np.uint8)).resize((256, 256))
    contents = {}
    for is_chest, pixels in ((False, PIL.Image.new("L", (16, 16))), (True, chest)):
        content = io.BytesIO()
        if kind == "png":
            pixels.save(content, "PNG")
        else:
            dataset = pydicom.dcmread(EXAMPLE_PATH)
            dataset.set_pixel_data(np.asarray(pixels), "MONOCHROME2", 8)
            dataset.StudyInstanceUID, dataset.WindowCenter, dataset.WindowWidth = PLACEHOLDER_UID, 128, 256
            dataset.save_as(content)
        contents[is_chest] = content.getvalue()
    link_targets: dict[tuple[Path, bool], Path] = {}
    for index in range(file_count):
        path = directory / f"{index // FILES_PER_DIRECTORY:03}" / f"{index:06}.{kind}"
        is_chest = index % chest_interval == 0
        path.parent.mkdir(parents=True, exist_ok=True)
        first = link_targets.setdefault((path.parent, is_chest), path)
        if kind == "png" and first != path:
            path.hardlink_to(first)
        else:
            path.write_bytes(
                contents[is_chest].replace(PLACEHOLDER_UID.encode(), f"2.25.{10**9 + index}".encode())
            )


@dataclass(frozen=True)
class RunStatistics:
    """The durations in seconds, and the peak memory, of one run."""

    first_record: float
    wall: float
    cpu: float
    megabytes: float


def run_command(command: str, directory: Path, out: Path, kill_size: float = float("inf")) -> RunStatistics:
    """Run a command, and kill it once its journal has `kill_size` bytes."""
    command_line = [sys.executable, "-m", "wetread", command, directory, "--format", "jsonl", "--out", out]
    journal = Path(f"{out}{PARTIAL_SUFFIX}")
    start, first_record_seconds, peak_kibibytes = time.perf_counter(), 0.0, 0
    process = subprocess.Popen([*command_line, "--device", "cpu"], stderr=subprocess.DEVNULL)
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        # ru_maxrss would include this process's peak, which the child inherits.
        status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
        peak_kibibytes = int(status[0]) if status else peak_kibibytes
        try:
            size = journal.stat().st_size
        except FileNotFoundError:
            size = 0
        if size and not first_record_seconds:
            first_record_seconds = time.perf_counter() - start
        if size >= kill_size:
            os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.02)
    process.returncode = wait_result[1]
    return RunStatistics(
        first_record_seconds,
        time.perf_counter() - start,
        wait_result[2].ru_utime + wait_result[2].ru_stime,
        peak_kibibytes / 1024,
    )


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="the directory that contains nih; else the example is used"
    )
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--every", type=int, default=100, help="1 makes every file a chest X-ray")
    arguments = parser.parse_args()
    image = min((arguments.data / "nih").rglob("*.jpg")) if arguments.data else EXAMPLE_PATH
    print_header("command", "files", "first record, s", "total, s", "CPU ms a file", "peak memory, MB")
    resumed = []
    for command, kind in CASES:
        for file_count in arguments.files:
            with tempfile.TemporaryDirectory() as temporary_directory:
                directory, out, resumed_out = (
                    Path(temporary_directory, name) for name in ("archive", "out", "again")
                )
                build_archive(directory, image, kind, file_count, arguments.every)
                statistics = run_command(command, directory, out)
                if (records := out.read_bytes().count(b"\n")) != file_count:
                    raise SystemExit(f"{records} records for {file_count} files")
                print_row(
                    f"`{command}`, {kind.upper()}",
                    f"{file_count:,}",
                    f"{statistics.first_record:.1f}",
                    f"{statistics.wall:.1f}",
                    f"{1000 * statistics.cpu / file_count:.2f}",
                    f"{statistics.megabytes:.0f}",
                )
                if file_count == arguments.files[0]:
                    run_command(command, directory, resumed_out, kill_size=out.stat().st_size / 2)
                    was_killed = not resumed_out.exists()
                    run_command(command, directory, resumed_out)
                    resumed.append(was_killed and filecmp.cmp(out, resumed_out, shallow=False))
    print(f"\nKilled halfway and run again, {sum(resumed)} of {len(resumed)} gave the same bytes as one run.")


if __name__ == "__main__":
    main()
