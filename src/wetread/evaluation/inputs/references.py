"""The references for one kind of output, and the scoring of any systems against them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wetread.datasets import Dataset, Example
from wetread.datasets.readers import user_table
from wetread.datasets.targets import get_label_states
from wetread.evaluation.inputs.keyed_values import KeyedValues, Kind
from wetread.evaluation.inputs.selection import assign_subgroups, get_column_cells
from wetread.evaluation.results import Scores
from wetread.evaluation.scorers.baselines import Cohort, Systems
from wetread.evaluation.scorers.chest.clinical import ClinicalMetrics
from wetread.evaluation.scorers.chest.findings import DEFAULT_SPECIFICITY, score_findings
from wetread.evaluation.scorers.chest.labelers import ReportLabeler
from wetread.evaluation.scorers.sets import score_concepts, score_tags
from wetread.evaluation.scorers.texts import TextReferences, create_protocol, score_captions, score_reports
from wetread.imaging import Study
from wetread.metrics.intervals import DEFAULT_SAMPLE_COUNT
from wetread.observations import OBSERVATIONS, State

EXAMPLE_ATTRIBUTES = {"reports": "findings", "captions": "caption", "concepts": "concepts", "tags": "tags"}
OWN_LABELS_NAME = "the data's own labels, or else wetread's labels of its reports"


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    """The options that `score` and `evaluate` share."""

    protocol: str | None = None
    labeler: ReportLabeler | None = None
    metrics: Sequence[str] = ()
    leave_out: Sequence[str] = ()
    specificity: float = DEFAULT_SPECIFICITY
    sample_count: int = DEFAULT_SAMPLE_COUNT
    device: str = "auto"


@dataclass(frozen=True)
class References:
    """The references for one kind of output.

    Attributes:
        kind: The kind of output.
        truth: Each study's reference.
        corpus: The training data's values.
        labels: For reports, each reference's states.
        manual: For concepts, each image's manually validated CUIs.
        manual_concepts: For concepts, the CUIs that the publisher validated.
        concept_names: For concepts, the name of each CUI.
        labels_name: For findings, who made the labels.
    """

    kind: Kind
    truth: KeyedValues
    corpus: Sequence[Any] = ()
    labels: KeyedValues | None = None
    manual: KeyedValues | None = None
    manual_concepts: frozenset[str] = frozenset()
    concept_names: Mapping[str, str] = field(default_factory=dict)
    labels_name: str = ""

    @cached_property
    def ids(self) -> list[str]:
        """The studies that can be scored. An empty text is no reference, but an empty set is one."""
        values = self.truth.values
        if self.kind in ("concepts", "tags") and any(values.values()):
            return list(values)
        return [study_id for study_id, value in values.items() if value]

    def score(self, systems: Systems[Any], options: ScoringOptions) -> Scores:
        """Score predictions that are in the order of `ids`. None is the prediction for an unread study."""
        cohort = build_cohort(self.truth, self.ids, options.sample_count)
        expected = self._list_values(self.truth, ())
        if self.kind == "findings":
            return score_findings(
                systems.map(lambda findings: findings or {}),
                expected,
                cohort,
                labels_name=self.labels_name or self.truth.name,
                specificity=options.specificity,
            )
        if self.kind == "tags":
            return score_tags(systems, expected, cohort, self.corpus)
        if self.kind == "concepts":
            return score_concepts(
                systems,
                expected,
                cohort,
                corpus=self.corpus,
                manual=self._list_values(self.manual, ()) if self.manual else None,
                manual_concepts=self.manual_concepts,
                leave_out=options.leave_out,
                names=self.concept_names,
            )
        default_protocol = "imageclef" if self.kind == "captions" else "plain"
        protocol = create_protocol(options.protocol or default_protocol, self.corpus)
        references = TextReferences(expected, self.corpus, protocol, options.metrics, options.device)
        texts = systems.map(lambda text: text or "")
        if self.kind == "captions":
            return score_captions(texts, references, cohort)
        labeler = options.labeler or ReportLabeler()
        if self.labels:
            clinical = ClinicalMetrics(
                expected, labeler, self._list_values(self.labels, {}), self.labels.name
            )
        else:
            clinical = ClinicalMetrics(expected, labeler)
        return score_reports(texts, references, clinical, cohort)

    def _list_values(self, source: KeyedValues, default: object) -> list[Any]:
        return [source.values[study_id] or default for study_id in self.ids]


def build_cohort(source: KeyedValues, ids: Sequence[str], sample_count: int) -> Cohort:
    """Return the cohort of the studies `ids`. A study without a patient is its own patient."""
    subgroups = {}
    for column, cells in source.columns.items():
        subgroup_by_id = dict(zip(cells, assign_subgroups(column, list(cells.values())), strict=True))
        subgroups[column] = [subgroup_by_id[study_id] for study_id in ids]
    return Cohort(
        studies=[Study(study_id, source.images.get(study_id, ())) for study_id in ids],
        patients=[source.patients.get(study_id) or f"study {study_id}" for study_id in ids],
        subgroups=subgroups,
        sample_count=sample_count,
    )


def index_examples(
    examples: Sequence[Example], name: str = "", subgroup_columns: Sequence[str] = ()
) -> KeyedValues:
    """Return `examples` by ID, with their images (frontal first), patients and subgroup columns.

    Raises:
        WetreadError: If a subgroup column is unknown or has too many values.
    """
    images = {}
    for example in examples:
        frontal_first = sorted(example.images, key=lambda image: image.view != "frontal")
        images[example.id] = tuple(str(image.path) for image in frontal_first)
    columns = {column: get_column_cells(examples, column) for column in subgroup_columns}
    for column, cells in columns.items():
        assign_subgroups(column, list(cells.values()))  # fails before a model has read the studies
    patients = {example.id: f"{example.source} {example.patient}" for example in examples}
    return KeyedValues(name, {example.id: example for example in examples}, images, patients, columns)


def get_corpus(dataset: Dataset, kind: Kind, section: str | None = None) -> Sequence[Any]:
    """Return the training split's values. `section` is the part of the reports; by default their findings."""
    if kind == "findings":
        return ()
    attribute = section or EXAMPLE_ATTRIBUTES[kind]
    values = [getattr(example, attribute) for example in dataset.split("train")]
    if not any(values):
        return ()
    return dataset.corpus if attribute == "findings" else [value for value in values if value is not None]


def build_references(
    dataset: Dataset,
    index: KeyedValues,
    kind: Kind,
    section: str | None = None,
    *,
    use_all_labels: bool = False,
) -> References:
    """Extract references from a data set.

    Args:
        dataset: The data set.
        index: The studies to score, from `index_examples`.
        kind: The kind of output.
        section: The part of the reports; by default their findings.
        use_all_labels: Whether to use the data set's other labels too, where it has reference labels.

    Returns:
        The references. Their `ids` are empty if the studies have none of that kind.
    """
    examples: list[Example] = list(index.values.values())
    has_reference_labels = not use_all_labels and any(example.reference for example in examples)
    labels_name = (has_reference_labels and dataset.reference_name) or OWN_LABELS_NAME

    def attach_values(values: Mapping[str, Any]) -> KeyedValues:
        return KeyedValues(index.name, values, index.images, index.patients, index.columns)

    if kind == "findings":
        get_states = _get_reference_states if has_reference_labels else _get_all_states
        states = {example.id: get_states(example) for example in examples}
        if has_reference_labels and any(example.codes for example in examples):
            labels_name += ", and Open-i's manual codes for the other findings"
        return References(kind, attach_values(states), labels_name=labels_name)

    section = section or EXAMPLE_ATTRIBUTES[kind]
    values = {example.id: getattr(example, section) for example in examples}
    labels = None
    if section == "findings" and has_reference_labels:
        labels = KeyedValues(labels_name, {example.id: example.reference for example in examples})
        values = {example.id: example.findings if example.reference else None for example in examples}
    elif section == "findings" and _has_complete_report_labels(dataset, examples):
        labels = KeyedValues("the table's own labels", {example.id: example.labels for example in examples})
    return References(
        kind,
        attach_values(values),
        get_corpus(dataset, kind, section),
        labels,
        manual_concepts=dataset.manual_concepts,
        concept_names=dataset.concept_names,
    )


def _get_reference_states(example: Example) -> Mapping[str, State]:
    """Labels of different quality are not mixed. Manual codes only add the findings that CheXbert lacks."""
    if not example.reference:
        return {}
    coded_labels = example.labels if example.codes else {}
    return {**coded_labels, **example.reference}


def _get_all_states(example: Example) -> Mapping[str, State]:
    return {**get_label_states(example), **(example.reference or {})}


def _has_complete_report_labels(dataset: Dataset, examples: Sequence[Example]) -> bool:
    """Only a user's table qualifies, since MIMIC-CXR's labels are mostly those of the impression."""
    return dataset.name == user_table.NAME and all(
        example.labels.keys() >= set(OBSERVATIONS) for example in examples if example.findings
    )
