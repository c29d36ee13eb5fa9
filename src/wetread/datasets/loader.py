"""Read a directory or table into examples whose splits do not leak."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example
from wetread.datasets.readers import collection, user_table
from wetread.datasets.readers.figures import roco
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.registry import read_dataset_directory
from wetread.datasets.splits import check_split
from wetread.errors import InputError
from wetread.tables import TableSource, get_table_name


def read_dataset(path: TableSource, seed: int = 0, labels: Sequence[str] = ()) -> Dataset:
    """Read a data set.

    Args:
        path: A directory in a public set's layout, a collection of such directories, a table or a
            DataFrame.
        seed: Determines the split where the data gives none.
        labels: A table's own label columns to read beside the standard ones. Those that it lacks are skipped.

    Returns:
        A data set in which every example has an image on disk.

    Raises:
        InputError: If the data cannot be read or has no image, or if a study, patient or image file is in
            two splits.
    """
    dataset = read_unchecked_dataset(path, seed, labels)
    name = get_table_name(path)
    if dataset.by_article:
        check_split(name, dataset.examples, ("study", "image"))
        dataset = _drop_held_out_articles(dataset)
    else:
        check_split(name, dataset.examples)
    notes = format_note("Listed images that are missing", dataset.missing_images) + dataset.notes
    examples = tuple(example for example in dataset.examples if example.images)
    if not examples:
        raise InputError(name, ". ".join(("holds no study with an image", *notes)))
    missing = tuple(example for example in dataset.examples if not example.images)
    notes += format_note("Studies left out because they have no image", [example.id for example in missing])
    return replace(dataset, examples=examples, notes=notes, missing=missing)


def read_datasets(paths: Iterable[TableSource], seed: int = 0, labels: Sequence[str] = ()) -> list[Dataset]:
    """Read data sets that are used together.

    Where a collection holds IU X-ray's images without reports, and IU X-ray is given too, those images leave
    the collection and replace IU X-ray's own copies.

    Args:
        paths: As for `read_dataset`.
        seed: As for `read_dataset`.
        labels: As for `read_dataset`.

    Returns:
        One data set for each path.

    Raises:
        InputError: As `read_dataset` does, or if an image file is in two of the data sets.
    """
    datasets = collection.move_iu_xray_images([read_dataset(path, seed, labels) for path in paths])
    _check_disjoint_images(datasets)
    return datasets


def read_unchecked_dataset(path: TableSource, seed: int, labels: Sequence[str] = ()) -> Dataset:
    """Return every listed study, including those without an image and those that are in two splits.

    Raises:
        InputError: If the data cannot be read.
    """
    directory = Path(get_table_name(path))
    if not directory.is_dir():
        return user_table.read_user_table(path, seed, labels)
    if collection.is_collection(directory):
        return collection.read_collection(directory, seed)
    return read_dataset_directory(directory, seed)


def read_caption_texts(path: TableSource) -> tuple[Example, ...]:
    """Read captions and their concepts, without images.

    Args:
        path: A directory in ROCOv2's layout, or a table with a `caption` column.

    Returns:
        The examples, each in the split that its file or row gives, or else in train.

    Raises:
        InputError: If the data cannot be read or has no caption.
    """
    location = Path(get_table_name(path))
    listed = roco.read_figures(location) if location.is_dir() else user_table.read_captions(path)
    examples = tuple(example for example in listed if example.caption)
    if not examples:
        raise InputError(
            location,
            'holds no caption; give a directory of *_captions.csv, or a table with a "caption" column',
        )
    return examples


def _check_disjoint_images(datasets: Sequence[Dataset]) -> None:
    """Only image files are compared, because two sites may use the same patient ID."""
    if len(datasets) < 2:
        return
    dataset_indices: dict[str, int] = {}
    for index, dataset in enumerate(datasets):
        for path in (image.path for example in dataset.examples for image in example.images):
            if dataset_indices.setdefault(os.path.realpath(path), index) != index:
                raise InputError(path, "is in two of the data sets; give each image once")


def _drop_held_out_articles(dataset: Dataset) -> Dataset:
    """Drop the training figures of articles that are also in val or test. Some sets are split by figure."""
    val_articles = {example.patient for example in dataset.split("val")}
    test_articles = {example.patient for example in dataset.split("test")}
    held_out_articles = val_articles | test_articles
    kept, dropped_ids = [], []
    for example in dataset.examples:
        if example.split == "train" and example.patient in held_out_articles:
            dropped_ids.append(example.id)
        else:
            kept.append(example)
    notes = (
        *dataset.notes,
        *format_note("Training figures left out because their article is also in val or test", dropped_ids),
        *format_note(
            "Articles with figures in both val and test, as published", sorted(val_articles & test_articles)
        ),
    )
    corpus = tuple(example.caption for example in kept if example.split == "train" and example.caption)
    return replace(dataset, examples=tuple(kept), notes=notes, corpus=corpus)
