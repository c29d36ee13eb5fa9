"""Record which studies a model was trained on, so that it is never scored on them unknowingly."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from wetread.datasets.example import Dataset, Example, Split
from wetread.datasets.validation.perceptual_hash import HASH_BYTES, compute_perceptual_hash, has_close_hash
from wetread.errors import InputError
from wetread.utils.parallel import map_in_threads

MANIFEST_FILENAME = "seen.json"

_SEEN_SPLITS: tuple[Split, ...] = ("train", "val")
_SAMPLE_BYTES = 2**16  # hashed from the middle of a file
_DIGEST_LENGTH = 14


class _Manifest(BaseModel):
    """Short hashes, from which neither an image nor its name can be recovered.

    Attributes:
        train: Digests of the training studies' files and public IDs.
        val: The same for the validation studies.
        test: The same for the studies that were held out, which need no perceptual comparison.
        perceptual_hashes: For train and val, the concatenated hashes of the images, in hexadecimal.
    """

    train: list[str]
    val: list[str]
    test: list[str] = []
    perceptual_hashes: dict[Split, str] = {}

    def get_hashes(self, split: Split) -> NDArray[np.uint8]:
        data = bytes.fromhex(self.perceptual_hashes.get(split, ""))
        return np.frombuffer(data, np.uint8).reshape(-1, HASH_BYTES)


def write_training_manifest(
    model_directory: Path, datasets: Sequence[Dataset], inherited: Path | None = None
) -> None:
    """Write a model's `seen.json`. Every train and val image is decoded once, on all cores.

    Args:
        model_directory: Where to write it.
        datasets: The data that the model was trained and validated on.
        inherited: The directory of the model that this one started from, whose record is included.

    Raises:
        InputError: If the inherited manifest is damaged.
    """
    parent = (_read_manifest(inherited) if inherited else None) or _Manifest(train=[], val=[])
    digests = {"train": set(parent.train), "val": set(parent.val), "test": set[str]()}
    hashes = {split: {row.tobytes() for row in parent.get_hashes(split)} for split in _SEEN_SPLITS}
    if not any(dataset.split("train") for dataset in datasets):
        digests["test"].update(parent.test)  # otherwise a copy of one of them may have been trained on now
    for dataset in datasets:
        for split in _SEEN_SPLITS:
            examples = dataset.split(split)
            digests[split].update(
                digest for example in examples for digest in _iter_digests(dataset, example)
            )
            for example_hashes in map_in_threads(_compute_image_hashes, examples):
                hashes[split].update(example_hashes)
        seen_by_parent = _find_seen(parent, dataset, dataset.split("test"))
        for example in dataset.split("test"):
            if example.id not in seen_by_parent:
                digests["test"].update(_iter_digests(dataset, example))
    manifest = _Manifest(
        train=sorted(digests["train"]),
        val=sorted(digests["val"]),
        test=sorted(digests["test"]),
        perceptual_hashes={split: b"".join(sorted(hashes[split])).hex() for split in _SEEN_SPLITS},
    )
    (model_directory / MANIFEST_FILENAME).write_text(manifest.model_dump_json() + "\n", encoding="utf-8")


def find_seen_examples(
    model_directory: Path, dataset: Dataset, examples: Sequence[Example]
) -> dict[str, Split] | None:
    """Find the examples that a model was trained or validated on.

    A study is recognized by its files' bytes, by its ID in a public set, or by its pixels, even after a
    change of format or size.

    Args:
        model_directory: The model.
        dataset: The data set that `examples` are from.
        examples: The examples to look up.

    Returns:
        `"train"` or `"val"` by example ID, or None if the model has no record, so that its training set is
        unknown.

    Raises:
        InputError: If the manifest is damaged.
    """
    manifest = _read_manifest(model_directory)
    return None if manifest is None else _find_seen(manifest, dataset, examples)


def _find_seen(manifest: _Manifest, dataset: Dataset, examples: Sequence[Example]) -> dict[str, Split]:
    train_digests, val_digests, test_digests = set(manifest.train), set(manifest.val), set(manifest.test)
    seen: dict[str, Split] = {}
    unrecognized = []
    for example in examples:
        digests = set(_iter_digests(dataset, example))
        if digests & train_digests:
            seen[example.id] = "train"
        elif digests & val_digests:
            seen[example.id] = "val"
        elif not digests & test_digests:
            unrecognized.append(example)
    if any(manifest.perceptual_hashes.values()):
        stored_hashes = {split: manifest.get_hashes(split) for split in _SEEN_SPLITS}
        for example, hashes in zip(
            unrecognized, map_in_threads(_compute_image_hashes, unrecognized), strict=True
        ):
            for split in _SEEN_SPLITS:
                if any(has_close_hash(stored_hashes[split], image_hash) for image_hash in hashes):
                    seen.setdefault(example.id, split)
    return seen


def _read_manifest(model_directory: Path) -> _Manifest | None:
    path = model_directory / MANIFEST_FILENAME
    if not path.exists():
        return None
    try:
        manifest = _Manifest.model_validate_json(path.read_bytes())
        for split in _SEEN_SPLITS:
            manifest.get_hashes(split)
    except (ValidationError, ValueError):
        raise InputError(path, "is damaged; get the model directory again") from None
    return manifest


def _compute_image_hashes(example: Example) -> list[bytes]:
    hashes = (compute_perceptual_hash(image.path) for image in example.images)
    return [image_hash for image_hash in hashes if image_hash is not None]


def _iter_digests(dataset: Dataset, example: Example) -> Iterator[str]:
    """Stored manifests depend on the exact input of each digest."""
    if dataset.credit:
        yield _compute_digest(f"{example.source} {example.id}".encode(errors="replace"))
    for image in example.images:
        with suppress(OSError), image.path.open("rb") as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(max(0, size - _SAMPLE_BYTES) // 2)
                yield _compute_digest(size.to_bytes(8) + file.read(_SAMPLE_BYTES))


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]
