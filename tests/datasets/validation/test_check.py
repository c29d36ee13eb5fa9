"""`wetread data check`."""

import json
import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import wetread


def create_image(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 8), dtype=np.uint8)
    return PIL.Image.fromarray(coarse).resize((128, 128), PIL.Image.Resampling.BICUBIC)


@pytest.fixture
def write_table(tmp_path):
    for seed, name in enumerate("abcd"):
        create_image(seed).save(tmp_path / f"{name}.png")

    def write(text):
        (tmp_path / "data.csv").write_text(text)
        return tmp_path / "data.csv"

    return write


def test_check_data_counts_contents(run_command, write_table):
    path = write_table(
        "id,patient,path,view,split,report,Edema,concepts\n1,p,a.png,PA,train,Mild cardiomegaly.,,C1\n"
        "1,p,b.png,LL,train,,,\n2,p,c.png,,train,,-1,C1;C2\n3,q,d.png,AP,test,,0,\n"
    )
    status, out, _ = run_command("data", "check", path, "--format", "json")
    train = json.loads(out)["splits"]["train"]
    assert (status, train["studies"], train["patients"], train["images"], train["reports"]) == (0, 2, 1, 3, 1)
    assert (train["views"], train["concepts"]) == (
        {"frontal": 1, "lateral": 1, "unknown": 1},
        {"C1": 2, "C2": 1},
    )
    assert train["labels"]["Edema"] == {"present": 0, "uncertain": 1, "absent": 1, "masked": 0}
    assert train["labels"]["Cardiomegaly"] == {"present": 1, "uncertain": 0, "absent": 0, "masked": 1}
    status, out, _ = run_command("data", "check", path)
    assert "Edema 1 50.0% - 0 0.0%" in " ".join(out.split()) and out.endswith("No faults found.\n")


def test_check_data_reports_every_fault(run_command, write_table, tmp_path):
    shutil.copy(tmp_path / "a.png", tmp_path / "copy.png")
    create_image(1).resize((90, 90)).save(tmp_path / "small.jpg", quality=70)
    (tmp_path / "cut.png").write_bytes((tmp_path / "d.png").read_bytes()[:200])
    path = write_table(
        "id,patient,path,split\n1,p,a.png,train\n2,q,b.png,val\n3,p,copy.png,test\n4,r,small.jpg,test\n"
        "5,s,c.png,train\n6,t,c.png,val\n7,u,gone\x1b.png,train\n8,v,cut.png,train\n8,v,d.png,test\n"
    )
    result = wetread.check_data(path)
    assert [(leak.kind, leak.name) for leak in result.leaks] == [
        ("study", "8"),
        ("patient", "p"),
        ("patient", "v"),
        ("image", str(tmp_path / "c.png")),
    ]
    pairs = [
        (str(tmp_path / one), str(tmp_path / two))
        for one, two in [("a.png", "copy.png"), ("b.png", "small.jpg")]
    ]
    assert [(item.image, item.other_image) for item in result.duplicates] == pairs
    assert (list(result.unreadable_images), result.studies_without_images) == (
        [str(tmp_path / "cut.png")],
        ["7"],
    )
    assert [item.image for item in wetread.check_data(path, quick=True).duplicates] == [pairs[0][0]]
    status, out, _ = run_command("data", "check", path)
    assert status == 1 and 'the patient "p" is in both train and test' in out
    assert "Missing images: 1" in out and "\x1b" not in out


def test_check_data_reports_public_set_without_images(run_command, tmp_path):
    (tmp_path / "Data_Entry_2017.csv").write_text("Image Index,Finding Labels,Patient ID\na.png,Edema,1\n")
    for name in ("test_list.txt", "train_val_list.txt"):
        (tmp_path / name).write_text("a.png")
    status, out, _ = run_command("data", "check", tmp_path)
    assert status == 1 and "No study has an image." in out and 'the study "a" is in both' in out
    assert run_command("data", "check", tmp_path, "--out", tmp_path / "test_list.txt")[0] == 2
    assert run_command("data", "check", tmp_path / "absent")[0] == 2


def test_check_data_names_columns_and_finds_leak_by_synonym(run_command, write_table):
    path = write_table("path,MRN,split,Effusion,Ward,Goiter\na.png,7,train,1,A,1\nb.png,7,test,0,B,0\n")
    status, out, _ = run_command("data", "check", path, "--labels", "Goiter")
    assert status == 1 and 'the patient "7" is in both train and test' in out
    assert '"MRN" as patient, "Effusion" as Pleural Effusion' in out and 'names them: "Ward"\n' in out
    assert "Goiter 1 100.0% - 0 0.0%" in " ".join(out.split())


def test_check_data_accepts_dataframe(write_table, tmp_path):
    result = wetread.check_data(pd.DataFrame({"path": [tmp_path / "a.png"], "split": "val", "Ward": "A"}))
    assert (result.ok, result.splits["val"].images, result.ignored_columns) == (True, 1, ("Ward",))
