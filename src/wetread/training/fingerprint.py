"""The hash that names a run's checkpoint directory.

Stored checkpoints are found by this name, so the text that is hashed must not change between releases.
"""

import hashlib
from collections.abc import Sequence

from wetread.datasets import Dataset, Example, ExampleImage
from wetread.observations import OBSERVATIONS
from wetread.recipes.recipe import Recipe

# These heads ignore labels outside OBSERVATIONS.
_OBSERVATION_HEADS = ("attention", "linear", "model", "torchxrayvision", "reference", "none")


def compute_run_fingerprint(recipe: Recipe, datasets: Sequence[Dataset], include_mtimes: bool = True) -> str:
    """Hash the non-default settings and the data, so that a checkpoint never resumes with different ones.

    Args:
        recipe: The recipe of the run.
        datasets: The data sets of the run.
        include_mtimes: Whether to include file modification times, which differ between hosts.

    Returns:
        12 hexadecimal digits.
    """
    digest = hashlib.sha256(recipe.model_dump_json(exclude_defaults=True).encode())
    learns_all_labels = recipe.head.kind not in _OBSERVATION_HEADS
    for dataset in datasets:
        for example in dataset.examples:
            digest.update(_serialize_example(example, include_mtimes, learns_all_labels).encode())
            if recipe.head.boxes and any(image.boxes for image in example.images):
                digest.update(f"[{', '.join(map(_serialize_boxes, example.images))}]".encode())
    return digest.hexdigest()[:12]


def _serialize_example(example: Example, include_mtimes: bool, include_all_labels: bool) -> str:
    files = []
    for image in example.images:
        status = image.path.stat()
        files.append(
            (image.path.name, image.view, status.st_size, status.st_mtime_ns if include_mtimes else 0)
        )
    texts = (example.findings, example.impression, example.caption, example.tags, example.concepts)
    labels = sorted(
        (name, state.value)
        for name, state in example.labels.items()
        if include_all_labels or name in OBSERVATIONS
    )
    return repr((example.id, example.patient, example.split, files, texts, labels))  # built-in types only


def _serialize_boxes(image: ExampleImage) -> str:
    boxes = [f"Marked(finding={box.finding!r}, box={tuple(box.box)!r})" for box in image.boxes]
    return f"({boxes[0]},)" if len(boxes) == 1 else f"({', '.join(boxes)})"
