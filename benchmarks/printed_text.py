"""Time `printed_text` on a directory of images: `python -m benchmarks.printed_text DIRECTORY [COUNT]`."""

import argparse
import time
from pathlib import Path
from statistics import mean, median

from wetread.imaging import load_image
from wetread.imaging.printed_text import printed_text


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("count", type=int, nargs="?", help="the number of images; by default all")
    arguments = parser.parse_args()
    images = [load_image(path) for path in sorted(arguments.directory.iterdir())[: arguments.count]]
    printed_text(images[0])  # loads the models
    cpu_times, text_count, start = [], 0, time.perf_counter()
    for image in images:
        cpu_start = time.process_time()
        if printed_text(image):
            text_count += 1
        cpu_times.append(1000 * (time.process_time() - cpu_start))
    wall_time = 1000 * (time.perf_counter() - start) / len(images)
    print(f"{len(images)} images, {text_count} with text")
    print(f"CPU ms an image: mean {mean(cpu_times):.0f}, median {median(cpu_times):.0f}")
    print(f"Wall-clock ms an image: mean {wall_time:.0f}")


if __name__ == "__main__":
    main()
