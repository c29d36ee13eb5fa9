"""Predictions or references by study ID, and the join of the two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from wetread.datasets.readers.image_index import get_stem
from wetread.datasets.readers.notes import format_first_names
from wetread.errors import InputError

Kind = Literal["reports", "captions", "concepts", "tags", "findings"]


@dataclass(frozen=True)
class KeyedValues:
    """One source's values by study ID, in the source's order.

    Attributes:
        name: The source's name, for results and error messages.
        values: Each study's value, or None if the study was not read.
        images: Each study's image paths, where known.
        patients: Each study's patient, where known.
        columns: By column name, each study's cell in the columns that define subgroups.
    """

    name: str
    values: Mapping[str, Any]
    images: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    patients: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def align_ids(
    source: KeyedValues, references: KeyedValues, required_ids: Sequence[str], *, allow_extra: bool = False
) -> KeyedValues:
    """Join `source` with `references`.

    wetread's own records have a file path as their ID, so if no ID matches, the files' stems are tried.

    Args:
        source: Predictions or labels.
        references: The references.
        required_ids: The references' IDs that `source` must have.
        allow_extra: Whether `source` may have IDs that `references` lacks.

    Returns:
        `source` under the references' IDs.

    Raises:
        InputError: Naming the IDs that are missing or extra.
    """
    if source.values.keys().isdisjoint(references.values):
        source = _match_stems(source, references)
    problems = []
    if missing_ids := [study_id for study_id in required_ids if study_id not in source.values]:
        problems.append(f"lacks {_format_ids(missing_ids)} that {references.name} has")
    extra_ids = [study_id for study_id in source.values if study_id not in references.values]
    if extra_ids and not allow_extra:
        problems.append(f"has {_format_ids(extra_ids)} that {references.name} lacks")
    if problems:
        raise InputError(source.name, ", and ".join(problems))
    return source


def _match_stems(source: KeyedValues, references: KeyedValues) -> KeyedValues:
    """Rename the IDs of `source` to the references' IDs with the same stem, unless that is ambiguous."""
    ids_by_stem = {get_stem(study_id): study_id for study_id in references.values}
    new_ids = {study_id: ids_by_stem.get(get_stem(study_id), study_id) for study_id in source.values}
    if len(ids_by_stem) < len(references.values) or len(set(new_ids.values())) < len(new_ids):
        return source
    return replace(
        source,
        values={new_ids[study_id]: value for study_id, value in source.values.items()},
        images={new_ids[study_id]: paths for study_id, paths in source.images.items()},
    )


def _format_ids(ids: Sequence[str]) -> str:
    examples = format_first_names([f'"{study_id}"' for study_id in ids])
    return f"the id {examples}" if len(ids) == 1 else f"{len(ids):,} ids ({examples})"
