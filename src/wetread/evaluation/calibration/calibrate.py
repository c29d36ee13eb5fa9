"""Refit a chest model's probabilities and thresholds to one site's own studies."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wetread.datasets import Dataset, Example, resolve_uncertain
from wetread.datasets.preparation import prepare_dataset
from wetread.datasets.targets import encode_targets, get_label_states
from wetread.datasets.training_manifest import MANIFEST_FILENAME, find_seen_examples, write_training_manifest
from wetread.errors import InputError, WetreadError
from wetread.evaluation.calibration.fitting import describe_label_shortage, fit_calibration
from wetread.evaluation.calibration.model_card import (
    MODEL_CARD_FILE,
    HeldOutPredictions,
    format_findings_section,
    write_model_card,
)
from wetread.evaluation.calibration.thresholds import compute_min_positives
from wetread.imaging import Study
from wetread.inference.chest.calibration import Calibration, DecisionSettings
from wetread.inference.chest.config import ChestConfig
from wetread.inference.chest.model import Model
from wetread.inference.model_directory import (
    CHEST_MODEL_DIRECTORY,
    compute_model_version,
    find_model,
    write_config,
)
from wetread.observations import NO_FINDING, OBSERVATIONS
from wetread.records.chest import NOTICE
from wetread.tables import TableSource, get_table_name
from wetread.utils.atomic_write import check_empty_directory, write_directory_atomically
from wetread.utils.progress import ProgressReporter

# One value for all findings, or a value by finding, in which the key ALL_FINDINGS stands for the rest.
Sensitivities = float | Mapping[str, float]

ALL_FINDINGS = "*"


def calibrate(
    data: TableSource,
    model: str | Path | None = None,
    *,
    out: str | Path,
    sensitivity: Sensitivities | None = None,
    rule_out_sensitivity: Sensitivities | None = None,
    study_sensitivity: float | None = None,
    urgent: Sequence[str] | None = None,
    urgent_sensitivity: Sensitivities | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> dict[str, Calibration]:
    """Write a copy of a model, with curves and thresholds fitted to a site's studies.

    The networks do not change. A finding with too few cases keeps its calibration, and a target that is not
    given keeps the model's value. Each sensitivity is one number, or a dict by finding.

    Args:
        data: A table or DataFrame of studies with reports or labels.
        model: As for `wetread.load`. By default, `chest`.
        out: The model directory to write. It must be new or empty.
        sensitivity: The fraction of positives to call uncertain or present, in place of the best F1.
        rule_out_sensitivity: The fraction of positives that must not be called absent.
        study_sensitivity: The fraction of abnormal studies that must not be called normal.
        urgent: The findings that can make a study urgent.
        urgent_sensitivity: The fraction of an urgent finding's positives to call urgent.
        device: As for `wetread.load`.
        quiet: Whether to suppress progress and notes.

    Returns:
        Each label's curve and thresholds.

    Raises:
        InputError: `out` is not empty, the model has no classifier, or no finding has enough cases.
        WetreadError: A sensitivity is not between 0 and 1, or a finding is unknown.
    """
    output_directory = Path(out)
    check_empty_directory(output_directory)
    progress = ProgressReporter(quiet)
    source_model = Model(CHEST_MODEL_DIRECTORY if model is None else find_model(model), device=device)
    config, head = source_model.config, source_model.config.recipe.head
    if not config.calibration:
        raise InputError(source_model.folder, "has no classifier, so there is nothing to calibrate")
    settings = _update_settings(
        config, sensitivity, rule_out_sensitivity, study_sensitivity, urgent, urgent_sensitivity
    )

    names = list(config.calibration)
    dataset = prepare_dataset(data, config.recipe, labels=names[len(OBSERVATIONS) :])
    for note in dataset.notes:
        progress.log(note)
    examples = _select_examples(source_model, dataset, progress)
    if not examples:
        raise InputError(get_table_name(data), "has no study to calibrate on")
    held_out = _predict_examples(source_model, examples, progress)
    shortages = {
        name: describe_label_shortage(targets[~np.isnan(targets)] == 1, head)
        for name, targets in zip(names, held_out.targets.T, strict=True)
    }
    if all(shortage for name, shortage in shortages.items() if name != NO_FINDING):
        raise InputError(
            get_table_name(data),
            f"no finding has {head.min_positives} positives and as many negatives among the "
            f"{len(held_out.examples)} studies that were read; give a few hundred",
        )

    calibration = fit_calibration(
        held_out.logits, held_out.targets, held_out.sources, head, config.calibration, settings, names=names
    )
    for name, entry in calibration.items():
        for note in _explain_result(name, entry, config.calibration[name], shortages[name], settings):
            progress.log(f"{name}: {note}")
    _write_model(output_directory, source_model, dataset, held_out, calibration, settings)
    progress.log(
        f"calibrated on {len(held_out.examples):,} studies; see {output_directory / MODEL_CARD_FILE}"
    )
    return calibration


def _update_settings(
    config: ChestConfig,
    sensitivity: Sensitivities | None,
    rule_out_sensitivity: Sensitivities | None,
    study_sensitivity: float | None,
    urgent: Sequence[str] | None,
    urgent_sensitivity: Sensitivities | None,
) -> DecisionSettings:
    """Return the model's targets, overridden by those that are given."""
    settings = config.decisions
    findings = [name for name in config.calibration if name != NO_FINDING]
    urgent_findings = settings.urgent_findings
    if urgent is not None:
        given = [urgent] if isinstance(urgent, str) else urgent
        urgent_findings = tuple(dict.fromkeys(_resolve_name(name, findings) for name in given))
    changes: dict[str, Any] = {
        "reporting_sensitivity": settings.reporting_sensitivity | _expand(sensitivity, findings),
        "rule_out_sensitivity": settings.rule_out_sensitivity | _expand(rule_out_sensitivity, findings),
        "urgent_findings": urgent_findings,
        "urgent_sensitivity": settings.urgent_sensitivity | _expand(urgent_sensitivity, urgent_findings),
    }
    if study_sensitivity is not None:
        changes["study_sensitivity"] = _check_sensitivity(study_sensitivity)
    return settings.model_copy(update=changes)


def _expand(sensitivities: Sensitivities | None, findings: Sequence[str]) -> dict[str, float]:
    """Return the sensitivity of each of `findings` that `sensitivities` covers."""
    if sensitivities is None:
        return {}
    given = dict(sensitivities) if isinstance(sensitivities, Mapping) else {ALL_FINDINGS: sensitivities}
    defaults = dict.fromkeys(findings, given.pop(ALL_FINDINGS)) if ALL_FINDINGS in given else {}
    named = {_resolve_name(name, findings): value for name, value in given.items()}
    return {name: _check_sensitivity(value) for name, value in (defaults | named).items()}


def _resolve_name(name: str, findings: Sequence[str]) -> str:
    for finding in findings:
        if finding.casefold() == name.strip().casefold():
            return finding
    raise WetreadError(f'"{name}" is none of {", ".join(findings)}')


def _check_sensitivity(value: float) -> float:
    if not 0 < value < 1:
        raise WetreadError(f"a sensitivity must be between 0 and 1, such as 0.9; got {value:g}")
    return value


def _select_examples(model: Model, dataset: Dataset, progress: ProgressReporter) -> list[Example]:
    """Return the labeled adults outside the test split whom `model` did not train on."""
    min_age = model.config.recipe.min_age
    candidates = [example for example in dataset.examples if dataset.unsplit or example.split != "test"]
    seen = find_seen_examples(model.folder, dataset, candidates) or {}
    training_patients = {example.patient for example in candidates if seen.get(example.id) == "train"}
    unseen = [example for example in candidates if example.patient not in training_patients]
    adults = [example for example in unseen if example.age is None or example.age >= min_age]
    for count, description in (
        (len(dataset.examples) - len(candidates), "of the test split"),
        (len(candidates) - len(unseen), "of patients whom the model trained on"),
        (len(unseen) - len(adults), f"of patients under {min_age:g}"),
    ):
        if count:
            progress.log(f"left out {count:,} studies {description}")
    return adults


def _predict_examples(
    model: Model, examples: Sequence[Example], progress: ProgressReporter
) -> HeldOutPredictions:
    names, uncertain_policy = list(model.config.calibration), model.config.recipe.data.uncertain
    labeled = [(example, states) for example in examples if (states := get_label_states(example))]
    if unlabeled_count := len(examples) - len(labeled):
        progress.log(f"left out {unlabeled_count:,} studies with neither a report in English nor a label")
    studies = (
        Study(example.id, tuple(str(image.path) for image in example.images), example.age)
        for example, _ in labeled
    )
    read_examples, logits, targets = [], [], []
    with progress.track_task("studies", len(labeled)) as advance:
        for (example, states), (reading, study_logits) in zip(
            labeled, model.iterate_logits(studies), strict=True
        ):
            if study_logits is None:
                progress.log(f"{reading.status}: {reading.reason}")
            else:
                read_examples.append(example)
                logits.append(study_logits)
                targets.append(encode_targets(resolve_uncertain(states, uncertain_policy), names))
            advance()
    shape = (len(read_examples), len(names))
    sources = np.zeros(len(read_examples), np.intp)
    return HeldOutPredictions(np.reshape(logits, shape), np.reshape(targets, shape), sources, read_examples)


def _explain_result(
    name: str, entry: Calibration, previous: Calibration, shortage: str | None, settings: DecisionSettings
) -> Iterable[str]:
    """Yield each way in which a label's result falls short of what was requested."""
    if shortage:
        yield f"{shortage}, so it stays as it was"
    elif not entry.assessed:
        yield "not assessed, since it is not clearly detected in these studies"
    elif (entry.slope, entry.intercept) == (previous.slope, previous.intercept):
        yield "these studies add no clear evidence, so it stays as it was"
    else:
        for targets, fallback in (
            (settings.reporting_sensitivity, "the one with the best F1"),
            (settings.rule_out_sensitivity, "the lowest of their probabilities"),
            (settings.urgent_sensitivity, "the lowest of their probabilities"),
        ):
            if name in targets and entry.positives < (required := compute_min_positives(targets[name])):
                yield (
                    f"a sensitivity of {targets[name]:g} needs {required} positives, and there are "
                    f"{entry.positives}, so its threshold is {fallback}"
                )


def _write_model(
    output_directory: Path,
    source_model: Model,
    dataset: Dataset,
    held_out: HeldOutPredictions,
    calibration: dict[str, Calibration],
    settings: DecisionSettings,
) -> None:
    config, source_card = source_model.config, source_model.folder / MODEL_CARD_FILE
    with write_directory_atomically(output_directory) as directory:
        for path in source_model.folder.iterdir():
            if path.is_file() and path.name != MANIFEST_FILENAME and not path.name.startswith("."):
                shutil.copyfile(path, directory / path.name)
        version = compute_model_version(directory, config.version, calibration)
        changes = {"calibration": calibration, "decisions": settings, "version": version}
        write_config(directory, config.model_copy(update=changes))
        examples = tuple(replace(example, split="val") for example in held_out.examples)
        write_training_manifest(
            directory, [replace(dataset, examples=examples)], inherited=source_model.folder
        )
        paragraphs = [
            f"# wetread model: {config.recipe.name}, calibrated",
            NOTICE,
            "## Findings",
            f"Version {version}: version {config.version} after `wetread calibrate` on {len(examples):,} "
            f"studies of {dataset.credit or 'a site'}. The targets are under `decisions` in `config.json`.",
            *format_findings_section(held_out, calibration, config.recipe.head),
        ]
        if source_card.exists():
            paragraphs += [
                "## The model that this one came from",
                _demote_headings(source_card.read_text("utf-8", "replace")),
            ]
        write_model_card(directory, *paragraphs)


def _demote_headings(markdown: str) -> str:
    return "\n".join(f"##{line}" if line.startswith("#") else line for line in markdown.splitlines())
