"""A collection: several data sets in one directory, whose `splits.csv` gives their split and duplicates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wetread.datasets.example import Dataset, Example, ExampleImage, Split
from wetread.datasets.labels import merge_labels
from wetread.datasets.readers.cell_parsing import parse_split
from wetread.datasets.readers.chest import iu_xray, nih
from wetread.datasets.readers.image_index import get_stem
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.registry import read_dataset_directory
from wetread.datasets.readers.table_search import find_table
from wetread.errors import InputError
from wetread.observations import State
from wetread.tables import read_table
from wetread.tables.reader import has_columns

NAME = "collection"
_SPLITS_TABLE = "splits.csv"


class _SplitRow(NamedTuple):
    """A row of `splits.csv`. `original` is the copy to use, which may be the row's own path."""

    split: Split
    original: PurePosixPath


def is_collection(directory: Path) -> bool:
    """Return whether `directory` has a `splits.csv` with the columns of a collection."""
    return has_columns(directory / _SPLITS_TABLE, "path", "split", "duplicate_of")


def read_collection(directory: Path, seed: int) -> Dataset:
    """Read each distinct image of a collection once, with the merged annotations of its copies.

    Args:
        directory: Holds `splits.csv`, and each data set in a subdirectory.
        seed: Passed to the data sets' readers, whose splits are then replaced.

    Returns:
        The examples of all sets. Each patient ID is prefixed with its subdirectory.

    Raises:
        InputError: If `splits.csv` is invalid, or a data set cannot be read.
    """
    entries = _read_entries(directory / _SPLITS_TABLE)
    members = {
        name: _read_member(directory / name, entries, seed)
        for name in dict.fromkeys(path.parts[0] for path in entries)
    }
    originals: dict[PurePosixPath, Example] = {}
    copies: dict[PurePosixPath, list[Example]] = defaultdict(list)
    found_paths, unlisted_ids, used_ids = set(), [], set()
    for name, member in members.items():
        for example in member.examples:
            paths = [PurePosixPath(image.path.relative_to(directory).as_posix()) for image in example.images]
            found_paths.update(paths)
            path = next((path for path in paths if path in entries), None)
            if path is None:
                if paths:
                    unlisted_ids.append(example.id)
                continue
            example_id = f"{name}/{example.id}" if example.id in used_ids else example.id
            used_ids.add(example_id)
            split, original = entries[path]
            example = replace(example, id=example_id, patient=f"{name}/{example.patient}", split=split)
            if original == path:
                originals[path] = example
            else:
                copies[original].append(example)
    for path in sorted(copies.keys() - originals.keys()):
        originals[path] = copies[path].pop(0)  # the original is missing from the disk

    examples = tuple(_merge_copies(example, copies[path]) for path, example in originals.items())
    notes = tuple(f"{name}: {note}" for name, member in members.items() for note in member.notes)
    return Dataset(
        NAME,
        examples,
        notes + format_note(f"Studies left out because {_SPLITS_TABLE} does not list them", unlisted_ids),
        reference_name="radiologists" if any(example.reference for example in examples) else None,
        corpus=tuple(
            example.findings for example in examples if example.split == "train" and example.findings
        ),
        credit="; ".join(dict.fromkeys(member.credit for member in members.values())),
        missing_images=tuple(str(path) for path in entries if path not in found_paths),
    )


def move_iu_xray_images(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Move the IU X-ray images that a collection holds without reports into the IU X-ray data set.

    They replace the images of the same stem there, and so take those studies' reports, codes and split.

    Args:
        datasets: Data sets that are used together.

    Returns:
        The data sets in the same order; unchanged unless they include both a collection and IU X-ray.
    """
    replacements = {
        iu_xray.get_image_key(str(example.images[0].path)): example.images[0].path
        for dataset in datasets
        if dataset.name == NAME
        for example in dataset.examples
        if example.source == iu_xray.NAME and not (example.findings or example.impression)
    }
    if not replacements:
        return list(datasets)
    moved_paths = set()

    def replace_image(image: ExampleImage) -> ExampleImage:
        path = replacements.get(iu_xray.get_image_key(str(image.path)))
        if path is None:
            return image
        moved_paths.add(path)
        return replace(image, path=path)

    updated = list(datasets)
    for index, dataset in enumerate(datasets):
        if dataset.name == iu_xray.NAME:
            examples = tuple(
                replace(example, images=tuple(map(replace_image, example.images)))
                for example in dataset.examples
            )
            updated[index] = replace(dataset, examples=examples)
    for index, dataset in enumerate(datasets):
        if dataset.name == NAME:
            examples = tuple(
                example for example in dataset.examples if example.images[0].path not in moved_paths
            )
            updated[index] = replace(dataset, examples=examples)
    return updated


def _read_entries(table: Path) -> dict[PurePosixPath, _SplitRow]:
    entries: dict[PurePosixPath, _SplitRow] = {}
    for row in read_table(table, ("path", "split", "duplicate_of")):
        path = PurePosixPath(row["path"].replace("\\", "/"))
        if path.is_absolute() or len(path.parts) < 2 or ".." in path.parts:
            raise row.create_error(f'path "{row["path"]}" is not in a subdirectory of the collection')
        original = PurePosixPath(row["duplicate_of"].replace("\\", "/")) if row["duplicate_of"] else path
        entry = _SplitRow(parse_split(row), original)
        if entries.setdefault(path, entry) != entry:
            raise row.create_error(f'path "{path}" is repeated with another split or duplicate_of')
    return {
        path: entry._replace(original=_resolve_original(table, entries, path))
        for path, entry in entries.items()
    }


def _resolve_original(
    table: Path, entries: Mapping[PurePosixPath, _SplitRow], path: PurePosixPath
) -> PurePosixPath:
    """Follow `duplicate_of` from `path` to the row that has none."""
    visited = {path}
    while (original := entries[path].original) != path:
        if original not in entries:
            raise InputError(table, f'duplicate_of of "{path}" is "{original}", which is not listed')
        if original in visited:
            raise InputError(table, f'duplicate_of of "{path}" leads back to itself')
        if entries[original].split != entries[path].split:
            raise InputError(
                table,
                f'"{path}" is in {entries[path].split}, but is a duplicate of "{original}", '
                f"which is in {entries[original].split}",
            )
        visited.add(original)
        path = original
    return path


def _read_member(directory: Path, entries: Mapping[PurePosixPath, _SplitRow], seed: int) -> Dataset:
    splits = {
        get_stem(path.name): entry.split for path, entry in entries.items() if path.parts[0] == directory.name
    }
    if not directory.is_dir():
        raise InputError(directory, f"is listed in {_SPLITS_TABLE}, but is not a directory")
    if find_table(directory, *nih.MARKERS):
        return nih.read_nih(directory, seed, splits)  # which expert labels apply depends on the split
    if all(map(iu_xray.is_image_name, splits)) and not find_table(directory, *iu_xray.MARKERS):
        return iu_xray.read_iu_xray_images(directory, seed)
    return read_dataset_directory(directory, seed)


def _merge_copies(original: Example, copies: Sequence[Example]) -> Example:
    """Radiologists' labels take precedence over mined ones. Among equals, the original's labels do."""
    merged = original
    for copy in copies:
        expert_labels = merge_labels(_get_expert_labels(merged), _get_expert_labels(copy))
        labels = merge_labels(expert_labels, merge_labels(merged.labels, copy.labels))
        image, copied_image = merged.images[0], copy.images[0]
        absent = {name for name, state in labels.items() if state is State.ABSENT}
        image = replace(
            image,
            boxes=tuple(box for box in image.boxes + copied_image.boxes if box.finding not in absent),
            masks=tuple(mask for mask in image.masks + copied_image.masks if mask.label not in absent),
        )
        merged = replace(
            merged,
            images=(image, *merged.images[1:]),
            labels=labels,
            expert_labels=tuple(expert_labels),
            age=copy.age if merged.age is None else merged.age,
            sex=merged.sex or copy.sex,
            position=merged.position or copy.position,
            duplicate_sources=(*merged.duplicate_sources, copy.source),
        )
    reference = _get_expert_labels(merged) if merged.split != "train" else {}
    return replace(merged, reference=reference or None)


def _get_expert_labels(example: Example) -> dict[str, State]:
    return {name: example.labels[name] for name in example.expert_labels}
