"""Count the test images that the view gate accepts, each alone: `python -m benchmarks.gate DATA`."""

import argparse
from collections import defaultdict
from pathlib import Path

import wetread
from benchmarks.speed.measure import print_header, print_row
from wetread.datasets import read_dataset
from wetread.imaging import Study
from wetread.training.view_gate.labels import infer_view_class


def main() -> None:
    """Run the benchmark. A figure's class is model-labelled, from its caption."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray, nih and roco")
    parser.add_argument(
        "--studies", type=int, help="the number of studies from each data set; by default all"
    )
    arguments = parser.parse_args()
    studies_by_group = defaultdict(list)
    for name in ("iu-xray", "nih", "roco"):
        for example in read_dataset(arguments.data / name).split("test")[: arguments.studies]:
            for image in example.images:
                view_class = infer_view_class(example, image)
                class_name = "unknown" if view_class is None else view_class.name.lower()
                studies_by_group[name, class_name].append(Study(example.id, (image.path,)))
    model = wetread.load()
    print_header("data set", "class", "images", "read", "read figures that are not frontal chests")
    for (name, class_name), studies in sorted(studies_by_group.items()):
        read_ids = [reading.id for reading in model.read_studies(studies) if reading.report]
        wrong_ids = read_ids if name == "roco" and class_name != "frontal" else []
        print_row(name, class_name, len(studies), len(read_ids), " ".join(wrong_ids))


if __name__ == "__main__":
    main()
