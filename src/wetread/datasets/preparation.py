"""Read data sets, and split them as a recipe specifies."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, DatasetOrigin, Example, Split
from wetread.datasets.loader import read_dataset, read_datasets
from wetread.recipes.recipe import Recipe
from wetread.tables import TableSource, get_table_name

# The chest report paper holds out 20% and stops early on them. Here a tenth of the rest is used for that.
_PAPER_TEST_FRACTION = 0.2
_PAPER_VAL_FRACTION = 0.08


def prepare_dataset(
    path: TableSource, recipe: Recipe, cached: Dataset | None = None, labels: Sequence[str] = ()
) -> Dataset:
    """Read a data set with the split that `recipe` trains and is evaluated on.

    Args:
        path: As for `read_dataset`.
        recipe: Gives the seed and the `data` settings.
        cached: The same data as prepared for another recipe. It is returned if both split it alike.
        labels: As for `read_dataset`.

    Returns:
        The data set.

    Raises:
        InputError: As `read_dataset` does.
    """
    origin = _build_origin(path, recipe, labels)
    if cached and cached.origin == origin:
        return cached
    return _apply_recipe(replace(read_dataset(path, recipe.seed, labels), origin=origin), recipe)


def prepare_datasets(
    paths: Iterable[TableSource], recipe: Recipe, labels: Sequence[str] = ()
) -> list[Dataset]:
    """Read data sets that are used together, with the splits that `recipe` trains on.

    Raises:
        InputError: As `read_datasets` does.
    """
    paths = list(paths)
    return [
        _apply_recipe(replace(dataset, origin=_build_origin(path, recipe, labels)), recipe)
        for path, dataset in zip(paths, read_datasets(paths, recipe.seed, labels), strict=True)
    ]


def _build_origin(path: TableSource, recipe: Recipe, labels: Sequence[str]) -> DatasetOrigin:
    settings = (recipe.seed, recipe.data.preparation, recipe.data.tuning_share, tuple(labels))
    return DatasetOrigin(Path(get_table_name(path)), settings)


def _apply_recipe(dataset: Dataset, recipe: Recipe) -> Dataset:
    tuning_fraction = recipe.data.tuning_share
    if recipe.data.preparation == "paper" and any(example.findings for example in dataset.examples):
        dataset = _apply_paper_preparation(
            dataset, recipe.seed, 0 if tuning_fraction else _PAPER_VAL_FRACTION
        )
    return _resplit_held_out(dataset, recipe.seed, tuning_fraction) if tuning_fraction else dataset


def _apply_paper_preparation(dataset: Dataset, seed: int, val_fraction: float) -> Dataset:
    """Keep the studies with a frontal image and a distinct findings section, and split them again."""
    examples_by_findings: dict[str, Example] = {}
    for example in dataset.examples:
        if example.findings and any(image.view != "lateral" for image in example.images):
            examples_by_findings.setdefault(" ".join(example.findings.split()), example)
    kept = list(examples_by_findings.values())
    quantiles = _shuffle_patients(kept, seed)
    # Reference labels that cover only the published test split would leave much of the new one unscored.
    is_reference_complete = all(example.reference for example in kept)

    def assign_split(quantile: float) -> Split:
        if quantile < _PAPER_TEST_FRACTION:
            return "test"
        return "val" if quantile < _PAPER_TEST_FRACTION + val_fraction else "train"

    examples = tuple(
        replace(
            example,
            split=assign_split(quantiles[example.patient]),
            reference=example.reference if is_reference_complete else None,
        )
        for example in kept
    )
    note = (
        f"The paper's preparation keeps {len(examples)} of {len(dataset.examples)} studies and splits them "
        "anew, so the set's own test split is partly trained on"
    )
    corpus = tuple(example.findings or "" for example in examples if example.split == "train")
    return replace(dataset, examples=examples, notes=(*dataset.notes, note), corpus=corpus, missing=())


def _resplit_held_out(dataset: Dataset, seed: int, val_fraction: float) -> Dataset:
    """Keep the training split. Of all other patients, `val_fraction` become val and the rest test."""
    quantiles = _shuffle_patients((example for example in dataset.examples if example.split != "train"), seed)
    examples = []
    for example in dataset.examples:
        if example.split != "train":
            example = replace(example, split="val" if quantiles[example.patient] < val_fraction else "test")
        examples.append(example)
    return replace(dataset, examples=tuple(examples), missing=())


def _shuffle_patients(examples: Iterable[Example], seed: int) -> dict[str, float]:
    """Return each patient's position in a seeded permutation, from 0 to 1."""
    patients = sorted({example.patient for example in examples})
    random.Random(seed).shuffle(patients)
    return {patient: index / len(patients) for index, patient in enumerate(patients)}
