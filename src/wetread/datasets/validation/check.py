"""Count what a data set holds, and list its faults."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from wetread.datasets.example import SPLITS, Dataset, Example, Split
from wetread.datasets.loader import read_unchecked_dataset
from wetread.datasets.splits import Leak, find_leaks
from wetread.datasets.targets import get_label_states
from wetread.datasets.validation.duplicates import Duplicate, find_duplicates
from wetread.observations import OBSERVATIONS, State
from wetread.tables import TableSource
from wetread.utils.progress import ProgressReporter


@dataclass(frozen=True)
class LabelCounts:
    """The number of studies in each state of one label."""

    present: int
    uncertain: int
    absent: int
    masked: int


@dataclass(frozen=True)
class SplitStatistics:
    """Counts over the studies of a split that have an image on disk. `labels` omits those that all mask."""

    studies: int
    patients: int
    images: int
    views: Mapping[str, int]
    reports: int
    captions: int
    labels: Mapping[str, LabelCounts]
    concepts: Mapping[str, int]
    tags: Mapping[str, int]


@dataclass(frozen=True)
class DataCheck:
    """The result of `check_data`.

    Attributes:
        data: The data set's name.
        credit: Its authors and license.
        ok: Whether it has studies, no image is missing or unreadable, and nothing is in two splits.
        splits: The contents of each split.
        missing_images: Listed images that are not on disk.
        studies_without_images: The IDs of the studies that have no image on disk.
        unreadable_images: The cause by path.
        leaks: The studies, patients, articles and image files that are in more than one split.
        duplicates: The images of which another split has a copy.
        decoded: Whether the images were decoded.
        concept_names: Names by CUI.
        notes: What the reader skipped or assumed.
        ignored_columns: The columns of a user's table that are not read as data.
        renamed_columns: The standard name of each column that is read under another name.
    """

    data: str
    credit: str
    ok: bool
    splits: Mapping[Split, SplitStatistics]
    missing_images: Sequence[str]
    studies_without_images: Sequence[str]
    unreadable_images: Mapping[str, str]
    leaks: Sequence[Leak]
    duplicates: Sequence[Duplicate]
    decoded: bool
    concept_names: Mapping[str, str]
    notes: Sequence[str]
    ignored_columns: Sequence[str]
    renamed_columns: Mapping[str, str]


def check_data(
    data: TableSource, seed: int = 0, *, labels: Sequence[str] = (), quick: bool = False, quiet: bool = False
) -> DataCheck:
    """Count what a data set holds, and list all its faults, including those that `read_dataset` refuses.

    Args:
        data: A data set's directory, a table or a DataFrame.
        seed: Determines the split where the data gives none.
        labels: A table's own label columns to count.
        quick: Decode no image, and so find neither damaged files nor resized copies.
        quiet: Show no progress.

    Returns:
        The contents and the faults.

    Raises:
        InputError: If the data cannot be read at all.
    """
    dataset = read_unchecked_dataset(data, seed, labels)
    examples_by_split = {
        split: [example for example in dataset.split(split) if example.images] for split in SPLITS
    }
    paths_by_split = {
        split: [image.path for example in examples for image in example.images]
        for split, examples in examples_by_split.items()
    }
    duplicates, errors = find_duplicates(paths_by_split, decode=not quick, progress=ProgressReporter(quiet))
    leaks = _list_leaks(dataset)
    imageless_ids = [example.id for example in dataset.examples if not example.images]
    has_faults = any((dataset.missing_images, imageless_ids, errors, leaks, duplicates))
    return DataCheck(
        data=dataset.name,
        credit=dataset.credit,
        ok=any(examples_by_split.values()) and not has_faults,
        splits={split: _compute_statistics(examples) for split, examples in examples_by_split.items()},
        missing_images=dataset.missing_images,
        studies_without_images=imageless_ids,
        unreadable_images={error.source: error.cause for error in errors},
        leaks=leaks,
        duplicates=duplicates,
        decoded=not quick,
        concept_names=dataset.concept_names,
        notes=dataset.notes,
        ignored_columns=dataset.ignored_columns,
        renamed_columns=dataset.renamed_columns,
    )


def _list_leaks(dataset: Dataset) -> list[Leak]:
    leaks = list(find_leaks(dataset.examples))
    if not dataset.by_article:
        return leaks
    # A figure without a known article is its own patient, and is already listed as a study.
    study_ids = {leak.name for leak in leaks if leak.kind == "study"}
    return [
        replace(leak, kind="article") if leak.kind == "patient" else leak
        for leak in leaks
        if leak.kind != "patient" or leak.name not in study_ids
    ]


def _compute_statistics(examples: Sequence[Example]) -> SplitStatistics:
    views = Counter(image.view or "unknown" for example in examples for image in example.images)
    state_counts = Counter(item for example in examples for item in _get_training_states(example).items())
    labels = {}
    for name in dict.fromkeys((*OBSERVATIONS, *(name for name, _ in state_counts))):
        present, uncertain, absent = (
            state_counts[name, state] for state in (State.PRESENT, State.UNCERTAIN, State.ABSENT)
        )
        if labeled_count := present + uncertain + absent:
            labels[name] = LabelCounts(present, uncertain, absent, len(examples) - labeled_count)
    return SplitStatistics(
        studies=len(examples),
        patients=len({example.patient for example in examples}),
        images=views.total(),
        views={view: views[view] for view in ("frontal", "lateral", "unknown")},
        reports=sum(bool(example.findings or example.impression) for example in examples),
        captions=sum(bool(example.caption) for example in examples),
        labels=labels,
        concepts=dict(Counter(cui for example in examples for cui in example.concepts).most_common()),
        tags=dict(Counter(tag for example in examples for tag in example.tags).most_common()),
    )


def _get_training_states(example: Example) -> Mapping[str, State]:
    """Skip the labeler where the example's own labels cover every observation."""
    return example.labels if example.labels.keys() >= set(OBSERVATIONS) else get_label_states(example)
