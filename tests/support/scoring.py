"""Helpers for the tests of `score` and `evaluate`."""

from dataclasses import replace
from types import SimpleNamespace

import wetread
from wetread import OBSERVATIONS, State
from wetread.datasets import Dataset, Example, ExampleImage
from wetread.observations import URGENT
from wetread.records.base import ModelIdentity, Status
from wetread.records.chest import Finding, Level, Priority, Reading, Report

NORMAL_REPORT = "The lungs are clear. There is no pleural effusion."
REPORTS = [NORMAL_REPORT, "There is cardiomegaly.", "Possible pulmonary edema.", "A pneumothorax is seen."]
IDENTITY = ModelIdentity("stub", "1")


def score_part(kind, predictions, references, **options):
    """Return the only part of `wetread.score`, with few bootstrap samples."""
    return wetread.score(kind, predictions, references, **{"samples": 20} | options)[kind]


def make_reading(findings=None, **fields):
    """Return a routine reading in which every observation but `findings` is absent."""
    defaults = {
        "status": Status.OK,
        "findings": dict.fromkeys(OBSERVATIONS, Finding(0.01, State.ABSENT)) | (findings or {}),
        "report": Report("Text.", "Text."),
        "priority": Priority(Level.ROUTINE, 0.1),
    }
    return Reading(id="", images=(), model=IDENTITY, **defaults | fields)


def make_refusal():
    return Reading(id="", images=(), model=IDENTITY, status=Status.REFUSED, reason="not a chest")


def make_example(study_id, *, boxes=(), masks=(), **fields):
    """Return a test example whose image is named `study_id` and need not exist."""
    defaults = {"source": "nih", "patient": study_id, "split": "test"}
    return Example(
        id=study_id, images=(ExampleImage(study_id, "frontal", boxes, masks),), **defaults | fields
    )


def make_stub_model(directory, readings_by_id, own_labels=(), urgent_findings=URGENT):
    """Return a chest model that gives the readings `readings_by_id` and records its calls."""
    calls = []

    def read_studies(studies, references, all_maps=False):
        calls.append(all_maps)
        return [replace(readings_by_id[study.id], id=study.id) for study in studies]

    recipe = SimpleNamespace(seed=0, min_age=16, data=SimpleNamespace(preparation="default", tuning_share=0))
    config = SimpleNamespace(
        task="report",
        recipe=recipe,
        urgent_findings=urgent_findings,
        calibration=[*OBSERVATIONS, *own_labels],
    )
    return SimpleNamespace(
        folder=directory, config=config, identity=IDENTITY, read_studies=read_studies, calls=calls
    )


def evaluate_pairs(directory, pairs, *, reference_name=None, **options):
    """Evaluate a stub model, given pairs of example and reading."""
    pairs = list(pairs)
    model = make_stub_model(directory, {example.id: reading for example, reading in pairs})
    dataset = Dataset("collection", tuple(example for example, _ in pairs), reference_name=reference_name)
    return wetread.evaluate(dataset, model, **{"samples": 0, "quiet": True} | options)
