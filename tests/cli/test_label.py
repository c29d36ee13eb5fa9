"""`wetread label`."""

import csv
import io
import json

import pytest

TEXT = "Heart is enlarged; no pneumothorax."


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "reports.csv"
    path.write_text(f'ID,Text,code\n007,"{TEXT}",=a\n008,,b\n')
    return path


def test_label_jsonl_has_evidence_per_row(run_command, table):
    exit_code, stdout, _ = run_command("label", table, "--column", "text", "--format", "jsonl")
    first, second = map(json.loads, stdout.splitlines())
    assert (exit_code, first["id"], second) == (0, "007", {"id": "008", "labels": {}})
    assert {name: label["state"] for name, label in first["labels"].items()} == {
        "Cardiomegaly": "present",
        "Pneumothorax": "absent",
    }
    ((start, end),) = first["labels"]["Pneumothorax"]["evidence"]
    assert "pneumothorax" in TEXT[start:end]


def test_label_writes_csv_and_text(run_command, table):
    stdout = run_command("label", table, "--column", "text", "--id-column", "code", "--format", "csv")[1]
    row = next(csv.DictReader(io.StringIO(stdout)))
    assert (row["id"], row["Cardiomegaly"], row["Edema"]) == ("'=a", "present", "")
    assert "Cardiomegaly present" in " ".join(run_command("label", table, "--column", "text")[1].split())


def test_label_names_missing_column_and_keeps_old_output(run_command, table, tmp_path):
    output_path = tmp_path / "labels.csv"
    output_path.write_text("older")
    exit_code, _, stderr = run_command(
        "label", table, "--column", "report", "--format", "csv", "--out", output_path
    )
    assert (exit_code, output_path.read_text()) == (2, "older")
    assert "reports.csv" in stderr and '"report"' in stderr and "Text" in stderr


def test_label_never_overwrites_input(run_command, table):
    assert run_command("label", table, "--column", "text", "--out", table)[0] == 2
    assert TEXT in table.read_text()


@pytest.mark.slow
def test_label_is_independent_of_process_count(run_command, tmp_path, monkeypatch):
    texts = ("A stent.", "No edema.", "Possible pneumonia.", "", "Mild cardiomegaly.")
    (tmp_path / "r.csv").write_text("id,report\n" + "".join(f"{n},{texts[n % 5]}\n" for n in range(2700)))
    (tmp_path / "own.toml").write_text('"Support Devices" = ["stent"]')
    results = []
    for thread_count in ("1", "2"):
        monkeypatch.setenv("WETREAD_THREADS", thread_count)
        results.append(
            run_command("label", tmp_path / "r.csv", "--phrases", tmp_path / "own.toml", "--format", "jsonl")
        )
    assert results[0] == results[1]
    assert (results[0][1].count("\n"), results[0][1].count("Support Devices")) == (2700, 540)
