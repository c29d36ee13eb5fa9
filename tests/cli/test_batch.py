"""Batch behavior of `report` and `caption`: resumption, output safety and termination."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.dicom_factory import create_dicom, create_non_image, save_dicom
from support.readings import drop_empty_values

from wetread.cli.batch.exports import StudyExporter
from wetread.cli.batch.journal import Journal
from wetread.formats.readings import from_record
from wetread.imaging import Study
from wetread.inference.chest.model import Model
from wetread.inference.figures.model import FigureModel
from wetread.observations import State
from wetread.records.chest import Finding, Neighbor
from wetread.records.heatmaps import HeatMap

JOURNAL_PATH = Path("out.wetread-partial")


@pytest.fixture(scope="module")
def small_pixels(chest_pixels):
    return np.asarray(PIL.Image.fromarray(chest_pixels).resize((256, 256)))


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch, small_pixels):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    PIL.Image.new("L", (200, 200)).save("in/0.png")
    PIL.Image.fromarray(small_pixels).save("in/1.png")
    save_dicom(create_dicom(small_pixels[5:], StudyInstanceUID="1.2"), Path("in/2.dcm"))


@pytest.fixture
def run_interrupted(run_command, monkeypatch):
    """Interrupt a command after `reading_count` readings, and return its exit code and the IDs read."""

    def run_until_interrupt(reading_count, *arguments):
        read_ids = []

        def wrap_with_interrupt(original):
            def read_studies(self, studies, **options):
                for reading in original(self, studies, **options):
                    if len(read_ids) == reading_count:
                        raise KeyboardInterrupt
                    read_ids.append(reading.id)
                    yield reading

            return read_studies

        with monkeypatch.context() as patch:
            for model_class in (Model, FigureModel):
                patch.setattr(model_class, "read_studies", wrap_with_interrupt(model_class.read_studies))
            return run_command(*arguments)[0], read_ids

    return run_until_interrupt


@pytest.mark.parametrize(
    ("name", "output_format"), [("report", "text"), ("report", "csv"), ("caption", "jsonl")]
)
def test_batch_resume_matches_single_run(run_command, run_interrupted, name, output_format):
    arguments = (name, "in", "--format", output_format, "--out", "out")
    Path("out").write_text("older results")
    assert run_interrupted(2, *arguments) == (130, ["in/0.png", "in/1.png"])
    assert Path("out").read_text() == "older results"
    assert stat.S_IMODE(JOURNAL_PATH.stat().st_mode) == 0o600
    assert run_interrupted(None, *arguments) == (1, ["1.2"])  # the refusal of the first run still counts
    assert Path("out").read_bytes().decode() == run_command(*arguments[:-2])[1]
    assert list_names() == ["in", "out"]


def test_batch_resume_rereads_changed_inputs(run_interrupted, small_pixels):
    arguments = ("caption", "in", "--format", "jsonl", "--out", "out")
    run_interrupted(2, *arguments)
    assert run_interrupted(1, *arguments, "--frame", "0")[1] == ["in/0.png"]
    Path("in/0.png").unlink()
    PIL.Image.fromarray(small_pixels[9:]).save("in/1.png")
    assert run_interrupted(None, *arguments) == (0, ["in/1.png", "1.2"])
    assert [json.loads(line)["id"] for line in Path("out").read_text().splitlines()] == ["in/1.png", "1.2"]


def test_batch_resume_rereads_all_after_upgrade(run_interrupted, monkeypatch):
    run_interrupted(2, "report", "in", "--out", "out")
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    assert run_interrupted(1, "report", "in", "--out", "out")[1] == ["in/0.png"]


def test_batch_resume_rewrites_deleted_document(run_interrupted):
    arguments = ("report", "in", "--format", "fhir", "--out", "out")
    with pytest.MonkeyPatch.context() as patch:  # simulate a kill just before the end
        patch.setattr(Journal, "close", lambda *_: None)
        run_interrupted(None, *arguments)
    for document in Path("out").glob("1.png-*"):
        document.unlink()
    assert run_interrupted(None, *arguments)[1] == ["in/1.png"]
    assert [name.partition("-")[0] for name in list_names("out")] == ["0.png", "1.2", "1.png"]


def test_export_check_requires_exported_files(model):
    grid, exporter = np.eye(4, dtype=np.float32), StudyExporter(Path("in"), Path("out"), "html")
    reading = model.read("in/1.png")
    findings = {**reading.findings, "Edema": Finding(0.9, State.PRESENT)}
    reading = replace(reading, findings=findings, heatmaps=(HeatMap("Edema", "in/1.png", grid),))
    for pattern in ("in/*.heatmap.png", "in/*.outlines.png", "out/*"):
        (record,) = (item.to_dict() for item in exporter(iter([reading])))
        assert exporter.create_export_check(["Edema"])(record)
        next(Path().glob(pattern)).unlink()
        assert not exporter.create_export_check(["Edema"])(record)


@settings(max_examples=25)
@given(ids=st.lists(st.text(), max_size=6, unique=True), cut_fractions=st.lists(st.floats(0, 1), max_size=3))
def test_journal_survives_truncation_at_any_byte(ids, cut_fractions):
    JOURNAL_PATH.unlink(missing_ok=True)
    for cut_fraction in [*cut_fractions, 1]:
        journal, seen_ids = Journal(JOURNAL_PATH, "", lambda _: True, {}), []
        for study in journal.filter_unread(
            [Study(key, ()) for key in ids], lambda record, ids=seen_ids: ids.append(record["id"])
        ):
            journal.append({"id": study.id, "status": "ok"})
            seen_ids.append(study.id)
        assert seen_ids == [record["id"] for record in journal.read_records()] == ids
        journal.close(is_complete=False)
        if ids:
            os.truncate(JOURNAL_PATH, int(cut_fraction * JOURNAL_PATH.stat().st_size))


def test_from_record_inverts_to_dict(model, small_pixels):
    reading = model.read(small_pixels)
    retrieved = replace(reading, tags=("a",), neighbours=(Neighbor("1", 0.5, ("a", "b")),))
    for item in (reading, retrieved, model.read("missing")):
        assert from_record(json.loads(json.dumps(item.to_dict()))) == item


def list_names(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())


def start_long_run(*arguments):
    """Start a batch that is too long to finish before the test stops it."""
    Path("list.csv").write_text("id,path\n" + "".join(f"{n},in/{int(n > 40)}.png\n" for n in range(20_000)))
    return subprocess.Popen(
        [sys.executable, "-m", "wetread", "report", "--manifest", "list.csv", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize(("signal_number", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
@pytest.mark.slow
@pytest.mark.integration
def test_batch_kill_keeps_journal_and_leaves_no_partial_output(run_interrupted, signal_number, exit_code):
    with start_long_run("--out", "out") as process:
        while process.poll() is None and not (
            JOURNAL_PATH.exists() and JOURNAL_PATH.read_text().count("\n") > 9
        ):
            time.sleep(0.02)
        process.send_signal(signal_number)
        messages = process.communicate()[1].splitlines()
    assert process.returncode == exit_code and all(line.startswith("refused") for line in messages)
    assert list_names() == ["in", "list.csv", JOURNAL_PATH.name]
    line_count = JOURNAL_PATH.read_text().count("\n")
    assert run_interrupted(1, "report", "--manifest", "list.csv", "--out", "out")[1] == [str(line_count)]


@pytest.mark.slow
@pytest.mark.integration
def test_batch_exits_quietly_on_closed_pipe():
    with start_long_run("--format", "jsonl") as process:
        assert json.loads(process.stdout.readline())["id"] == "0"
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith("refused")] == []
    assert process.returncode == 1


def test_out_accepts_device(run_command):
    assert run_command("report", "in/1.png", "--out", os.devnull) == (0, "", "")
    assert stat.S_ISCHR(Path(os.devnull).stat().st_mode)


@pytest.mark.parametrize("name", ["report", "caption", "label"])
def test_out_rejects_model_files(run_command, name):
    Path("other").mkdir()
    for file in ("config.json", "README.md", "encoder.onnx"):
        Path("other", file).write_text("existing")
    Path("link").symlink_to("other/README.md")
    for output_path in ("other/config.json", "other/README.md", "link"):
        exit_code, _, stderr = run_command(name, "in/1.png", "--out", output_path)
        assert (exit_code, Path(output_path).read_text()) == (2, "existing") and "model directory" in stderr


def test_out_rejects_manifest_and_listed_files(run_command):
    Path("list.csv").write_text("id,path\n1,notes.txt\n")
    Path("notes.txt").write_text("notes")
    for output_path in ("list.csv", "in/../notes.txt", "in/1.png"):
        before = Path(output_path).read_bytes()
        assert (
            run_command("report", "--manifest", "list.csv", "--out", output_path, "--format", "parquet")[0]
            == 2
        )
        assert Path(output_path).read_bytes() == before


def test_out_keeps_old_content_on_input_error(run_command):
    Path("out").write_text("older")
    Path("reports.csv").write_text("id,report\n" + "1,No edema.\n" * 50 + '2,"open\n')
    assert run_command("label", "reports.csv", "--out", "out")[0] == 2
    assert (Path("out").read_text(), list_names()) == ("older", ["in", "out", "reports.csv"])


@pytest.mark.parametrize("name", ["report", "caption"])
def test_manifest_rejects_mixed_study_uids(run_command, small_pixels, name):
    save_dicom(create_dicom(small_pixels, StudyInstanceUID="1.3"), Path("in/3.dcm"))
    Path("list.csv").write_text("id,path\na,in/2.dcm\na,in/3.dcm\nb,in/3.dcm\nb,in/1.png\n")
    exit_code, stdout, stderr = run_command(name, "--manifest", "list.csv", "--format", "jsonl")
    assert (exit_code, [json.loads(line)["status"] for line in stdout.splitlines()]) == (1, ["error", "ok"])
    assert "in/3.dcm: has another Study Instance UID than in/2.dcm" in stderr


def test_batch_skips_system_files_and_counts_non_images(run_command):
    directory = Path("снимки 胸 #1")
    (directory / "empty").mkdir(parents=True)
    undecodable_path = shutil.copy("in/1.png", directory / os.fsdecode(b"caf\xe9 [1].PNG"))
    (directory / "loop").symlink_to(".")
    for name in (".DS_Store", "._x.png", "Thumbs.db", "notes.txt"):
        (directory / name).write_text("no image")
    save_dicom(create_non_image(pydicom.uid.ComprehensiveSRStorage), directory / "report")
    exit_code, stdout, stderr = run_command("report", directory, "--format", "jsonl")
    records = [json.loads(line) for line in stdout.splitlines()]
    assert [(record["id"], record["status"]) for record in records] == [
        (str(undecodable_path), "ok"),
        (f"{directory}/notes.txt", "error"),
    ]
    assert exit_code == 1 and stderr.splitlines()[1:] == [
        "2 studies: 1 read, 0 refused, 1 unreadable; non-image DICOM files skipped: 1"
    ]
    for output_format in ("csv", "parquet"):
        assert run_command("report", directory, "--format", output_format, "--out", output_format)[0] == 1


def test_parquet_matches_json_records(run_command):
    import pyarrow.parquet

    for _ in range(2):  # it may replace older Parquet
        assert run_command("report", "in", "--format", "parquet", "--out", "out")[0] == 1
    records = map(json.loads, run_command("report", "in", "--format", "jsonl")[1].splitlines())
    rows = pyarrow.parquet.read_table("out").to_pylist(maps_as_pydicts="strict")
    assert list(map(drop_empty_values, rows)) == list(map(drop_empty_values, records))


@pytest.mark.parametrize(("output_format", "suffix"), [("sr", ".dcm"), ("fhir", ".json"), ("html", ".html")])
def test_documents_written_once_per_study_in_input_directory(
    run_command, run_interrupted, output_format, suffix
):
    before = set(Path("in").iterdir())
    assert run_interrupted(1, "report", "in", "--format", output_format, "--out", "in")[0] == 130
    exit_code, stdout, stderr = run_command("report", "in", "--format", output_format, "--out", "in")
    assert (exit_code, stdout) == (1, "") and "3 studies: 2 read, 1 refused, 0 unreadable" in stderr
    assert [path.suffix for path in set(Path("in").iterdir()) - before] == [suffix] * 3


def test_heatmaps_are_not_read_as_studies(run_command, model, monkeypatch):
    def read_with_heatmaps(_, studies):
        for reading in read_studies(studies):
            grid = np.pad(np.ones((1, 1), np.float32), ((0, 3), (0, 3)))
            heatmaps = (HeatMap("Lung Lesion", reading.images[0], grid),)
            findings = {**reading.findings, "Lung Lesion": Finding(0.9, State.PRESENT)}
            yield replace(reading, findings=findings, heatmaps=heatmaps, ratio_lines=None)

    read_studies = model.read_studies
    monkeypatch.setattr(Model, "read_studies", read_with_heatmaps)
    config = model.config.model_copy(update={"mapped": ["Lung Lesion"]})
    monkeypatch.setattr("wetread.inference.chest.model.read_config", lambda *_: config)
    shutil.copy("in/1.png", "1.png")
    for _ in range(2):
        assert "4 studies" in run_command("report", "in", "1.png", "--heatmaps", "in/maps")[2]
    image_paths = list(Path("in/maps").glob("1.png-*.lung-lesion.heatmap.png"))
    assert (len(image_paths), len(list_names("in/maps"))) == (2, 8)
    red, _, blue = np.asarray(PIL.Image.open(image_paths[0]), int).transpose(2, 0, 1)
    assert (red - blue)[36, 32] > 50 and (red == blue)[200, 200]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "sr"], "requires --out DIRECTORY"),
        (["--format", "parquet"], "requires --out FILE"),
        (["--format", "html", "--out", "in/1.png"], "expected a directory"),
        (["--heatmaps", "in/1.png"], "expected a directory"),
        (["--device", "tpu"], 'no device "tpu"'),
    ],
)
def test_invalid_arguments_create_no_files(run_command, arguments, message):
    exit_code, stdout, stderr = run_command("report", "in", *arguments)
    assert (exit_code, stdout, list_names()) == (2, "", ["in"]) and message in stderr
