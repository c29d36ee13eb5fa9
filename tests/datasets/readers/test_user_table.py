"""A user's own table."""

import re

import numpy as np
import pandas as pd
import PIL.Image
import pytest

from wetread.datasets import Example, ExampleImage, read_dataset
from wetread.datasets.labels import check_labels_present
from wetread.errors import InputError, WetreadError
from wetread.observations import State


@pytest.fixture
def read_csv_text(write_tree):
    return lambda text: read_dataset(
        write_tree({"data.csv": text}, ["a.png", "b.png", "x/c.png"]) / "data.csv"
    )


def test_read_user_table_groups_rows_by_id(read_csv_text, tmp_path):
    dataset = read_csv_text(
        "ID,Path,Patient,View,Split,Report,Tags,Edema,pleural_effusion,Fracture,Age,Sex\n"
        "007,a.png,p,PA,Validation,Wet.,x; y,1.0,,,61,female\n"
        "007,x\\c.png,,LL,,,,1,-1,,,\n"
        "007,gone.png,p,oblique,dev,Wet.,,,,,,\n"
    )
    assert dataset.examples == (
        Example(
            id="007",
            source="table",
            patient="p",
            split="val",
            images=(
                ExampleImage(tmp_path / "a.png", "frontal"),
                ExampleImage(tmp_path / "x/c.png", "lateral"),
            ),
            findings="Wet.",
            labels={"Edema": State.PRESENT, "Pleural Effusion": State.UNCERTAIN},
            tags=("x", "y"),
            age=61,
            sex="F",
            position="PA",
        ),
    )
    assert "gone.png" in dataset.notes[0] and "oblique" in dataset.notes[1]


def test_read_user_table_defaults_to_one_study_per_image(read_csv_text):
    (example,) = read_csv_text("path,findings,impression,caption,concepts\na.png,F.,I.,CT,C1;C2\n").examples
    assert (example.id, example.patient, example.findings, example.impression) == (
        "a.png",
        "a.png",
        "F.",
        "I.",
    )
    assert (example.caption, example.concepts, example.labels) == ("CT", ("C1", "C2"), {})


@pytest.mark.parametrize(
    ("state", "codes"),
    [
        (State.PRESENT, ["1", "1.0", "1,0", "Present", "Yes", "TRUE"]),
        (State.ABSENT, ["0", "0.0", "absent", "no", "False"]),
        (State.UNCERTAIN, ["-1", "-1.0", "UNCERTAIN"]),
        (None, ["", "NA", "NaN", "not assessed"]),
    ],
)
def test_read_user_table_parses_label_codes(read_csv_text, state, codes):
    for code in codes:
        assert read_csv_text(f"path;Edema\na.png;{code}\n").examples[0].labels.get("Edema") is state


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,Edema\na.png,10", 'line 2: unknown code "10" for Edema'),
        ("path,Edema\na.png,0.5", 'line 2: unknown code "0.5" for Edema'),
        ("path,split\na.png,holdout", 'line 2: unknown split "holdout"'),
        ("path,split\na.png,train\nb.png,", 'line 3: the study "b.png" has no split'),
        ("id,path\n1,", 'line 2: the cell "path" is empty'),
        ("id,path,report\n1,a.png,A\n1,b.png,B", 'line 3: the study "1" has another "report" on line 2'),
        ("id,path,Edema\n1,a.png,1\n1,b.png,0", 'line 3: the study "1" has Edema as both present and absent'),
        ("id,path,split\n1,a.png,train\n1,b.png,test", 'the study "1" is in both train and test'),
        ("patient,path,split\np,a.png,train\np,b.png,test", 'the patient "p" is in both train and test'),
        ("path,split\na.png,train\nx/../a.png,test", r'the image ".*a\.png" is in both train and test'),
    ],
)
def test_read_user_table_names_line_of_error(read_csv_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_csv_text(text)


def test_read_user_table_splits_report_into_sections(tmp_path):
    (tmp_path / "a.png").touch()
    report = "INDICATION: Cough. Pneumonia? FINDINGS: Lungs are clear. IMPRESSION: Normal."
    (tmp_path / "data.csv").write_text(f"path,report\na.png,{report}\n")
    (example,) = read_dataset(tmp_path / "data.csv").examples
    assert (example.findings, example.impression) == ("Lungs are clear.", "Normal.")


@pytest.mark.parametrize(
    ("cell", "years"),
    [("58", 58), ("058Y", 58), ("58 years", 58), ("7,5", 7.5), ("90+", 90), ("6 months", 0.5), ("old", None)],
)
def test_read_user_table_parses_ages(read_csv_text, cell, years):
    dataset = read_csv_text(f"path;age\na.png;{cell}\n")
    assert dataset.examples[0].age == years
    assert any("Ages" in note for note in dataset.notes) == (years is None)


@pytest.mark.parametrize(
    "column", ["PatientID", "subject_id", "study_id", "MRN #", "Patient-ID", "AccessionNumber"]
)
def test_read_user_table_groups_by_patient_synonym(write_tree, column):
    files = [f"{n}.png" for n in range(30)]
    rows = "".join(f"{file},007,\"['C1', 'C2']\"\n" for file in files)
    examples = read_dataset(
        write_tree({"data.csv": f"path,{column},CUIs\n{rows}"}, files) / "data.csv"
    ).examples
    assert len({example.split for example in examples}) == 1
    assert (examples[0].patient, examples[0].concepts) == ("007", ("C1", "C2"))


@pytest.mark.parametrize(
    ("codes", "age"),
    [("1.0;0.0;-1.0", "58.0"), ("1,00;0;\N{MINUS SIGN}1", "058Y"), ("1.000e+00;0E+00;-1E+00", "5.8E+01")],
)
def test_read_user_table_accepts_spreadsheet_export(tmp_path, codes, age):
    (tmp_path / "Bilder ä").mkdir()
    (tmp_path / "Bilder ä" / "a.png").touch()
    lines = [
        "\ufeffExport of May",
        "",
        "EDEMA;fracture;Pleural_Effusion; Report ;Tags;Age;Path;ID",
        ";;;",
        f'{codes};"Edema;\r\nno fracture.";Lung\N{NO-BREAK SPACE}Edema;{age};Bilder ä\\a.png;007',
    ]
    (tmp_path / "data.csv").write_bytes("\r\n".join(lines).encode())
    (study,) = read_dataset(tmp_path / "data.csv").examples
    assert (study.id, study.age, study.tags) == ("007", 58, ("Lung Edema",))
    assert study.findings.split() == ["Edema;", "no", "fracture."]
    assert study.images[0].path == tmp_path / "Bilder ä" / "a.png"
    assert study.labels == {"Edema": "present", "Fracture": "absent", "Pleural Effusion": "uncertain"}


@pytest.mark.parametrize("code", ["2", "1E+01", "10", "0.5", "None"])
def test_read_user_table_rejects_non_label_number(tmp_path, code):
    (tmp_path / "data.csv").write_text(f"path,Edema\na.png,{code}\n")
    with pytest.raises(InputError, match=re.escape(f'line 2: unknown code "{code}" for Edema')):
        read_dataset(tmp_path / "data.csv")


def test_read_user_table_reads_boxes_and_position(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.png").touch()
    rows = [
        "s,a.png,LAT,",
        's,b.png,a.p.,"pleural_effusion 0,5 .5 1 1; Edema 0, 0, 0.5, 1"',
        "s,b.png,,Edema .5 0 1 1",
    ]
    (tmp_path / "data.csv").write_text("\n".join(["id,path,view,boxes", *rows]))
    (study,) = read_dataset(tmp_path / "data.csv").examples
    lateral, frontal = study.images
    assert (study.position, lateral.boxes, frontal.view) == ("AP", (), "frontal")
    assert [item.finding for item in frontal.boxes] == ["Pleural Effusion", "Edema", "Edema"]
    assert [item.box for item in frontal.boxes[:2]] == [(0.5, 0.5, 1, 1), (0, 0, 0.5, 1)]


@pytest.mark.parametrize("box", ["Edema 10 10 200 200", "Edema 0.5 0 0.2 1", "Edema 0 0 1", "Tumour 0 0 1 1"])
def test_read_user_table_rejects_invalid_box(tmp_path, box):
    (tmp_path / "data.csv").write_text(f"path,boxes\na.png,{box}\n")
    with pytest.raises(InputError, match=f'line 2: the box .*"{box.split()[0]}'):
        read_dataset(tmp_path / "data.csv")


def test_read_user_table_names_renamed_and_ignored_columns(read_csv_text):
    dataset = read_csv_text(
        "File Name,MRN,Gender,Effusion,Mass,Nodule,Normal,Set,Edema,Oedema,Scanner\n"
        "a.png,7,F,1,0,1,maybe,A,0,1,X\n"
    )
    (example,) = dataset.examples
    assert (example.patient, example.sex, example.metadata["Scanner"]) == ("7", "F", "X")
    assert example.labels == {
        "Edema": "absent",
        "Pleural Effusion": "present",
        "Mass": "absent",
        "Nodule": "present",
        "Lung Lesion": "present",
    }
    assert dataset.renamed_columns == {
        "File Name": "path",
        "MRN": "patient",
        "Gender": "sex",
        "Effusion": "Pleural Effusion",
    }
    assert dataset.ignored_columns == ("Normal", "Set", "Oedema", "Scanner")
    assert all(
        f'"{name}"' in " ".join(dataset.notes)
        for name in (*dataset.renamed_columns, *dataset.ignored_columns)
    )


def test_read_user_table_reads_requested_labels_with_boxes_and_masks(write_tree):
    text = (
        "path,active_tb,Cavity,boxes,Active TB mask\n"
        "a.png,1,,active_tb 0 0 0.5 1; Cavity 0 0 1 1,mask.png\nb.png,,1,,\n"
    )
    directory = write_tree({"data.csv": text}, ["a.png", "b.png"])
    PIL.Image.fromarray(np.eye(2, dtype=bool)).save(directory / "mask.png")
    dataset = read_dataset(directory / "data.csv", labels=["Active TB", "Goiter"])
    labeled, masked = dataset.examples
    assert (labeled.labels, masked.labels, dataset.ignored_columns) == (
        {"Active TB": "present"},
        {},
        ("Cavity",),
    )
    assert [(box.finding, box.box) for box in labeled.images[0].boxes] == [("Active TB", (0, 0, 0.5, 1))]
    assert labeled.images[0].decode_mask("Active TB").tolist() == [[1, 0], [0, 1]]
    check_labels_present([dataset], ["Active TB"])
    with pytest.raises(WetreadError, match=r'label "Goiter".*Active TB, Cavity'):
        check_labels_present([dataset], ["Active TB", "Goiter"])
    (directory / "mask.png").unlink()
    with pytest.raises(InputError, match=r"line 2: .*mask\.png is not a file"):
        read_dataset(directory / "data.csv", labels=["Active TB"])


@pytest.mark.parametrize("suffix", [None, ".xlsx"])
def test_read_user_table_gives_same_examples_for_dataframe_and_workbook(
    read_csv_text, tmp_path, monkeypatch, suffix
):
    expected = read_csv_text(
        f"id,patient,path,Edema,age\n1,7,{tmp_path}/a.png,1,50.5\n2,,{tmp_path}/b.png,,\n"
    )
    source = frame = pd.read_csv(tmp_path / "data.csv")
    if suffix:
        source = tmp_path / f"data{suffix}"
        frame.to_excel(source)
    assert read_dataset(source) == expected
