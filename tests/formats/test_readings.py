"""Chest readings as text, CSV and Parquet."""

import csv
import io
import json
from dataclasses import replace

import pytest
from support.readings import MODEL, create_located_reading, drop_empty_values

from wetread import WetreadError
from wetread.formats.readings import as_csv, as_text
from wetread.observations import State
from wetread.records import Finding, Reading, Status

READING = create_located_reading()
REFUSED = Reading(id="knee", images=("knee",), status=Status.REFUSED, reason="knee: not a chest", model=MODEL)


def parse_csv(*readings):
    return list(csv.DictReader(io.StringIO("".join(as_csv(readings)))))


def test_text_shows_states_locations_measurements_and_warnings():
    lines = [" ".join(line.split()) for line in "".join(as_text([READING])).splitlines()]
    expected = [
        "WARNING: b.png: a second frontal image was not read",
        "Priority: URGENT (score 0.90): Pneumothorax",
        "Lungs: Possible right mass.",
        "Pleura: Small left pneumothorax.",
        "Edema 0.11 indeterminate",
        "Pneumothorax 0.81 present small left upper zone",
        "Mass 0.30 uncertain right",
        "Cardiothoracic ratio: 0.52 (AP view, which magnifies the heart)",
    ]
    assert [line for line in lines if line in expected] == expected


def test_text_escapes_control_characters_in_warnings_and_labels():
    reading = replace(READING, warnings=("\x1b[2J",), other_findings={"\x1b]0;": Finding(0.1, State.ABSENT)})
    assert "\x1b" not in "".join(as_text([reading]))


def test_csv_has_other_findings_although_first_study_is_refused():
    refused_row, row = parse_csv(REFUSED, READING)
    assert (refused_row["status"], refused_row["Mass"], refused_row["cardiothoracic ratio"]) == (
        "refused",
        "",
        "",
    )
    expected = {
        "Edema": "indeterminate",
        "Pneumothorax side": "left",
        "Pneumothorax zone": "upper",
        "Pneumothorax box": "0.6;0.1;0.8;0.3",
        "Mass": "uncertain",
        "Mass probability": "0.3",
        "Mass side": "right",
        "Mass zone": "",
        "cardiothoracic ratio": "0.52",
        "qualifiers": "Pneumothorax: small left upper zone; Mass: right",
        "warnings": READING.warnings[0],
    }
    assert {column: row[column] for column in expected} == expected


def test_csv_keeps_own_label_apart_from_fixed_column():
    (row,) = parse_csv(replace(READING, other_findings={"status": Finding(0.9, State.PRESENT)}))
    assert (row["status"], row["status finding"]) == ("ok", "present")


def test_csv_rejects_findings_without_column():
    with pytest.raises(WetreadError, match="no column for Stent"):
        parse_csv(READING, replace(READING, other_findings={"Stent": Finding(0.9, State.PRESENT)}))


def test_parquet_has_every_json_field(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    from wetread.formats.tabular.parquet import write_parquet

    readings = [REFUSED, READING, replace(READING, other_findings={"Stent": Finding(0.9, State.PRESENT)})]
    write_parquet(readings, Reading, tmp_path / "out.parquet")
    rows = parquet.read_table(tmp_path / "out.parquet").to_pylist(maps_as_pydicts="strict")
    records = json.loads(json.dumps([reading.to_dict() for reading in readings]))
    assert drop_empty_values(rows) == drop_empty_values(records)
