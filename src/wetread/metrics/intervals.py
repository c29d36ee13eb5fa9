"""Bootstrap confidence intervals of any row statistics, and the paired comparison of two systems."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wetread.errors import WetreadError

FloatArray = NDArray[np.float64]
RowIndices = NDArray[np.intp]
Interval = tuple[float, float]
Scorer = Callable[[RowIndices], Mapping[str, float]]
"""Maps row indices, which may repeat, to metric values by name. An undefined metric is NaN."""

DEFAULT_SAMPLE_COUNT = 1000


@dataclass(frozen=True)
class Difference:
    """The comparison of one metric between two systems on the same rows.

    Attributes:
        other: The other system's value.
        difference: The first system's value minus `other`.
        interval: The 95% confidence interval of `difference`.
        p_value: The two-sided p-value of the hypothesis that `difference` is 0.
    """

    other: float
    difference: float
    interval: Interval
    p_value: float


class BoundaryRate(float):
    """A rate of 0 or 1, which remembers its number of cases.

    Every bootstrap sample has the same rate, so the bootstrap would give it an interval of width 0.
    """

    case_count: float

    @property
    def exact_interval(self) -> Interval:
        """The Clopper-Pearson 95% interval."""
        bound: float = 0.025 ** (1 / self.case_count)
        return (bound, 1.0) if self else (0.0, 1 - bound)


def bootstrap(
    statistics: Scorer,
    rows: int,
    *,
    samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
    groups: Sequence[Hashable] | None = None,
) -> dict[str, Interval]:
    """Compute percentile bootstrap intervals.

    Args:
        statistics: Maps an array of row indices to metric values by name.
        rows: The number of rows.
        samples: The number of bootstrap samples.
        seed: The seed of the random generator.
        groups: Each row's group, such as its patient. Whole groups are then resampled.

    Returns:
        The 95% interval of each metric, over the samples in which it is not NaN.

    Raises:
        WetreadError: If `groups` does not have `rows` items.
    """
    sample_values = resample_statistics(statistics, rows, samples=samples, seed=seed, groups=groups)
    return {name: compute_percentile_interval(values) for name, values in sample_values.items()}


def resample_statistics(
    statistics: Scorer,
    rows: int,
    *,
    samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
    groups: Sequence[Hashable] | None = None,
) -> dict[str, FloatArray]:
    """Return each metric's value in every bootstrap sample. The arguments are those of `bootstrap`.

    Calls with the same `seed` and `groups` draw the same rows, so their results are paired.
    """
    group_indices = encode_groups(groups, rows)
    results = [statistics(indices) for indices in _draw_samples(group_indices, samples, seed)]
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def encode_groups(groups: Sequence[Hashable] | None, row_count: int) -> RowIndices:
    """Number the groups in order of first appearance.

    Args:
        groups: Each row's group. With None, each row is its own group.
        row_count: The number of rows.

    Returns:
        Each row's group index.

    Raises:
        WetreadError: If `groups` does not have `row_count` items.
    """
    if groups is None:
        return np.arange(row_count)
    if len(groups) != row_count:
        raise WetreadError(f"groups has {len(groups)} items, but there are {row_count} rows")
    indices = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    return np.array([indices[group] for group in groups], np.intp)


def _draw_samples(group_indices: RowIndices, sample_count: int, seed: int) -> Iterator[RowIndices]:
    """Yield the rows of each sample, in which groups are drawn with replacement."""
    generator = np.random.default_rng(seed)
    group_count = int(group_indices.max(initial=-1)) + 1
    all_rows = np.arange(len(group_indices))
    for _ in range(sample_count):
        drawn_groups = generator.integers(group_count, size=group_count)
        if group_count == len(all_rows):
            yield drawn_groups
        else:
            yield np.repeat(all_rows, np.bincount(drawn_groups, minlength=group_count)[group_indices])


def compute_percentile_interval(values: FloatArray) -> Interval:
    """Return the 2.5th and 97.5th percentiles of the `values` that are not NaN, or NaN if all are."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        return math.nan, math.nan
    lower, upper = np.percentile(defined, (2.5, 97.5)).tolist()
    return lower, upper


def compute_paired_difference(value: float, other_value: float, differences: FloatArray) -> Difference:
    """Compare two systems by paired bootstrap.

    Args:
        value: The first system's metric value.
        other_value: The other system's metric value.
        differences: The first minus the other system's value in each bootstrap sample.

    Returns:
        The comparison. Its p-value is twice the smaller tail probability at 0, with add-one smoothing.
    """
    defined = differences[~np.isnan(differences)]
    tail_count = min(int((defined <= 0).sum()), int((defined >= 0).sum()))
    p_value = min(1.0, 2 * (tail_count + 1) / (len(defined) + 1))
    return Difference(other_value, value - other_value, compute_percentile_interval(defined), p_value)


def make_row_summer(values: NDArray[Any]) -> Callable[[RowIndices], FloatArray]:
    """Return a function that computes `values[rows].sum(0)` as one matrix product, which is much faster."""
    dtype = np.float32 if values.dtype == bool else np.float64
    matrix: NDArray[Any] = values.reshape(len(values), -1).astype(dtype)

    def sum_rows(rows: RowIndices) -> FloatArray:
        weights: NDArray[Any] = np.bincount(rows, minlength=len(matrix)).astype(dtype)
        sums: NDArray[Any] = weights @ matrix
        return sums.astype(np.float64).reshape(values.shape[1:])

    return sum_rows


def make_mean_scorer(values_by_name: Mapping[str, Sequence[float] | NDArray[Any]]) -> Scorer:
    """Build a scorer of means.

    Args:
        values_by_name: Each metric's value in every row, or NaN in the rows to which it does not apply.

    Returns:
        A scorer that averages each metric over the rows to which it applies.
    """
    if not values_by_name:
        return lambda rows: {}
    values = np.column_stack(list(values_by_name.values())).astype(np.float64)
    sum_rows = make_row_summer(np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1))

    def compute_means(rows: RowIndices) -> dict[str, float]:
        sums, counts = sum_rows(rows).tolist()
        return dict(zip(values_by_name, map(compute_rate, sums, counts), strict=True))

    return compute_means


def compute_rate(total: float, case_count: float) -> float:
    """Return `total / case_count`: NaN without cases, and a `BoundaryRate` if it is 0 or 1."""
    if not case_count or total not in (0, case_count):
        return divide_or_nan(total, case_count)
    rate = BoundaryRate(total / case_count)
    rate.case_count = case_count
    return rate


def divide_or_nan(numerator: float, denominator: float) -> float:
    """Return `numerator / denominator`, or NaN if `denominator` is 0."""
    return float(numerator / denominator) if denominator else math.nan
