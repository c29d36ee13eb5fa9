"""Scores as grids of text cells, which every output format shows."""

import math
from collections.abc import Iterator, Mapping

from wetread.evaluation.results import Evaluation, MetricValues, Scores, SubgroupScores, SystemScores, Table
from wetread.metrics.intervals import Interval

Grid = list[list[str]]
"""A header, then the rows. The first cell of a row is its name."""

UNDEFINED = "-"


def describe_evaluation(evaluation: Evaluation) -> Mapping[str, str]:
    """Return what was scored, and the number of studies by status."""
    if not evaluation.statuses:
        return evaluation.about
    studies = ", ".join(f"{count:,} {status}" for status, count in evaluation.statuses.items())
    return {**evaluation.about, "studies": studies}


def format_counts(part: Scores) -> str:
    """Return the number of rows and the other counts, as one line."""
    counts = {"scored": part.rows, **part.counts}
    return "; ".join(f"{count:,} {name}" for name, count in counts.items())


def build_summary_grid(part: Scores) -> Grid:
    """Return the primary metrics, with their intervals and controls."""
    controls = {"constant": part.constant_baseline, "shuffled": part.shuffled_control}
    controls = {
        name: values for name, values in controls.items() if values.keys() & set(part.primary_metrics)
    }
    grid = [["", "score", "95% interval", *controls]]
    for name in part.primary_metrics:
        cells = [_format_value(part.scores[name]), _format_interval(part.intervals.get(name))]
        grid.append([name, *cells, *(_format_value(values.get(name)) for values in controls.values())])
    return grid


def build_comparison_grid(part: Scores, system: SystemScores) -> Grid:
    """Return the first system's differences from `system` in the primary metrics."""
    grid = [
        ["", "score", "other", "difference", "95% interval", "p", *(["DeLong p"] if system.delong else [])]
    ]
    for name in part.primary_metrics:
        if comparison := system.comparison.get(name):
            row = [
                name,
                _format_value(part.scores[name]),
                _format_value(comparison.other),
                f"{comparison.difference:+.3f}",
                _format_interval(comparison.interval, "+"),
                _format_p_value(comparison.p_value),
            ]
            if system.delong:
                row.append(
                    _format_p_value(system.delong[name].p_value) if name in system.delong else UNDEFINED
                )
            grid.append(row)
    return grid


def build_systems_grid(part: Scores, first_name: str, separator: str = " ") -> Grid:
    """Return the primary metrics with a column for each system. `separator` precedes each interval."""
    return _build_column_grid(part, {first_name: part, **part.systems}, separator)


def iterate_comparison_grids(
    part: Scores, first_name: str, separator: str = " "
) -> Iterator[tuple[str, Grid]]:
    """Yield the title and grid of each comparison: with each other system, and between subgroups."""
    for name, system in part.systems.items():
        yield f"{first_name} against {name}, by paired bootstrap", build_comparison_grid(part, system)
    for column, subgroups in part.subgroups.items():
        columns = {f"{name} (n={subgroup.rows:,})": subgroup for name, subgroup in subgroups.items()}
        yield f"Subgroups by {column}", _build_column_grid(part, columns, separator)


def build_table_grid(table: Table, intervals: Mapping[str, Interval], separator: str = " ") -> Grid:
    """Return a table's cells, each with the interval of the metric "column, row" if there is one."""
    columns = list(next(iter(table.values()), ()))
    grid = [["", *columns]]
    for name, row in table.items():
        cells = [
            _format_estimate(row[column], intervals.get(f"{column}, {name}"), separator) for column in columns
        ]
        grid.append([name, *cells])
    return grid


def capitalize(title: str) -> str:
    """Return `title` with an uppercase first letter and the rest unchanged."""
    return title[:1].upper() + title[1:]


def _build_column_grid(
    part: Scores, columns: Mapping[str, Scores | SystemScores | SubgroupScores], separator: str
) -> Grid:
    def format_cell(name: str, scores: MetricValues, intervals: Mapping[str, Interval]) -> str:
        return _format_estimate(scores.get(name), intervals.get(name), separator)

    rows = [
        [name, *(format_cell(name, column.scores, column.intervals) for column in columns.values())]
        for name in part.primary_metrics
    ]
    return [["", *columns], *rows]


def _format_value(value: float | None) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return UNDEFINED if value is None or math.isnan(value) else f"{value:.3f}"


def _format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else _format_value(value)


def _format_interval(interval: Interval | None, sign: str = "") -> str:
    if interval is None or math.isnan(interval[0]):
        return UNDEFINED
    lower, upper = interval
    return f"{lower:{sign}.3f} to {upper:{sign}.3f}"


def _format_estimate(value: float | None, interval: Interval | None, separator: str) -> str:
    if interval is None or math.isnan(interval[0]):
        return _format_value(value)
    lower, upper = interval
    return f"{_format_value(value)}{separator}({lower:.3f}-{upper:.3f})"
