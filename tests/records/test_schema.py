import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from wetread import FigureReading, Reading, State
from wetread.records import (
    Diagnostic,
    Finding,
    Laterality,
    Level,
    Location,
    Measurements,
    ModelIdentity,
    Priority,
    Report,
    Size,
    Status,
    Zone,
)
from wetread.records.chest import NOTICE, Neighbor, RatioLines
from wetread.records.figures import Concept
from wetread.records.heatmaps import HeatMap

MODEL = ModelIdentity("chest", "abc")
LINE = ((0.1, 0.5), (0.9, 0.5))
READING = Reading(
    id="1.2",
    images=("a.dcm", "b/a.dcm"),
    status=Status.OK,
    model=MODEL,
    view="PA",
    findings={
        "Pneumothorax": Finding(
            0.81, State.PRESENT, Location(Laterality.LEFT, Zone.UPPER, (0.5, 0.1, 0.8, 0.3)), Size.SMALL
        ),
        "Lung Lesion": Finding(0.11, State.INDETERMINATE),
    },
    other_findings={"Scoliosis": Finding(0.64, State.PRESENT)},
    measurements=Measurements(0.52),
    report=Report("Findings.", "Impression."),
    priority=Priority(Level.URGENT, 0.9, ("Pneumothorax",)),
    warnings=("b/a.dcm: was not read",),
    heatmaps=(HeatMap("Pneumothorax", "a.dcm", np.ones((2, 2), np.float32)),),
    ratio_lines=RatioLines("a.dcm", LINE, LINE),
)


def test_to_dict_has_documented_fields():
    assert READING.to_dict() == {
        "id": "1.2",
        "images": ["a.dcm", "b/a.dcm"],
        "status": "ok",
        "reason": None,
        "model": {"name": "chest", "version": "abc"},
        "view": "PA",
        "findings": {
            "Pneumothorax": {
                "probability": 0.81,
                "state": "present",
                "location": {"side": "left", "zone": "upper", "box": [0.5, 0.1, 0.8, 0.3]},
                "size": "small",
            },
            "Lung Lesion": {"probability": 0.11, "state": "indeterminate", "location": None},
        },
        "other_findings": {"Scoliosis": {"probability": 0.64, "state": "present", "location": None}},
        "measurements": {"cardiothoracic_ratio": 0.52},
        "report": {"findings": "Findings.", "impression": "Impression."},
        "priority": {"level": "urgent", "score": 0.9, "urgent_findings": ["Pneumothorax"]},
        "warnings": ["b/a.dcm: was not read"],
        "notice": NOTICE,
    }


@pytest.mark.parametrize(
    "reading",
    [
        READING,
        replace(READING, tags=(), neighbours=(Neighbor("7", 0.5, ("normal",)),)),
        Reading(
            id="\udcff", images=("\udcff.png",), status=Status.ERROR, reason="\udcff.png: x", model=MODEL
        ),
        FigureReading(
            id="f", images=("f",), status=Status.OK, model=MODEL, concepts=(Concept("C1", None, 1),)
        ),
    ],
)
def test_from_dict_round_trips_json(reading):
    assert type(reading).from_dict(json.loads(json.dumps(reading.to_dict()))) == reading


def test_from_dict_accepts_record_without_new_fields():
    record = {
        "id": "a",
        "images": ["a"],
        "status": "ok",
        "reason": None,
        "findings": {"Edema": {"probability": 0.1, "state": "absent"}},
        "report": {"findings": "", "impression": ""},
        "priority": {"level": "routine", "score": 0.1},
        "model": {"name": "chest", "version": "abc"},
        "heatmaps": [{"finding": "Edema"}],
    }
    reading = Reading.from_dict(record)
    assert reading.findings["Edema"].state is State.ABSENT
    assert (reading.other_findings, reading.warnings, reading.heatmaps) == ({}, (), ())


def test_from_dict_rejects_unknown_state():
    with pytest.raises(ValueError, match="state"):
        Reading.from_dict(READING.to_dict() | {"findings": {"Edema": {"probability": 1, "state": "maybe"}}})


def test_rename_images_updates_every_reference():
    failed = READING.mark_failed(Status.ERROR, [Diagnostic("b/a.dcm", "differs from a.dcm")])
    renamed = failed.rename_images({"a.dcm": "first", "b/a.dcm": "second"})
    assert renamed.images == ("first", "second")
    assert renamed.reason == "second: differs from first"
    assert renamed.errors == (Diagnostic("second", "differs from first"),)
    assert renamed.warnings == ("second: was not read",)
    assert renamed.heatmaps[0].image == renamed.ratio_lines.image == "first"


def test_records_import_no_heavy_library():
    script = "import sys, wetread.records; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
