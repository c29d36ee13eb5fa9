"""Small synthetic versions of the files that the manual's examples name."""

import csv
import json
import shutil

import PIL.Image

from support.manual import ROOT
from support.training.chest_data import REPORTS, draw_chest

_SPLITS = ["train"] * 24 + ["val"] * 2 + ["test"] * 4
_CUIS = ("C0040405", "C0040405;C0817096")


def populate_workspace(directory, chest_pixels):
    shutil.copytree(ROOT / "examples", directory / "examples")
    (directory / "iu-xray").mkdir()
    studies = {split: [] for split in _SPLITS}
    for number, split in enumerate(_SPLITS):
        _save_image(directory / f"iu-xray/images/CXR{number}_IM-{number}/0.png", chest_pixels, number)
        name = f"CXR{number}_IM-{number}"
        studies[split].append({"id": name, "report": REPORTS[number % 2], "image_path": [f"{name}/0.png"]})
    (directory / "iu-xray/annotation.json").write_text(json.dumps(studies))

    for number in range(4):
        _save_image(directory / f"nih/images/{number}.png", chest_pixels, 100 + number)
    nih_rows = [(f"{number}.png", ("No Finding", "Effusion")[number % 2], number) for number in range(4)]
    _write_table(
        directory / "nih/Data_Entry_2017.csv", ("Image Index", "Finding Labels", "Patient ID"), nih_rows
    )
    (directory / "nih/train_val_list.txt").write_text("0.png\n1.png\n")
    (directory / "nih/test_list.txt").write_text("2.png\n3.png\n")

    image_names = ("archive/a", "more/b", "figures/c", "test/d", "images/frontal", "images/lateral")
    for number, name in enumerate(image_names):
        _save_image(directory / f"{name}.png", chest_pixels, 200 + number)
    for name in ("archive/chest.dcm", "images/1.dcm", "images/2.dcm"):
        shutil.copy(directory / "examples/chest.dcm", directory / name)
    # Calibration needs at least ten studies with an effusion and ten without.
    study_rows = [
        (study["id"], f"iu-xray/images/{study['id']}/0.png", study["report"], "val")
        for study in studies["train"]
    ]
    for name in ("studies", "reviewed"):
        _write_table(directory / f"{name}.csv", ("id", "path", "report", "split"), study_rows[:20])

    test_rows = [(study["id"], study["report"]) for study in studies["test"]]
    for name, header in {
        "drafts": ("id", "report"),
        "other-drafts": ("id", "report"),
        "reports": ("id", "findings"),
        "cvt2distilgpt2_test_reports": ("dicom_id", "report"),
    }.items():
        _write_table(directory / f"{name}.csv", header, test_rows)
    for name in ("run", "train_concepts", "valid_concepts"):
        _write_table(directory / f"{name}.csv", ("ID", "CUIs"), enumerate(_CUIS))


def _save_image(path, chest_pixels, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(draw_chest(chest_pixels, number)).save(path)


def _write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
