"""`wetread report`."""

import csv
import io
import json
import shutil

import PIL.Image
import pytest

from wetread import OBSERVATIONS
from wetread.records.chest import NOTICE


def test_report_text_orders_sections(run_command, example_path):
    exit_code, stdout, stderr = run_command("report", example_path)
    assert (exit_code, stderr) == (0, "")
    positions = [stdout.index(part) for part in ("Priority:", "FINDINGS", "IMPRESSION", "PROBABILITY")]
    assert positions == sorted(positions)
    assert stdout.count(NOTICE) == 1


def test_report_jsonl_matches_python_record(run_command, example_path, model):
    exit_code, stdout, stderr = run_command("report", example_path, "--format", "jsonl")
    record = json.loads(stdout)
    assert (exit_code, stderr.strip()) == (0, "")
    assert record == model.read(example_path).to_dict()
    assert set(record) == {
        *("id", "images", "status", "reason", "model", "view", "findings", "other_findings"),
        *("measurements", "report", "priority", "warnings", "notice"),
    }
    assert tuple(record["findings"]) == OBSERVATIONS


def test_report_names_unassessed_findings(run_command, example_path, model, tmp_path):
    directory = shutil.copytree(model.folder, tmp_path / "model")
    config = json.loads((directory / "config.json").read_text())
    config["calibration"]["Pneumothorax"]["assessed"] = False
    (directory / "config.json").write_text(json.dumps(config))
    text = " ".join(run_command("report", example_path, "--model", directory)[1].split())
    assert "Pneumothorax" in text.partition("does not rule out:")[2]
    record = json.loads(run_command("report", example_path, "--model", directory, "--format", "jsonl")[1])
    assert record["findings"]["Pneumothorax"] == {
        "probability": None,
        "state": "not assessed",
        "location": None,
    }
    assert "no pneumothora" not in str(record["report"]).lower()


def test_report_logs_each_bad_file_once(run_command, example_path, chest_pixels, tmp_path):
    PIL.Image.fromarray(chest_pixels).save(tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:9000])
    (tmp_path / "cut.dcm").write_bytes(example_path.read_bytes()[:90_000])
    (tmp_path / "notes.txt").write_text("not an image")
    exit_code, stdout, stderr = run_command("report", tmp_path, tmp_path / "gone.dcm", "--format", "jsonl")
    records = [json.loads(line) for line in stdout.splitlines()]
    assert exit_code == 1
    assert sorted(record["status"] for record in records) == ["error"] * 4 + ["ok"]
    for name in ("cut.png", "cut.dcm", "notes.txt", "gone.dcm"):
        assert sum(name in line for line in stderr.splitlines()) == 1


def test_report_groups_by_manifest_and_escapes_csv_formulas(run_command, chest_pixels, tmp_path):
    PIL.Image.fromarray(chest_pixels).save(tmp_path / "front.png")
    PIL.Image.new("L", (300, 300)).save(tmp_path / "blank.png")
    (tmp_path / "list.csv").write_text("id,path,view\n=1+1,blank.png,PA\n=1+1,front.png,\n007,blank.png,PA\n")
    exit_code, stdout, _ = run_command("report", "--manifest", tmp_path / "list.csv", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(stdout)))
    assert exit_code == 1
    assert [(row["id"], row["status"]) for row in rows] == [("'=1+1", "ok"), ("007", "refused")]
    assert 0 < float(rows[0]["Lung Lesion probability"]) < 1
    assert rows[1]["priority"] == rows[1]["No Finding"] == ""


def test_report_escapes_control_characters(run_command):
    _, stdout, stderr = run_command("report", "\x1b[2J[bold]a\nb.png")
    assert "\x1b" not in stdout + stderr
    assert r"[bold]a\nb.png" in stdout and r"[bold]a\nb.png" in stderr


def test_report_skips_own_output_file(run_command, example_path, tmp_path):
    shutil.copy(example_path, tmp_path)
    assert [run_command("report", tmp_path, "--out", tmp_path / "out.txt")[0] for _ in range(2)] == [0, 0]


def test_report_out_never_overwrites_image(run_command, example_path, tmp_path):
    image = shutil.copy(example_path, tmp_path / "a.dcm")
    assert run_command("report", example_path, "--out", tmp_path / "a.txt")[:2] == (0, "")
    assert "IMPRESSION" in (tmp_path / "a.txt").read_text()
    assert run_command("report", "--out", image, example_path)[0] == 2
    assert image.read_bytes() == example_path.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give either"),
        (["a.dcm", "--model", "nope"], "nope: not a model directory"),
        (["a.dcm", "--format", "xml"], "xml"),
        (["a.dcm", "--out", "no/such/directory.txt"], "existing directory"),
        (["--manifest", "nope.csv"], "nope.csv: No such file"),
    ],
)
def test_report_invalid_arguments_exit_with_2(run_command, arguments, message):
    exit_code, stdout, stderr = run_command("report", *arguments)
    assert (exit_code, stdout) == (2, "")
    assert message in stderr
