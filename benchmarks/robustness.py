"""Measure how a chest reading changes with the form of its image: `python -m benchmarks.robustness DATA`."""

import argparse
import io
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
from pydicom import uid

import wetread
from benchmarks.speed.measure import print_header, print_row
from benchmarks.speed.radiographs import write_radiographs
from wetread.datasets import read_dataset
from wetread.imaging import Study, load_image
from wetread.observations import FINDINGS

LARGE_SIZE = 1024


def reencode_image(image: PIL.Image.Image, image_format: str, **options: int) -> PIL.Image.Image:
    """Return `image` after saving and opening it."""
    stream = io.BytesIO()
    image.save(stream, image_format, **options)
    return PIL.Image.open(stream)


def create_variants(pixels: np.ndarray) -> dict[str, object]:
    """Return the same image in other forms, by description."""
    image = PIL.Image.fromarray((255 * pixels).round().astype(np.uint8))
    large = np.asarray(PIL.Image.fromarray(pixels).resize((LARGE_SIZE, LARGE_SIZE))).clip(0, 1)
    marked = image.copy()
    PIL.ImageDraw.Draw(marked).text(
        (image.width * 0.9, image.height * 0.03), "L", 255, font_size=image.width // 16
    )
    return {
        "16-bit PNG at 1,024 px": reencode_image(
            PIL.Image.fromarray((65535 * large).astype(np.uint16)), "PNG"
        ),
        "JPEG at 256 px, quality 85": reencode_image(image.resize((256, 256)), "JPEG", quality=85),
        "A black border of 10%": np.pad(np.asarray(image), image.width // 10),
        "A corner marker": marked,
    }


def print_agreement(
    name: str, originals: Sequence[wetread.Reading], variants: Sequence[wetread.Reading]
) -> None:
    """Print one variant's agreement with the originals that were read. A refused variant disagrees."""
    pairs = [
        (original, variant) for original, variant in zip(originals, variants, strict=True) if original.report
    ]
    states = [
        [{original.states[finding], variant.states.get(finding)} for finding in FINDINGS]
        for original, variant in pairs
    ]
    is_same = np.array([[len(pair) == 1 for pair in row] for row in states])
    has_same_level = [
        bool(variant.priority and original.priority.level == variant.priority.level)
        for original, variant in pairs
    ]
    reversal_count = sum(pair == {"present", "absent"} for row in states for pair in row)
    print_row(
        name,
        len(pairs),
        f"{is_same.mean():.1%}",
        f"{is_same.all(axis=1).mean():.0%}",
        f"{np.mean(has_same_level):.0%}",
        reversal_count,
    )


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains iu-xray and nih")
    parser.add_argument("--model", default="chest")
    parser.add_argument("--split", default="test")
    parser.add_argument("--images", type=int, default=75, help="the number of images from each data set")
    arguments = parser.parse_args()
    examples = []
    for name in ("iu-xray", "nih"):
        split = read_dataset(arguments.data / name).split(arguments.split)
        frontals = [example for example in split if example.images[0].view == "frontal"]
        examples += frontals[:: max(len(frontals) // arguments.images, 1)][: arguments.images]

    model = wetread.load(arguments.model)
    paths = [example.images[0].path for example in examples]
    originals = list(model.read_all(paths))
    variants = defaultdict(list)
    for path in paths:
        for name, image in create_variants(load_image(path).pixels).items():
            variants[name].append(image)
    print_header(
        "form", "images", "same state", "all 13 states the same", "same level", "present against absent"
    )
    with tempfile.TemporaryDirectory() as directory:
        dicom_paths = write_radiographs(examples, uid.ExplicitVRLittleEndian, Path(directory, "dicom"))
        variants["12-bit DICOM, 2,500 x 3,000, with noise"] = dicom_paths
        for name, images in variants.items():
            print_agreement(
                name, originals, list(model.read_studies(Study("", (image,)) for image in images))
            )


if __name__ == "__main__":
    main()
