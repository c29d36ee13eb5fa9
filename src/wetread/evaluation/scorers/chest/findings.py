"""Score the probabilities and states of the 14 observations, the other findings and a user's own labels."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wetread.evaluation.results import Scores, SystemScores, Table, WorstCase
from wetread.evaluation.scorers.baselines import (
    MIN_POSITIVES,
    Cohort,
    Systems,
    count_distinct,
    find_worst_cases,
    score_systems,
)
from wetread.evaluation.scorers.chest.finding_metrics import (
    ABSENT_CODE,
    PRESENT_CODE,
    EncodedFindings,
    FindingMetrics,
    PartialRanking,
    encode_findings,
    format_fixed_specificity,
)
from wetread.evaluation.scorers.chest.study_labels import (
    States,
    encode_abnormal,
    encode_column,
    has_normal_labels,
)
from wetread.metrics import compare_aurocs
from wetread.metrics.intervals import RowIndices, Scorer, divide_or_nan, make_mean_scorer
from wetread.observations import FINDINGS, NO_FINDING, OBSERVATIONS, OTHER_FINDINGS, SEVERITY
from wetread.records.chest import Finding

Findings = Mapping[str, Finding]

DEFAULT_SPECIFICITY = 0.9
AVERAGED_METRICS = ("AUROC", "average precision", "calibration error", "accuracy")
FREQUENT_MEAN_AUROC = f"mean AUROC, {MIN_POSITIVES}+ positives"
OTHER_MEAN_AUROC = "mean AUROC, other findings"
ABNORMALITY_AUROC = "abnormality AUROC"
UNINFORMATIVE_AUROC = 0.5
OTHER_FINDING_SEVERITY = 0.2  # in the worst cases, the weight of a finding that `SEVERITY` lacks


def score_findings(
    systems: Systems[Findings],
    references: Sequence[States],
    cohort: Cohort,
    *,
    labels_name: str = "the given labels",
    specificity: float = DEFAULT_SPECIFICITY,
) -> Scores:
    """Score findings.

    Args:
        systems: Each study's findings by name. A study that was not read has none.
        references: Each study's states by name. A finding that is left out is masked.
        cohort: The rows.
        labels_name: Where `references` come from.
        specificity: The specificity at which a sensitivity is given.

    Returns:
        The scores. Each finding's metrics are named "metric, finding".
    """
    task = _FindingsScorer(references, systems.first, specificity)
    encoded = systems.map(lambda findings: encode_findings(findings, task.names))
    result = score_systems(
        task.make_scorer,
        encoded,
        cohort,
        constant=task.build_constant() if len(references) > 1 else None,
        explain_undefined=task.explain_undefined,
    )
    distinct_keys = (
        values.tobytes() if findings else None
        for findings, values in zip(systems.first, encoded.first, strict=True)
    )
    return replace(
        result,
        systems={
            name: task.add_delong_tests(scores, encoded.others[name], cohort)
            for name, scores in result.systems.items()
        },
        counts=count_distinct(distinct_keys) | task.count_normal_studies(),
        method={
            "reference labels": f"{labels_name}; uncertain is positive on both sides, indeterminate is not",
            **task.describe_method(),
            **result.method,
        },
        notes=(*result.notes, *task.iterate_notes(result.systems)),
        tables=task.build_tables(),
        secondary_metrics=frozenset(
            f"{metric}, {name}" for metric, name in task.finding_metrics if metric != "AUROC"
        ),
        curves=task.first.compute_curves(),
        worst=task.find_worst_cases(systems.first, cohort),
    )


class _FindingsScorer:
    """The reference labels, and the choice of findings and metrics, which follows from the first system."""

    def __init__(
        self, references: Sequence[States], predictions: Sequence[Findings], specificity: float
    ) -> None:
        self._references = references
        self._specificity = specificity
        labeled_names = dict.fromkeys(name for states in references for name in states)
        other_names = [
            name for name in dict.fromkeys([*OTHER_FINDINGS, *labeled_names]) if name in labeled_names
        ]
        self.names = list(dict.fromkeys([*OBSERVATIONS, *other_names]))
        self._truth = np.column_stack([encode_column(references, name) for name in self.names])
        self._is_abnormal = encode_abnormal(references) if has_normal_labels(references) else None
        self._all_rows = np.arange(len(references))
        self._study_counts = dict(zip(self.names, (~np.isnan(self._truth)).sum(axis=0).tolist(), strict=True))
        self._positive_counts = dict(zip(self.names, (self._truth == 1).sum(axis=0).tolist(), strict=True))
        self.first = self._build_metrics([encode_findings(findings, self.names) for findings in predictions])
        self._values = self.first.compute(self._all_rows)

        # The first system, its controls and the other systems are all averaged over the same findings.
        other_names = self.names[len(OBSERVATIONS) :]
        has_chexpert_labels = any(self._study_counts[name] for name in FINDINGS)
        averaged_names = FINDINGS if has_chexpert_labels else other_names
        self._averaged = {metric: self._select_defined(averaged_names, metric) for metric in AVERAGED_METRICS}
        self._frequent = self._select_frequent(averaged_names)
        self._frequent_others = self._select_frequent(other_names) if has_chexpert_labels else []
        self.finding_metrics = [
            (metric, name)
            for metric in self._values[NO_FINDING]
            if metric not in ("accuracy", "calibration error")
            for name in self._select_defined(self.names[1:], metric)
        ]

    def make_scorer(self, predictions: Sequence[EncodedFindings]) -> Scorer:
        system = self._build_metrics(predictions)
        all_values = system.compute(self._all_rows)
        incomplete_metrics = {
            metric
            for metric, names in self._averaged.items()
            if any(math.isnan(all_values[name][metric]) for name in names)
        }
        score_studies = self._make_study_scorer(system)

        def score_rows(rows: RowIndices) -> dict[str, float]:
            values = system.compute(rows)

            def compute_mean_auroc(names: Sequence[str]) -> float:
                if not system.rankings:
                    return math.nan
                return _compute_mean(
                    values[name]["AUROC"] if name in system.rankings else UNINFORMATIVE_AUROC
                    for name in names
                )

            scores = {}
            for metric, names in self._averaged.items():
                is_complete = metric not in incomplete_metrics
                scores[f"mean {metric}"] = _compute_mean(
                    values[name][metric] for name in names if is_complete
                )
            scores[FREQUENT_MEAN_AUROC] = compute_mean_auroc(self._frequent)
            if self._frequent_others:
                scores[OTHER_MEAN_AUROC] = compute_mean_auroc(self._frequent_others)
            scores.update(score_studies(rows))
            return scores | {
                f"{metric}, {name}": values[name][metric] for metric, name in self.finding_metrics
            }

        return score_rows

    def build_constant(self) -> EncodedFindings:
        """Return each finding's prevalence as its probability, with its more frequent state."""
        prevalence = np.array(
            [self._positive_counts[name] / max(self._study_counts[name], 1) for name in self.names]
        )
        return np.stack([prevalence, np.where(prevalence > 0.5, PRESENT_CODE, ABSENT_CODE)])

    def explain_undefined(self, metric: str) -> str:
        if metric == ABNORMALITY_AUROC or metric.endswith("called normal"):
            return "it needs normal and abnormal references, and the system's No Finding"
        if not self._averaged["accuracy"]:
            return "no finding is both assessed and labeled"
        if not self._averaged["calibration error"]:
            return "the system gives no probabilities"
        if metric == FREQUENT_MEAN_AUROC:
            return f"no finding has {MIN_POSITIVES} positive references and a negative one"
        if "AUROC" in metric:
            return "no assessed finding has positive and negative references"
        return "no assessed finding has positive references"

    def add_delong_tests(
        self, scores: SystemScores, predictions: Sequence[EncodedFindings], cohort: Cohort
    ) -> SystemScores:
        """Add another system's curves, and DeLong's test on the studies that both systems scored."""
        other = self._build_metrics(predictions)
        triples = {
            f"AUROC, {name}": (
                self._truth[:, index],
                self.first.probabilities[:, index],
                other.probabilities[:, index],
            )
            for index, name in enumerate(self.names)
        }
        if self._is_abnormal is not None:
            triples[ABNORMALITY_AUROC] = (
                self._is_abnormal,
                -self.first.probabilities[:, 0],
                -other.probabilities[:, 0],
            )
        tests = {}
        for metric, (truth, first_scores, other_scores) in triples.items():
            if metric in scores.comparison:
                rows = np.flatnonzero(~np.isnan(truth + first_scores + other_scores))
                patients = (
                    None if cohort.patients is None else [cohort.patients[row] for row in rows.tolist()]
                )
                tests[metric] = compare_aurocs(truth[rows], first_scores[rows], other_scores[rows], patients)
        return replace(scores, delong=tests, curves=other.compute_curves())

    def count_normal_studies(self) -> dict[str, int]:
        if self._is_abnormal is None:
            return {}
        return {
            "abnormal": int((self._is_abnormal == 1).sum()),
            "normal": int((self._is_abnormal == 0).sum()),
        }

    def describe_method(self) -> dict[str, str]:
        method = {
            "averaging": f"mean AUROC is over {len(self._averaged['AUROC'])} findings; "
            "no mean includes No Finding",
            f"{MIN_POSITIVES}+ positives": f"the mean over the {len(self._frequent)} findings that have that "
            f"many, in which one that the system does not assess counts as {UNINFORMATIVE_AUROC}",
        }
        if self._frequent_others:
            method["other findings"] = (
                f"the same over {len(self._frequent_others)} findings beyond CheXpert's"
            )
        return method | {
            "calibration": "the expected error over 10 bins of equal width",
            "constant": "each finding's prevalence in the references, and its more frequent state",
        }

    def iterate_notes(self, other_systems: Mapping[str, SystemScores]) -> Iterator[str]:
        for system_name, scores in other_systems.items():
            if any(
                names and f"mean {metric}" not in scores.comparison
                for metric, names in self._averaged.items()
            ):
                yield f"{system_name} lacks some of these findings, so not every mean is compared."
        findings = self.names[1:]
        ranked_names = self._select_defined(findings, "AUROC")
        if rare := [name for name in ranked_names if self._positive_counts[name] < MIN_POSITIVES]:
            yield f"With under {MIN_POSITIVES} positives, AUROC is unreliable: {', '.join(rare)}."
        assessed = self._select_defined(findings, "accuracy")
        if unassessed := [name for name in findings if self._study_counts[name] and name not in assessed]:
            yield f"Not assessed, so the plain means leave them out: {', '.join(unassessed)}."
        if self.first.unanswered_count:
            yield (
                f"{self.first.unanswered_count} studies lack a prediction for an assessed finding. "
                "That is wrong in accuracy, sensitivity, specificity and negatives ruled out, "
                "and is left out of the other metrics."
            )

    def build_tables(self) -> dict[str, Table]:
        def select_columns(names: Iterable[str], columns: Sequence[str]) -> Table:
            return {
                name: {"studies": self._study_counts[name], "positives": self._positive_counts[name]}
                | {column: float(self._values[name][column]) for column in columns}
                for name in names
            }

        tables = {
            "observations": select_columns(self.names, (*AVERAGED_METRICS, "sensitivity", "specificity"))
        }
        if assessed := self._select_defined(self.names[1:], "accuracy"):
            fixed_specificity = format_fixed_specificity(self._specificity)
            tables["predictive values"] = select_columns(assessed, ("PPV", "NPV", fixed_specificity))
            tables["ruling out"] = select_columns(
                assessed, ("positives called absent", "negatives ruled out")
            )
        return tables

    def find_worst_cases(self, predictions: Sequence[Findings], cohort: Cohort) -> tuple[WorstCase, ...]:
        probabilities, is_wrong = self.first.probabilities, self.first.is_wrong
        distances = np.where(np.isnan(probabilities), 1, np.abs(probabilities - self._truth))
        weights = [0, *(SEVERITY.get(name, OTHER_FINDING_SEVERITY) for name in self.names[1:])]

        def describe_row(row: int) -> tuple[str, str, str]:
            findings = predictions[row]
            called = [name for name in self.names if name in findings and findings[name].state.positive]
            expected = [name for name, label in zip(self.names, self._truth[row], strict=True) if label == 1]
            missed = [
                name for name in expected if name != NO_FINDING and is_wrong[row, self.names.index(name)]
            ]
            return (
                _format_findings(findings, called, "; ") or "no finding called",
                "; ".join(expected) or "no finding",
                f"Missed: {_format_findings(findings, missed, ', ')}" if missed else "False positives only",
            )

        return find_worst_cases(np.where(is_wrong, distances, 0) @ weights, cohort, describe_row)

    def _make_study_scorer(self, system: FindingMetrics) -> Scorer:
        """Return the scorer of No Finding as a judgment of the whole study."""
        is_abnormal = self._is_abnormal
        if is_abnormal is None:
            return lambda rows: {}
        codes = system.codes[:, OBSERVATIONS.index(NO_FINDING)]
        is_answered, is_called_normal = ~np.isnan(codes), codes == PRESENT_CODE
        ranking = PartialRanking(is_abnormal, -system.probabilities[:, OBSERVATIONS.index(NO_FINDING)])
        score_calls = make_mean_scorer(
            {
                "abnormal studies called normal": np.where(
                    (is_abnormal == 1) & is_answered, is_called_normal, math.nan
                ),
                "normal studies called normal": np.where(
                    (is_abnormal == 0) & is_answered.any(), is_called_normal, math.nan
                ),
            }
        )
        return lambda rows: {
            ABNORMALITY_AUROC: ranking.build_histogram(rows).compute_auroc(),
            **score_calls(rows),
        }

    def _build_metrics(self, predictions: Sequence[EncodedFindings]) -> FindingMetrics:
        return FindingMetrics(self.names, self._truth, predictions, self._specificity)

    def _select_defined(self, names: Sequence[str], metric: str) -> list[str]:
        return [name for name in names if not math.isnan(self._values[name][metric])]

    def _select_frequent(self, names: Sequence[str]) -> list[str]:
        return [
            name for name in names if MIN_POSITIVES <= self._positive_counts[name] < self._study_counts[name]
        ]


def _compute_mean(values: Iterable[float]) -> float:
    """Return the mean of the `values` that are not NaN, or NaN if there are none."""
    defined = [value for value in values if not math.isnan(value)]
    return divide_or_nan(sum(defined), len(defined))


def _format_findings(findings: Findings, names: Sequence[str], separator: str) -> str:
    probabilities = {name: findings[name].probability for name in names}
    return separator.join(
        name if value is None else f"{name} ({value:.2f})" for name, value in probabilities.items()
    )
