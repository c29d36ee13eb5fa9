"""`wetread caption`, with a tiny `figures` model."""

import csv
import io
import json
import shutil

import numpy as np
import PIL.Image
import pytest
from support.dicom_factory import create_dicom, save_dicom
from support.training.figure_data import KINDS, draw_figure

import wetread
from wetread.formats.imageclef import get_run_paths
from wetread.language.captions.concepts import CT, MRI, ULTRASOUND, X_RAY

pytestmark = pytest.mark.slow


@pytest.fixture
def run_caption(run_command, train_figure_recipe):
    return lambda *arguments: run_command("caption", *arguments, "--model", train_figure_recipe("figures"))


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    PIL.Image.fromarray(draw_figure(40)).save(directory / "a.png")
    PIL.Image.new("L", (64, 64), 90).save(directory / "blank.jpg")
    (directory / "cut.png").write_bytes((directory / "a.png").read_bytes()[:200])
    for name, number in (("s1", 41), ("s2", 42)):
        save_dicom(create_dicom(draw_figure(number), StudyInstanceUID="1.2"), directory / f"{name}.dcm")
    return directory


def test_caption_writes_record_per_figure_or_study(run_caption, directory):
    status, out, err = run_caption(directory, "--format", "jsonl")
    valid, blank, cut, study = map(json.loads, out.splitlines())
    assert status == 1 and "4 figures: 2 read, 1 refused, 1 unreadable" in err
    assert list(valid) == [
        "id",
        "images",
        "status",
        "reason",
        "model",
        "caption",
        "concepts",
        "attributes",
        "notice",
    ]
    assert valid["attributes"]["region"] == {
        "value": "abdomen",
        "probability": pytest.approx(1, abs=0.1),
        "stated": True,
    }
    assert "sequence" not in valid["attributes"]
    assert {"cui": CT, "name": "CT", "probability": pytest.approx(1, abs=0.1)} in valid["concepts"]
    assert (blank["status"], blank["caption"], blank["concepts"]) == ("refused", None, [])
    assert blank["reason"].endswith("blank.jpg: a blank image") and cut["status"] == "error"
    assert (study["id"], len(study["images"])) == ("1.2", 2)


def test_caption_writes_text_and_csv(run_caption, directory):
    text = run_caption(directory)[1]
    assert f"Caption:  {KINDS[0][0]}\n" in run_caption(directory / "a.png", "--style", "full")[1]
    assert "Caption:  Axial CT of the abdomen.\nConcepts: " in text and "Status:   REFUSED" in text
    assert text.count("not a medical device") == 1
    for _ in range(2):  # its own results are not taken for a figure
        run_caption(directory, "--format", "csv", "--out", directory / "out.csv")
    rows = list(csv.DictReader(io.StringIO((directory / "out.csv").read_text())))
    assert len(rows) == 4 and set(rows[0]["concepts"].split(";")) == set(KINDS[0][1])
    assert rows[0]["attributes"] == "modality=CT;region=abdomen;plane=axial"


@pytest.mark.parametrize("year", [2023, 2024, 2026])
def test_imageclef_format_writes_scorable_full_captions(run_caption, directory, year):
    status, out, _ = run_caption(directory, "--format", "imageclef", "--year", year, "--out", directory)
    captions, concepts = get_run_paths(directory)
    lines = [line.replace("|", ",").split(",") for line in concepts.read_text().splitlines()[year > 2023 :]]
    assert (status, out) == (1, "")
    assert [(name, bool(cuis)) for name, cuis in lines] == [
        *(("a", True), ("blank", False), ("cut", False), ("s1", True), ("s2", True))
    ]
    references = dict(
        zip(["a", "blank", "cut", "s1", "s2"], [KINDS[n] for n in (0, 0, 0, 1, 2)], strict=True)
    )
    scored = wetread.score(
        "concepts", concepts, {name: cuis for name, (_, cuis) in references.items()}, samples=0
    )
    assert scored.scores["concept F1"] == pytest.approx(3 / 5)
    scored = wetread.score(
        "captions", captions, {name: text for name, (text, _) in references.items()}, samples=0
    )
    assert 2 / 5 < scored.scores["ROUGE-1"] < 3 / 5


def test_series_uses_middle_slice_or_frame(train_figure_recipe, run_caption, tmp_path):
    model = wetread.load(train_figure_recipe("figures"))
    for instance_number, number in ((2, 43), (1, 40), (3, 41)):
        dataset = create_dicom(
            draw_figure(number),
            StudyInstanceUID="1.2",
            SeriesInstanceUID="1.3",
            InstanceNumber=instance_number,
        )
        save_dicom(dataset, tmp_path / "series" / f"{number}.dcm")
    reading = model.read(tmp_path / "series")
    assert ULTRASOUND in reading.cuis and reading.images[0].endswith("43.dcm")

    frames = create_dicom(draw_figure(40), NumberOfFrames=3)
    frames.PixelData = np.stack([draw_figure(number) for number in (40, 41, 42)]).tobytes()
    assert MRI in model.read(frames).cuis and X_RAY in model.read(frames, frame=2).cuis
    status, out, _ = run_caption(save_dicom(frames, tmp_path / "frames.dcm"), "--frame", 3)
    assert status == 1 and "has no frame 3" in out


def test_dicom_header_overrides_modality(train_figure_recipe):
    reading = wetread.load(train_figure_recipe("figures")).read(create_dicom(draw_figure(40), Modality="MR"))
    assert MRI in reading.cuis and CT not in reading.cuis
    assert "MRI" in reading.caption and "CT" not in reading.caption


def test_printed_text_is_opt_in_and_never_written(run_caption, directory, monkeypatch):
    read = []
    monkeypatch.setattr(
        "wetread.inference.figures.model.read_printed_text", lambda i: read.append(i) or "Jo Smith"
    )
    run_caption(directory / "a.png")
    assert not read
    status, *streams = run_caption(directory / "a.png", "--printed-text", "--format", "jsonl")
    assert (status, len(read)) == (0, 1) and "smith" not in "".join(streams).lower()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--format", "imageclef"], "go together"),
        (["--year", "2024"], "go together"),
        (["--style", "brief", "--printed-text"], "use --style full"),
        (["--format", "imageclef", "--year", "2024", "--out", "a.png"], "expected a directory"),
        (["--out", "a.png"], "would overwrite"),
    ],
)
def test_caption_rejects_invalid_arguments(run_caption, directory, monkeypatch, arguments, cause):
    monkeypatch.chdir(directory)
    status, out, err = run_caption("a.png", *arguments)
    assert (status, out) == (2, "") and cause in err


def test_commands_reject_model_of_other_task(run_command, train_figure_recipe, example_path):
    status, _, err = run_command("report", example_path, "--model", train_figure_recipe("figures"))
    assert status == 2 and "use it with wetread caption" in err
    status, _, err = run_command("caption", example_path, "--model", "chest")
    assert (status, err) == (
        2,
        "wetread: chest: is a chest model, which writes reports; use it with wetread report\n",
    )


def test_load_rejects_inconsistent_config(train_figure_recipe, tmp_path):
    directory = shutil.copytree(train_figure_recipe("figures"), tmp_path / "model")
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps(config | {"vocabulary": []}))
    with pytest.raises(wetread.InputError, match="the vocabulary does not fit"):
        wetread.load(directory)
