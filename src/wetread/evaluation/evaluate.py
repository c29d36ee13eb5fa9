"""Run a model on a data set and score its output."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from wetread.datasets import Dataset, Example
from wetread.datasets.preparation import prepare_dataset
from wetread.errors import InputError, WetreadError
from wetread.evaluation.inputs.keyed_values import KeyedValues, Kind
from wetread.evaluation.inputs.predictions import (
    StudyResult,
    check_predictions_path,
    run_model,
    write_predictions,
)
from wetread.evaluation.inputs.references import (
    References,
    ScoringOptions,
    build_cohort,
    build_references,
    index_examples,
)
from wetread.evaluation.inputs.selection import (
    ALL_SPLITS,
    ReferenceLabels,
    select_radiologist_labeled,
    select_sources,
    select_split,
)
from wetread.evaluation.leakage import AnyModel, describe_training_overlap, select_unseen
from wetread.evaluation.results import Evaluation, Scores
from wetread.evaluation.scorers import figures
from wetread.evaluation.scorers.baselines import Cohort, Systems, check_comparable, make_names_unique
from wetread.evaluation.scorers.chest import anatomy, drafts
from wetread.evaluation.scorers.chest.findings import DEFAULT_SPECIFICITY
from wetread.evaluation.scorers.chest.labelers import ReportLabeler
from wetread.evaluation.scorers.chest.localization import score_localization
from wetread.evaluation.scorers.chest.outcomes import score_outcomes
from wetread.evaluation.scorers.chest.priority import score_priority
from wetread.evaluation.scorers.learned import parse_metrics
from wetread.evaluation.scorers.texts import create_protocol
from wetread.inference.backends.devices import check_device
from wetread.inference.figures.model import FigureModel
from wetread.inference.loader import load
from wetread.metrics.classification.probabilities import check_specificity
from wetread.metrics.intervals import DEFAULT_SAMPLE_COUNT
from wetread.observations import OBSERVATIONS, OTHER_FINDINGS, State
from wetread.records.base import Status
from wetread.records.chest import Finding, Reading
from wetread.tables import TableSource, get_table_name
from wetread.utils.progress import ProgressReporter

ModelSource = str | os.PathLike[str] | AnyModel


def _get_findings(reading: Reading) -> Mapping[str, Finding] | None:
    """For a model without a classifier, a finding that the draft does not mention is absent."""
    findings = reading.all_findings
    assessed = {
        name: finding for name, finding in findings.items() if finding.state is not State.NOT_ASSESSED
    }
    if assessed and all(finding.probability is None for finding in assessed.values()):
        return dict.fromkeys(findings, Finding(None, State.ABSENT)) | assessed
    return findings or None


# By task and kind: a reading's prediction, or None if it has none.
PREDICTION_GETTERS: Mapping[str, Mapping[Kind, Callable[[Any], object]]] = {
    "report": {
        "reports": lambda reading: reading.report and reading.report.findings,
        "findings": _get_findings,
        "tags": lambda reading: reading.tags,
    },
    "figure": {"concepts": lambda reading: reading.cuis or None, "captions": lambda reading: reading.caption},
}
MISSING_REFERENCES = {"report": "neither reports nor labels", "figure": "neither captions nor concepts"}


def evaluate(
    data: TableSource | Dataset,
    model: ModelSource | None = None,
    split: str | None = None,
    *,
    against: ModelSource | Sequence[ModelSource] | None = None,
    source: str | Sequence[str] = (),
    reference_labels: ReferenceLabels = "auto",
    by: str | Sequence[str] = (),
    predictions: str | os.PathLike[str] | None = None,
    protocol: str | None = None,
    labeler: str | None = None,
    phrases: str | os.PathLike[str] | None = None,
    metrics: Sequence[str] = (),
    specificity: float = DEFAULT_SPECIFICITY,
    samples: int = DEFAULT_SAMPLE_COUNT,
    device: str = "auto",
    quiet: bool = False,
) -> Evaluation:
    """Run a model on a data set, and score every output for which the data has references.

    Args:
        data: The directory of a public set, a table file, a DataFrame, or a `Dataset` that is already read.
        model: A model's name or directory, or a loaded model. By default `chest`, or `figures` if the data
            has only captions and concepts.
        split: "train", "val", "test" or "all". By default test, or for a table without splits every patient
            who is new to all models.
        against: One or more models to compare with.
        source: In a collection, the source sets to score, such as "siim".
        reference_labels: "auto" scores findings against the set's reference labels alone, if it has any.
            "radiologists" also skips every study without radiologists' labels. "all" adds the other labels.
        by: Columns whose subgroups are scored too: sex, age, view, source, or any column of a table.
        predictions: A .jsonl or .csv file to which the first model's readings are written.
        protocol: By default "r2gen" for IU X-ray, "imageclef" for captions, and otherwise "plain".
        labeler: "wetread", "chexbert" or "chexbert=CHECKPOINT".
        phrases: A TOML file of additional phrases for wetread's labeler.
        metrics: Model-based metrics, each NAME or NAME=MODEL.
        specificity: The specificity at which each finding's sensitivity is given.
        samples: The number of bootstrap samples. 0 gives no intervals.
        device: Where the models and the model-based metrics run.
        quiet: Whether to hide progress and notes.

    Returns:
        The evaluation. A study that was refused or unreadable is scored as an empty prediction.

    Raises:
        WetreadError: If an option is invalid.
        InputError: If the data or a model cannot be read, or there is nothing to score.
    """
    parse_metrics(metrics)
    check_specificity(specificity)
    check_device(device)
    if reference_labels not in get_args(ReferenceLabels):
        raise WetreadError(f'reference_labels must be auto, radiologists or all; got "{reference_labels}"')
    if predictions is not None:
        check_predictions_path(Path(predictions))
    progress = ProgressReporter(quiet)
    models = [_load_model(each, device) for each in (model, *_to_list(against))]
    data_name = data.name if isinstance(data, Dataset) else get_table_name(data)
    dataset = data if isinstance(data, Dataset) else _read_dataset(data, models)

    selects_unseen = split is None and dataset.unsplit
    split = ALL_SPLITS if selects_unseen else split or "test"
    examples = select_split(dataset, data_name, split)
    scope = [dataset.name]
    if sources := _to_list(source):
        examples = select_sources(examples, data_name, sources)
        scope.append(f"source {' and '.join(sources)}")
    if reference_labels == "radiologists":
        examples = select_radiologist_labeled(dataset, examples, data_name)
        scope.append("labeled by radiologists")
    if model is None and _has_only_figure_references(examples):
        models[0] = load("figures", device=device)
    task = _get_common_task(models)
    if selects_unseen:
        examples, selection = select_unseen(models, dataset, examples, data_name)
    else:
        selection = f"{split} split{describe_training_overlap(models, dataset, examples)}"

    if len(models) > 1:
        check_comparable(len(examples), samples)
    index = index_examples(examples, subgroup_columns=_to_list(by))
    references = [
        build_references(dataset, index, kind, use_all_labels=reference_labels == "all")
        for kind in PREDICTION_GETTERS[task]
    ]
    references = [kind_references for kind_references in references if kind_references.ids]
    if not references and not (task == "report" and any(map(_has_annotations, examples))):
        raise InputError(data_name, f'has {MISSING_REFERENCES[task]} in the split "{split}"')
    if protocol is None and dataset.name == "iu-xray" and task == "report":
        protocol = "r2gen"
    if protocol is not None:
        create_protocol(protocol, dataset.corpus)  # fails before the studies are read
    options = ScoringOptions(
        protocol=protocol,
        labeler=ReportLabeler(labeler, phrases, device=device),
        metrics=metrics,
        leave_out=["modalities"],
        specificity=specificity,
        sample_count=samples,
        device=device,
    )
    for note in dataset.notes:
        progress.log(note)

    first_name, *other_names = make_names_unique(
        f"{each.identity.name} {each.identity.version}" for each in models
    )
    first_results = run_model(models[0], examples, progress)
    readings = [result.reading for result in first_results]
    if predictions is not None:
        write_predictions(readings, Path(predictions))
    other_results = {
        name: run_model(other, examples, progress)
        for name, other in zip(other_names, models[1:], strict=True)
    }
    scorer = _ModelScorer(Systems(first_results, other_results), examples, index, options)
    parts = scorer.score_references(references, models[0])
    parts |= (
        scorer.score_figure_parts(parts, dataset) if task == "figure" else scorer.score_chest_parts(parts)
    )
    if not parts:
        cause = f'has no references for the output of {models[0].identity.name} in the split "{split}"'
        raise InputError(data_name, cause)
    about = {"model": first_name, "data": ", ".join([*scope, selection])}
    if other_names:
        about["against"] = ", ".join(other_names)
    status_counts = Counter(reading.status for reading in readings)
    return Evaluation(about, parts, {status: status_counts[status] for status in Status}, readings)


@dataclass(frozen=True)
class _ModelScorer:
    """Turns the models' results on `examples` into the parts of an evaluation."""

    results: Systems[StudyResult]
    examples: Sequence[Example]
    index: KeyedValues
    options: ScoringOptions

    def score_references(self, references: Sequence[References], model: AnyModel) -> dict[str, Scores]:
        """Return a part for each kind of reference that the first model predicts, and the priority."""
        rows_by_id = {example.id: row for row, example in enumerate(self.examples)}
        is_any_read = any(result.reading.status is Status.OK for result in self.results.first)
        parts = {}
        for truth in references:
            rows = [rows_by_id[study_id] for study_id in truth.ids]
            readings = self.results.select_rows(rows).map(lambda result: result.reading)
            get_prediction = PREDICTION_GETTERS[model.config.task][truth.kind]
            if is_any_read and all(get_prediction(result.reading) is None for result in self.results.first):
                continue
            parts[str(truth.kind)] = truth.score(readings.map(get_prediction), self.options)
            if truth.kind == "findings" and not isinstance(model, FigureModel):
                parts["priority"] = score_priority(
                    readings.map(lambda reading: reading.priority),
                    [truth.truth.values[study_id] for study_id in truth.ids],
                    self._build_cohort(rows),
                    model.config.urgent_findings,
                )
        return parts

    def score_chest_parts(self, parts: Mapping[str, Scores]) -> dict[str, Scores]:
        """Return the parts for locations, anatomy and drafts, and the reports' count of rule violations."""
        new_parts = {}
        locations = self.results.map(lambda result: result.localization)
        if rows := _find_rows_with_outcomes(locations):
            examples = [self.examples[row] for row in rows]
            new_parts["localization"] = score_localization(
                locations.select_rows(rows), examples, self._build_cohort(rows)
            )
        draft_outcomes = self.results.map(lambda result: drafts.measure_draft(result.reading))
        for name, outcomes, method in (
            ("anatomy", self.results.map(lambda result: result.anatomy), anatomy.METHOD),
            ("drafts", draft_outcomes, drafts.METHOD),
        ):
            if rows := _find_rows_with_outcomes(outcomes):
                new_parts[name] = score_outcomes(outcomes.select_rows(rows), self._build_cohort(rows), method)
        if "reports" in parts:
            count = sum(bool(outcome.get(drafts.VIOLATION_METRIC)) for outcome in draft_outcomes.first)
            new_parts["reports"] = _add_count(parts["reports"], "break a draft rule", count)
        return {name: part for name, part in new_parts.items() if part.scores or name in parts}

    def score_figure_parts(self, parts: Mapping[str, Scores], dataset: Dataset) -> dict[str, Scores]:
        """Return the part for modalities, and the captions' count of rule violations."""
        readings = self.results.map(lambda result: result.reading)
        new_parts = {}
        if "captions" in parts:
            count = figures.count_caption_violations(readings.first)
            new_parts["captions"] = _add_count(parts["captions"], "break a caption rule", count)
        rows = [row for row, example in enumerate(self.examples) if figures.find_reference_modality(example)]
        if rows and any(reading.cuis for reading in readings.first):
            new_parts["modality"] = figures.score_modalities(
                readings.select_rows(rows),
                [self.examples[row] for row in rows],
                self._build_cohort(rows),
                dataset.split("train"),
            )
        return new_parts

    def _build_cohort(self, rows: Sequence[int]) -> Cohort:
        return build_cohort(self.index, [self.examples[row].id for row in rows], self.options.sample_count)


def _to_list(value: Any) -> list[Any]:
    """Return the items of an argument that may be None, one item, or a list or tuple of items."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _load_model(model: ModelSource | None, device: str) -> AnyModel:
    if model is None or isinstance(model, str):
        return load(model, device=device)
    return load(Path(model), device=device) if isinstance(model, os.PathLike) else model


def _read_dataset(data: TableSource, models: Sequence[AnyModel]) -> Dataset:
    """Read the data with the first model's split, and with every model's own labels."""
    names = (
        name for model in models if not isinstance(model, FigureModel) for name in model.config.calibration
    )
    own_labels = [name for name in dict.fromkeys(names) if name not in (*OBSERVATIONS, *OTHER_FINDINGS)]
    return prepare_dataset(data, models[0].config.recipe, labels=own_labels)


def _get_common_task(models: Sequence[AnyModel]) -> str:
    task = models[0].config.task
    for model in models[1:]:
        if model.config.task != task:
            raise InputError(model.folder, f"is a {model.config.task} model, and the first is a {task} model")
    return task


def _has_only_figure_references(examples: Sequence[Example]) -> bool:
    has_chest_references = any(
        example.findings or example.impression or example.labels or example.reference or example.tags
        for example in examples
    )
    return not has_chest_references and any(example.caption or example.concepts for example in examples)


def _has_annotations(example: Example) -> bool:
    return example.cardiothoracic_ratio is not None or any(
        image.boxes or image.masks for image in example.images
    )


def _find_rows_with_outcomes(outcomes: Systems[Any]) -> list[int]:
    by_row = zip(outcomes.first, *outcomes.others.values(), strict=True)
    return [row for row, row_outcomes in enumerate(by_row) if any(row_outcomes)]


def _add_count(part: Scores, name: str, count: int) -> Scores:
    return replace(part, counts={**part.counts, name: count})
