"""Score a figure model's attributes and both caption styles against labels mined from the true captions."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import wetread
from wetread.datasets import read_dataset
from wetread.language.captions.anatomy import can_share_figure
from wetread.language.captions.attributes import ATTRIBUTES, mine_attributes
from wetread.records.figures import FigureReading


def print_rate(name: str, outcomes: Sequence[bool]) -> None:
    """Print the fraction of `outcomes` that are true."""
    rate = f"{sum(outcomes) / len(outcomes):.1%}" if outcomes else "-"
    print(f"{name}: {rate} ({sum(outcomes)} of {len(outcomes)})")


def get_stated_value(reading: FigureReading, name: str) -> str | None:
    """Return the value of the attribute `name` if `reading` states it."""
    attribute = reading.attributes.get(name)
    return attribute.value if attribute and attribute.stated else None


def print_attribute_scores(readings: Sequence[FigureReading], captions: Sequence[str]) -> None:
    """Print how often each attribute is stated, and how often it matches a caption that names one value."""
    labels = [mine_attributes(caption) for caption in captions]
    for name in ATTRIBUTES:
        values = [get_stated_value(reading, name) for reading in readings]
        pairs = [(value, label.get(name, ())) for value, label in zip(values, labels, strict=True)]
        print_rate(f"{name}, stated", [value is not None for value in values])
        print_rate(
            f"{name}, right", [value in expected for value, expected in pairs if value and len(expected) == 1]
        )
    print_rate(
        "plane, stated for CT and MRI",
        [
            get_stated_value(reading, "plane") is not None
            for reading, label in zip(readings, labels, strict=True)
            if label.get("modality") in ({"CT"}, {"MRI"})
        ],
    )


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds roco/")
    parser.add_argument("--model", default="figures")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    examples = read_dataset(arguments.data / "roco").split(arguments.split)
    captions = [example.caption or "" for example in examples]
    model = wetread.load(arguments.model, device="cpu")
    for style in ("brief", "full"):
        start_time = time.process_time()
        readings = list(model.read_all([example.images[0].path for example in examples], style=style))
        print(
            f"{style}: {1000 * (time.process_time() - start_time) / len(examples):.1f} ms of CPU per figure"
        )
        regions = [ATTRIBUTES["region"].find_values(reading.caption or "") for reading in readings]
        print_rate(f"{style}, impossible anatomy", [not can_share_figure(found) for found in regions])
        if style == "brief":
            print_rate("refused", [reading.status == "refused" for reading in readings])
            print_attribute_scores(readings, captions)


if __name__ == "__main__":
    main()
