"""The result of `score` and `evaluate`."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wetread.errors import require_extra
from wetread.imaging import Study
from wetread.metrics.intervals import Difference, Interval

if TYPE_CHECKING:
    import pandas

MetricValues = Mapping[str, float]
Table = Mapping[str, Mapping[str, float]]
"""Cells by row and column. A count is an int, and an undefined cell is NaN."""
Points = Sequence[Sequence[float]]

# The JSON contains no report text or study ID, so that it can be shared.
_NOT_IN_JSON = {"in_json": False}


@dataclass(frozen=True)
class WorstCase:
    """One of the studies with the most serious errors."""

    study: Study
    prediction: str
    reference: str
    remark: str


@dataclass(frozen=True)
class Curves:
    """One system's curves for one finding.

    Attributes:
        roc: Pairs of false and true positive rate.
        precision_recall: Pairs of recall and precision.
        calibration: Each bin's mean probability, fraction of positives and size.
        auroc: The area under `roc`.
        average_precision: The area under `precision_recall`.
        calibration_error: The expected calibration error.
        positives: The number of positive studies.
        studies: The number of studies.
    """

    roc: Points
    precision_recall: Points
    calibration: Points
    auroc: float
    average_precision: float
    calibration_error: float
    positives: int
    studies: int


@dataclass(frozen=True, kw_only=True)
class SystemScores:
    """The scores of a system that the first system is compared with.

    Attributes:
        scores: Its metric values.
        intervals: Their 95% bootstrap intervals.
        comparison: The first system's values minus these, by paired bootstrap.
        delong: The same for each AUROC, by DeLong's test.
        curves: Its curves by finding.
    """

    scores: MetricValues
    intervals: Mapping[str, Interval]
    comparison: Mapping[str, Difference]
    delong: Mapping[str, Difference] = field(default_factory=dict)
    curves: Mapping[str, Curves] = field(default_factory=dict, repr=False, metadata=_NOT_IN_JSON)


@dataclass(frozen=True)
class SubgroupScores:
    """The first system's metric values and 95% intervals on the `rows` studies of one subgroup."""

    rows: int
    scores: MetricValues
    intervals: Mapping[str, Interval]


@dataclass(frozen=True, kw_only=True, repr=False)
class Scores:
    """The scores of one kind of output. A metric is in `scores` or in `not_computed`, never in both.

    Attributes:
        rows: The number of scored studies.
        scores: The metric values by name.
        intervals: Their 95% bootstrap intervals.
        constant_baseline: The values of one prediction for every study.
        shuffled_control: The values of the same predictions against the wrong studies.
        comparison: The paired bootstrap comparison with the first of `systems`.
        systems: The other systems by name.
        subgroups: The scores by column and value.
        not_computed: The reason why each missing metric is missing.
        counts: Counts of the predictions and references.
        method: How the metrics are defined.
        notes: Warnings about their interpretation.
        tables: Values by finding, concept or tag. A cell's metric is named "column, row".
        details: Tables that are too long for a terminal.
        secondary_metrics: The metrics that summaries leave to `tables`.
        constant: The constant baseline's prediction.
        curves: The curves by finding.
        worst: The studies with the most serious errors.
    """

    rows: int
    scores: MetricValues
    intervals: Mapping[str, Interval]
    constant_baseline: MetricValues
    shuffled_control: MetricValues
    comparison: Mapping[str, Difference]
    systems: Mapping[str, SystemScores]
    subgroups: Mapping[str, Mapping[str, SubgroupScores]]
    not_computed: Mapping[str, str]
    counts: Mapping[str, int]
    method: Mapping[str, str]
    notes: tuple[str, ...] = ()
    tables: Mapping[str, Table] = field(default_factory=dict)
    details: Mapping[str, Table] = field(default_factory=dict)
    secondary_metrics: frozenset[str] = field(default=frozenset(), metadata=_NOT_IN_JSON)
    constant: str = field(default="", metadata=_NOT_IN_JSON)
    curves: Mapping[str, Curves] = field(default_factory=dict, metadata=_NOT_IN_JSON)
    worst: tuple[WorstCase, ...] = field(default=(), metadata=_NOT_IN_JSON)

    @property
    def primary_metrics(self) -> list[str]:
        """The names of the metrics that summaries show."""
        return [name for name in self.scores if name not in self.secondary_metrics]

    def __repr__(self) -> str:
        first_metric = [f"{name}={self.scores[name]:.3f}" for name in self.primary_metrics[:1]]
        return f"<Scores: {', '.join([f'{self.rows:,} rows', f'{len(self.scores)} metrics', *first_metric])}>"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The scores of one system, and of any systems that it is compared with.

    Attributes:
        about: What was scored.
        parts: The scores by kind of output, such as "reports" or "findings".
        statuses: The number of studies by status, if a model was run.
        readings: That model's readings, without their heat maps.
    """

    about: Mapping[str, str]
    parts: Mapping[str, Scores]
    statuses: Mapping[str, int] = field(default_factory=dict)
    readings: Sequence[Any] = field(default=(), compare=False)

    def __getitem__(self, kind: str) -> Scores:
        return self.parts[kind]

    def __repr__(self) -> str:
        parts = ", ".join(f"{kind} ({part.rows:,} rows)" for kind, part in self.parts.items())
        return f"<Evaluation of {self.system_name}: {parts}>"

    def _repr_html_(self) -> str:
        from wetread.evaluation.rendering.page import render_notebook_summary

        return render_notebook_summary(self)

    @property
    def system_name(self) -> str:
        """The name of the first system: its model, or its table of predictions."""
        return next(iter(self.about.values()))

    @property
    def scores(self) -> dict[str, float]:
        """The metric values of all parts, by name."""
        return {name: value for part in self.parts.values() for name, value in part.scores.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the record that `--format json` writes. An undefined value is None."""
        statuses = {"statuses": self.statuses} if self.statuses else {}
        record: dict[str, Any] = _to_json_value({"about": self.about, **statuses, **self.parts})
        return record

    def to_json(self) -> str:
        """Return `to_dict()` as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"

    def to_frame(self) -> "pandas.DataFrame":
        """Return the table that `--format csv` writes: one row for each system, subgroup and metric.

        Raises:
            MissingExtraError: If pandas is not installed.
        """
        from wetread.evaluation.rendering.tables import RECORD_COLUMNS, iterate_records

        with require_extra("A DataFrame", "notebook"):
            import pandas
        return pandas.DataFrame(iterate_records(self), columns=RECORD_COLUMNS)

    def to_markdown(self) -> str:
        """Return the main metrics as Markdown tables, with a column for each system or subgroup."""
        from wetread.evaluation.rendering.tables import render_markdown

        return render_markdown(self)

    def to_latex(self) -> str:
        """Return the tables of `to_markdown()` as LaTeX, for the booktabs package."""
        from wetread.evaluation.rendering.tables import render_latex

        return render_latex(self)

    def save_plots(self, directory: str | Path) -> list[Path]:
        """Write each finding's ROC, precision-recall and calibration curves as SVG files.

        Args:
            directory: The output directory. It is created if necessary.

        Returns:
            The paths of the files. There are none unless probabilities of findings were scored.
        """
        from wetread.evaluation.rendering.plots import write_plots

        return write_plots(self, Path(directory))


def _to_json_value(value: object) -> Any:
    if is_dataclass(value):
        names = [member.name for member in fields(value) if member.metadata != _NOT_IN_JSON]
        return {name: _to_json_value(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    return value
