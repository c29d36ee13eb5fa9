"""Run a model on the studies of a data set, once, and keep all that is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wetread.datasets import Example
from wetread.datasets.readers import user_table
from wetread.errors import InputError
from wetread.evaluation.leakage import AnyModel
from wetread.evaluation.scorers.chest.anatomy import measure_anatomy
from wetread.evaluation.scorers.chest.localization import measure_localization
from wetread.evaluation.scorers.chest.outcomes import Outcome
from wetread.formats import figures as figure_formats
from wetread.formats import readings as chest_formats
from wetread.imaging import Study
from wetread.inference.figures.model import FigureModel
from wetread.records.chest import Reading
from wetread.utils.atomic_write import write_file_atomically
from wetread.utils.progress import ProgressReporter

PREDICTION_SUFFIXES = (".jsonl", ".csv")


@dataclass(frozen=True)
class StudyResult:
    """One study's reading, and the outcomes that were measured before its maps and masks were dropped."""

    reading: Any
    localization: Outcome = field(default_factory=dict)
    anatomy: Outcome = field(default_factory=dict)


def run_model(model: AnyModel, examples: Sequence[Example], progress: ProgressReporter) -> list[StudyResult]:
    """Read `examples` in order, and log each study that is refused or unreadable."""
    studies = map(_build_study, examples)
    readings: Iterator[Any]
    if isinstance(model, FigureModel):
        # The full style is the free text that reference captions are comparable with.
        readings = model.read_studies(studies, style="full")
    else:
        has_annotations = any(image.boxes or image.masks for example in examples for image in example.images)
        references = [example.findings or "" for example in examples]
        readings = model.read_studies(studies, references, all_maps=has_annotations)
    results = []
    with progress.track_task("studies", len(examples)) as advance:
        for example, reading in zip(examples, readings, strict=True):
            result = (
                _measure_reading(example, reading) if isinstance(reading, Reading) else StudyResult(reading)
            )
            if reading.reason:
                progress.log(f"{reading.status}: {reading.reason}")
            results.append(result)
            advance()
    return results


def check_predictions_path(path: Path) -> None:
    """Raise `InputError` unless `path` is a .jsonl or .csv file in an existing directory."""
    if path.suffix.lower() not in PREDICTION_SUFFIXES or path.is_dir() or not path.parent.is_dir():
        raise InputError(path, "--predictions must be a .jsonl or .csv file in an existing directory")


def write_predictions(readings: Sequence[Any], path: Path) -> None:
    """Write `readings` as `wetread report` or `wetread caption` would, in the format of the path's suffix."""
    formats: Any = chest_formats if isinstance(readings[0], Reading) else figure_formats
    chunks = formats.as_csv(readings) if path.suffix.lower() == ".csv" else formats.as_jsonl(readings)
    with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(chunk.encode(errors="backslashreplace") for chunk in chunks)


def _measure_reading(example: Example, reading: Reading) -> StudyResult:
    return StudyResult(
        replace(reading, heatmaps=(), masks={}),
        measure_localization(example, reading),
        measure_anatomy(example, reading),
    )


def _build_study(example: Example) -> Study:
    """A user's table can refuse a child by its age, as a DICOM header can. A public set is scored whole."""
    age = example.age if example.source == user_table.NAME else None
    return Study(example.id, tuple(str(image.path) for image in example.images), age)
