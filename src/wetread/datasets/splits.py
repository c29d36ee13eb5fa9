"""Assign seeded splits, and find what is in more than one split."""

import functools
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from wetread.datasets.example import Example, Split
from wetread.errors import InputError

_HELD_OUT_FRACTION = 0.1  # for each of val and test
_LEAK_KINDS = ("study", "patient", "image")


@dataclass(frozen=True)
class Leak:
    """Something that is in more than one split.

    Attributes:
        kind: `"study"`, `"patient"`, `"article"` or `"image"`.
        name: Its ID or path.
        splits: The splits that it is in.
    """

    kind: str
    name: str
    splits: tuple[Split, ...]

    def __str__(self) -> str:
        *first_splits, last_split = self.splits
        prefix = "both " if len(first_splits) == 1 else ""
        return f'the {self.kind} "{self.name}" is in {prefix}{", ".join(first_splits)} and {last_split}'


def assign_seeded_split(patient: str, seed: int) -> Split:
    """Return val for a tenth of patients and test for a tenth, by a hash that no other patient affects."""
    quantile = int.from_bytes(hashlib.sha256(f"{seed}:{patient}".encode()).digest()[:8]) / 2**64
    if quantile < _HELD_OUT_FRACTION:
        return "val"
    return "test" if quantile < 2 * _HELD_OUT_FRACTION else "train"


def assign_train_or_val(patient: str, seed: int) -> Split:
    """Return val for a tenth of patients and train for the rest, for a set that publishes no val split."""
    return "val" if assign_seeded_split(patient, seed) == "val" else "train"


def split_by_patient(examples: Sequence[Example], seed: int) -> list[Example]:
    """Return `examples` with a seeded split, in which patients who share an image file stay together."""
    parents = {example.patient: example.patient for example in examples}  # a union-find forest

    def find_root(patient: str) -> str:
        while parents[patient] != patient:
            parents[patient] = parents[parents[patient]]
            patient = parents[patient]
        return patient

    patients_by_path: dict[str, str] = {}
    for path, example in _iter_keys("image", examples):
        first_patient = patients_by_path.setdefault(path, example.patient)
        root, other_root = sorted((find_root(first_patient), find_root(example.patient)))
        parents[other_root] = root
    return [
        replace(example, split=assign_seeded_split(find_root(example.patient), seed)) for example in examples
    ]


def find_leaks(examples: Sequence[Example], kinds: Iterable[str] = _LEAK_KINDS) -> Iterator[Leak]:
    """Yield each study, patient and image file that is in more than one split, limited to `kinds`."""
    for kind in kinds:
        first_splits: dict[str, Split] = {}
        other_splits: dict[str, list[Split]] = defaultdict(list)
        for key, example in _iter_keys(kind, examples):
            if first_splits.setdefault(key, example.split) != example.split:
                other_splits[key].append(example.split)
        for key, splits in other_splits.items():
            yield Leak(kind, key, (first_splits[key], *dict.fromkeys(splits)))


def check_split(source: str, examples: Sequence[Example], kinds: Iterable[str] = _LEAK_KINDS) -> None:
    """Check that `find_leaks` finds nothing in the data set `source`.

    Raises:
        InputError: Naming the first leak.
    """
    if leak := next(find_leaks(examples, kinds), None):
        raise InputError(source, f'{leak}; "wetread data check" lists every leak')


def _iter_keys(kind: str, examples: Iterable[Example]) -> Iterator[tuple[str, Example]]:
    resolve_path = _create_path_resolver()
    for example in examples:
        if kind == "image":
            yield from ((resolve_path(os.fspath(image.path)), example) for image in example.images)
        else:
            yield example.id if kind == "study" else example.patient, example


def _create_path_resolver() -> Callable[[str], str]:
    """Return an `os.path.realpath` that caches directories, and so resolves each only once."""

    @functools.lru_cache(maxsize=4096)
    def resolve_path(path: str) -> str:
        parent, name = os.path.split(path)
        if not parent or name in ("", ".", "..") or os.path.islink(path):  # noqa: PTH114 (speed)
            return os.path.realpath(path)
        return resolve_path(parent).rstrip(os.sep) + os.sep + name

    return resolve_path
