"""What accompanies every score: intervals, two controls, other systems and subgroups."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wetread.errors import WetreadError
from wetread.evaluation.results import MetricValues, Scores, SubgroupScores, SystemScores, WorstCase
from wetread.imaging import Study
from wetread.metrics.intervals import (
    DEFAULT_SAMPLE_COUNT,
    BoundaryRate,
    FloatArray,
    Interval,
    RowIndices,
    Scorer,
    compute_paired_difference,
    compute_percentile_interval,
    resample_statistics,
)

Prediction = TypeVar("Prediction")
Converted = TypeVar("Converted")

MIN_POSITIVES = 10  # a metric with fewer positive references gets a note
MIN_ROWS = 30  # so do all metrics with fewer rows
WORST_CASE_COUNT = 12


@dataclass(frozen=True)
class Cohort:
    """The scored studies, one for each row, and how they are resampled.

    Attributes:
        studies: Each row's ID and images.
        patients: Each row's patient. The bootstrap resamples patients, or with None rows.
        subgroups: By column name, each row's subgroup.
        sample_count: The number of bootstrap samples.
    """

    studies: Sequence[Study]
    patients: Sequence[str] | None = None
    subgroups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sample_count: int = DEFAULT_SAMPLE_COUNT

    def resample(self, scorer: Scorer, rows: RowIndices) -> dict[str, FloatArray]:
        """Return each metric's bootstrap values on `rows`, or nothing if there is only one patient."""
        patients = None if self.patients is None else [self.patients[row] for row in rows]
        if not self.sample_count or len(set(patients or rows.tolist())) < 2:
            return {}
        return resample_statistics(
            lambda sample: scorer(rows[sample]), len(rows), samples=self.sample_count, groups=patients
        )


@dataclass(frozen=True)
class Systems(Generic[Prediction]):
    """Each row's prediction by the first system, and by the other systems by name."""

    first: Sequence[Prediction]
    others: Mapping[str, Sequence[Prediction]] = field(default_factory=dict)

    def map(self, convert: Callable[[Prediction], Converted]) -> "Systems[Converted]":
        """Return the systems with `convert` applied to every prediction."""
        others = {name: tuple(map(convert, predictions)) for name, predictions in self.others.items()}
        return Systems(tuple(map(convert, self.first)), others)

    def select_rows(self, rows: Sequence[int]) -> "Systems[Prediction]":
        """Return the predictions in `rows`."""
        others = {name: [predictions[row] for row in rows] for name, predictions in self.others.items()}
        return Systems([self.first[row] for row in rows], others)


def score_systems(
    make_scorer: Callable[[tuple[Prediction, ...]], Scorer],
    systems: Systems[Prediction],
    cohort: Cohort,
    *,
    constant: Prediction | None = None,
    shuffle: bool = True,
    explain_undefined: Callable[[str], str],
) -> Scores:
    """Score the first system, its controls, the other systems and the subgroups.

    Args:
        make_scorer: Builds the scorer of any system's predictions.
        systems: The predictions.
        cohort: The rows.
        constant: The constant baseline's prediction, if there is one.
        shuffle: Whether a prediction can be scored against another row, as the shuffled control requires.
        explain_undefined: Gives the reason why the metric of that name is NaN.

    Returns:
        The scores, without counts and tables.
    """
    row_count = len(systems.first)
    all_rows = np.arange(row_count)
    scorer = make_scorer(tuple(systems.first))
    all_values = scorer(all_rows)
    scores = _drop_undefined(all_values)
    samples = cohort.resample(scorer, all_rows)

    def score_control(predictions: Iterable[Prediction]) -> dict[str, float]:
        values = _drop_undefined(make_scorer(tuple(predictions))(all_rows))
        return {name: value for name, value in values.items() if name in scores}

    other_systems = {
        name: _compare_system(make_scorer(tuple(predictions)), scores, samples, cohort)
        for name, predictions in systems.others.items()
    }
    shuffled_control = {}
    if shuffle and row_count > 1:
        shuffled_control = score_control(systems.first[row] for row in _draw_derangement(row_count))
    return Scores(
        rows=row_count,
        scores=scores,
        intervals=_compute_intervals(all_values, samples),
        constant_baseline={} if constant is None else score_control([constant] * row_count),
        shuffled_control=shuffled_control,
        comparison=next((system.comparison for system in other_systems.values()), {}),
        systems=other_systems,
        subgroups={
            column: _score_subgroups(scorer, values, cohort) for column, values in cohort.subgroups.items()
        },
        not_computed={name: explain_undefined(name) for name in all_values if name not in scores},
        counts={},
        method=_describe_resampling(cohort) if samples else {},
        notes=_describe_sample_size(row_count),
    )


def check_comparable(row_count: int, sample_count: int) -> None:
    """Raise `WetreadError` unless there are enough rows and samples for a paired bootstrap."""
    if row_count < 2 or not sample_count:
        raise WetreadError(
            f"--against needs at least two rows and --samples above 0; got {row_count} and {sample_count}"
        )


def make_names_unique(names: Iterable[str]) -> list[str]:
    """Return the systems' `names`, with a number after each repeated one."""
    counts = Counter[str]()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return unique_names


def count_distinct(predictions: Iterable[Hashable]) -> dict[str, int]:
    """Return the number of distinct non-empty predictions, and of empty (falsy) ones."""
    counts = Counter(prediction or None for prediction in predictions)
    empty_count = counts.pop(None, 0)
    return {"distinct": len(counts), "empty": empty_count}


def describe_constant(criterion: str, has_corpus: bool, row_count: int) -> str:
    """Describe how the constant baseline was chosen. `criterion` is a phrase such as "the best text"."""
    if has_corpus:
        return f"{criterion} on the training data"
    if row_count == 1:
        return "none: it needs training data, or more than one reference"
    return f"{criterion} on the references themselves, which inflates it; give a corpus to use training data"


def find_worst_cases(
    errors: ArrayLike, cohort: Cohort, describe_row: Callable[[int], tuple[str, str, str]]
) -> tuple[WorstCase, ...]:
    """Return the rows with the largest `errors` above 0. `describe_row` gives the texts of a `WorstCase`."""
    values = np.asarray(errors, np.float64)
    rows = np.argsort(-values, kind="stable")[:WORST_CASE_COUNT].tolist()
    return tuple(WorstCase(cohort.studies[row], *describe_row(row)) for row in rows if values[row] > 1e-9)


def _compare_system(
    scorer: Scorer, first_scores: MetricValues, first_samples: Mapping[str, FloatArray], cohort: Cohort
) -> SystemScores:
    all_rows = np.arange(len(cohort.studies))
    values = scorer(all_rows)
    scores = _drop_undefined(values)
    samples = cohort.resample(scorer, all_rows)
    comparison = {
        name: compute_paired_difference(first_scores[name], value, first_samples[name] - samples[name])
        for name, value in scores.items()
        if name in first_scores and name in samples
    }
    return SystemScores(scores=scores, intervals=_compute_intervals(values, samples), comparison=comparison)


def _score_subgroups(scorer: Scorer, subgroups: Sequence[str], cohort: Cohort) -> dict[str, SubgroupScores]:
    rows_by_subgroup = defaultdict(list)
    for row, subgroup in enumerate(subgroups):
        rows_by_subgroup[subgroup].append(row)
    results = {}
    for subgroup in sorted(rows_by_subgroup):
        rows = np.array(rows_by_subgroup[subgroup])
        values = scorer(rows)
        intervals = _compute_intervals(values, cohort.resample(scorer, rows))
        results[subgroup] = SubgroupScores(len(rows), _drop_undefined(values), intervals)
    return results


def _compute_intervals(values: MetricValues, samples: Mapping[str, FloatArray]) -> dict[str, Interval]:
    return {
        name: value.exact_interval
        if isinstance(value, BoundaryRate)
        else compute_percentile_interval(samples[name])
        for name, value in values.items()
        if name in samples and not math.isnan(value)
    }


def _draw_derangement(row_count: int) -> RowIndices:
    """Return a seeded permutation with a single cycle, so that no row maps to itself."""
    order = np.random.default_rng(0).permutation(row_count)
    derangement = np.empty_like(order)
    derangement[order] = np.roll(order, 1)
    return derangement


def _describe_resampling(cohort: Cohort) -> dict[str, str]:
    row_count = len(cohort.studies)
    patient_count = row_count if cohort.patients is None else len(set(cohort.patients))
    units = f"{row_count:,} rows" if patient_count == row_count else f"{patient_count:,} patients"
    return {"intervals": f"95%, from {cohort.sample_count:,} bootstrap samples of the {units}"}


def _describe_sample_size(row_count: int) -> tuple[str, ...]:
    if row_count == 1:
        return ("One row gives no interval and no shuffled control.",)
    if row_count < MIN_ROWS:
        return (f"With only {row_count} rows, the intervals are too narrow and the controls are unreliable.",)
    return ()


def _drop_undefined(values: MetricValues) -> dict[str, float]:
    return {name: float(value) for name, value in values.items() if not math.isnan(value)}
