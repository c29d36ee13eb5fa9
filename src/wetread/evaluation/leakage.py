"""Restrict an evaluation to the studies that its models were not trained on, or report the overlap."""

from collections.abc import Sequence

from wetread.datasets import Dataset, Example
from wetread.datasets.training_manifest import find_seen_examples
from wetread.errors import InputError
from wetread.evaluation.inputs.selection import ALL_SPLITS
from wetread.inference.chest.model import Model
from wetread.inference.figures.model import FigureModel

AnyModel = Model | FigureModel


def select_unseen(
    models: Sequence[AnyModel], dataset: Dataset, examples: Sequence[Example], data_name: str
) -> tuple[tuple[Example, ...], str]:
    """Select the studies of the patients on whom no model was trained or validated.

    Args:
        models: The models to evaluate.
        dataset: The data set.
        examples: The candidates.
        data_name: The data set's name, for error messages.

    Returns:
        The studies, and a description of the selection.

    Raises:
        InputError: If no study remains.
    """
    seen_by_model = [find_seen_examples(model.folder, dataset, examples) for model in models]
    seen_ids = {study_id for seen in seen_by_model for study_id in seen or ()}
    seen_patients = {example.patient for example in examples if example.id in seen_ids}
    unseen = tuple(example for example in examples if example.patient not in seen_patients)
    if not unseen:
        raise InputError(
            data_name, f"has no patient who is new to the model; --split {ALL_SPLITS} takes every study"
        )
    selection = f"{len(unseen):,} of {len(examples):,} studies"
    if unknown := [model for model, seen in zip(models, seen_by_model, strict=True) if seen is None]:
        return unseen, selection + _describe_unknown(unknown)
    return unseen, f"the {selection} that are new to {'the model' if len(models) == 1 else 'all models'}"


def describe_training_overlap(
    models: Sequence[AnyModel], dataset: Dataset, examples: Sequence[Example]
) -> str:
    """Return a clause that says how many of `examples` the first model was trained on, if any.

    Raises:
        InputError: If another model was trained on a held-out study that the first was not trained on.
    """
    seen_by_model = [find_seen_examples(model.folder, dataset, examples) for model in models]
    first_ids, *other_ids = (
        {study_id for study_id, split in (seen or {}).items() if split == "train"} for seen in seen_by_model
    )
    for model, trained_ids in zip(models[1:], other_ids, strict=True):
        for example in examples:
            if example.split != "train" and example.id in trained_ids and example.id not in first_ids:
                cause = "splits this data in another way (seed or data.preparation)"
                raise InputError(model.folder, f'{cause}, and trains on "{example.id}"')
    clause = ""
    if first_ids:
        clause = f", in which the model was trained on {len(first_ids):,} of {len(examples):,} studies"
    if unknown := [model for model, seen in zip(models, seen_by_model, strict=True) if seen is None]:
        clause += _describe_unknown(unknown)
    return clause


def _describe_unknown(models: Sequence[AnyModel]) -> str:
    return f"; training set unknown for {', '.join(model.identity.name for model in models)}"
