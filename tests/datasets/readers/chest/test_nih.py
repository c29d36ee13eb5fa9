"""NIH ChestX-ray14: its labels, split lists and boxes."""

import pytest

from wetread.datasets import read_dataset
from wetread.errors import InputError
from wetread.observations import State

HEADER = "Image Index,Finding Labels,Patient ID,Patient Age,Patient Gender\n"
EXPERT_HEADER = (
    "Image ID,Abnormal,Cardiomegaly,Atelectasis,Effusion,Infiltration,Mass,Nodule,Pneumonia,Pneumothorax,"
    "Consolidation,Edema,Pleural Thickening\n"
)


@pytest.fixture
def read_nih_rows(write_tree):
    def read(rows, files=None):
        table = {"Data_Entry_2017.csv": HEADER + "\n".join(rows)}
        images = [f"images_001/images/{row.split('.')[0]}.jpg" for row in rows]
        return read_dataset(write_tree(table | (files or {}), images))

    return read


def get_present_names(labels):
    return {name for name, state in labels.items() if state is State.PRESENT}


def test_read_nih_maps_labels(read_nih_rows):
    normal, abnormal, hernia = read_nih_rows(
        ["a.png,No Finding,1,058Y,F", "b.png,Mass|Effusion|Pleural_Thickening,2,414,M", "c.png,Hernia,3,6,"]
    ).examples
    assert get_present_names(normal.labels) == {"No Finding"}
    assert get_present_names(abnormal.labels) == {
        "Lung Lesion",
        "Mass",
        "Lung Opacity",
        "Pleural Effusion",
        "Pleural Other",
    }
    assert abnormal.labels["No Finding"] is State.ABSENT
    assert not {"Enlarged Cardiomediastinum", "Fracture", "Support Devices"} & set(normal.labels)
    assert (len(normal.labels), len(hernia.labels), get_present_names(hernia.labels)) == (
        16,
        15,
        {"Hiatal Hernia"},
    )
    assert [(example.age, example.sex) for example in (normal, abnormal, hernia)] == [
        (58, "F"),
        (None, "M"),
        (6, None),
    ]


def test_read_nih_follows_lists_and_keeps_expert_labels_to_test(read_nih_rows):
    names = [f"{number}.png" for number in range(300)]
    dataset = read_nih_rows(
        [f"{name},No Finding,{number // 2},50,F" for number, name in enumerate([*names, "unlisted.png"])],
        {
            "test_list.txt": "0.png\n1.png\n",
            "train_val_list.txt": "\n".join(names[2:]),
            "expert_labels.csv": EXPERT_HEADER + "".join(f"{n}.png,YES,YES{',NO' * 10}\n" for n in (0, 2)),
        },
    )
    assert [example.id for example in dataset.split("test")] == ["0", "1"]
    assert 15 <= len(dataset.split("val")) <= 45
    assert {
        example.id: get_present_names(example.reference) for example in dataset.examples if example.reference
    } == {"0": {"Cardiomegaly"}}
    assert dataset.notes == ("Images left out because neither split list has them: 1 (unlisted)",)


@pytest.mark.parametrize(
    ("label", "train_val", "cause"),
    [
        ("Edema", "b.png", 'the patient "1" is in both test and'),
        ("Edema", "a.png\nb.png", 'the study "a" is in both train and test'),
        ("Oedema", "b.png", 'line 3: unknown label "Oedema"'),
    ],
)
def test_read_nih_rejects_leaks_and_unknown_labels(read_nih_rows, label, train_val, cause):
    lists = {"test_list.txt": "a.png", "train_val_list.txt": train_val}
    with pytest.raises(InputError, match=cause):
        read_nih_rows(["a.png,Edema,1,50,F", f"b.png,{label},1,50,F"], lists)


def test_read_nih_real_set(shared_data):
    dataset = read_dataset(shared_data / "nih")
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [2716, 248, 598]
    references = [example.reference for example in dataset.examples if example.reference]
    assert (len(references), dataset.reference_name, dataset.notes) == (386, "radiologists", ())
    assert sum("No Finding" in get_present_names(labels) for labels in references) == 116
    assert sum("Pneumothorax" in get_present_names(labels) for labels in references) == 64


@pytest.mark.parametrize("images", ["images", "images_001/images", "images/images"])
def test_read_nih_accepts_full_releases(write_tree, images):
    header = (
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Sex,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],\n"
    )
    rows = (
        "00000001_000.png,Edema,0,1,57,M,PA,2682,2749,0.1,0.1,\n00000003_000.png,Hernia,0,3,81,F,AP,1,1,1,1\n"
    )
    files = {
        "Data_Entry_2017.csv": "superseded",
        "Data_Entry_2017_v2020.csv": header + rows,
        "train_val_list.txt": "00000001_000.png",
        "test_list.txt": "00000003_000.png\r\n",
    }
    dataset = read_dataset(write_tree(files, [f"{images}/0000000{n}_000.png" for n in (1, 3)]))
    assert [(example.patient, example.split, example.sex) for example in dataset.examples] == [
        ("1", "train", "M"),
        ("3", "test", "F"),
    ]


@pytest.mark.parametrize("lists", [{"test_list.txt": "b.png"}, {"train_val_list.txt": "a.png"}])
def test_read_nih_infers_missing_list(read_nih_rows, lists):
    dataset = read_nih_rows(["a.png,Edema,1,50,F", "b.png,Edema,2,50,F"], lists)
    assert [example.split for example in dataset.examples] == ["train", "test"]


def test_read_nih_converts_boxes_to_fractions(read_nih_rows):
    table = "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
    table += "a.png,Mass,256,512,128,600\na.png,Infiltrate,0,0,512,256\n"
    boxed, unboxed = read_nih_rows(
        ["a.png,Mass,1,50,F", "b.png,Mass,2,50,F"], {"BBox_List_2017.csv": table}
    ).examples
    boxes = [(item.finding, item.box) for item in boxed.images[0].boxes]
    assert boxes == [("Lung Lesion", (0.25, 0.5, 0.375, 1)), ("Lung Opacity", (0, 0, 0.5, 0.25))]
    assert [box.subtype for box in boxed.images[0].boxes] == ["Mass", None]
    assert unboxed.images[0].boxes == ()


@pytest.mark.parametrize("separator", ["_", "/"])
def test_read_nih_accepts_google_file_names(read_nih_rows, separator):
    header = "Image Index,Fracture,Pneumothorax,Airspace opacity,Nodule or mass\n"
    files = {
        "test_list.txt": "b.png",
        f"four_findings_expert_labels{separator}validation_labels.csv": header + "a.png,NO,YES,NO,NO\n",
        f"four_findings_expert_labels{separator}test_labels.csv": header + "b.png,YES,NO,NO,NO\n",
        f"all_findings_expert_labels{separator}test_labels.csv": EXPERT_HEADER
        + f"b.png,YES,YES{',NO' * 10}\n",
    }
    relabeled, test = read_nih_rows(["a.png,Nodule|Edema,1,50,F", "b.png,Edema,2,50,F"], files).examples
    assert get_present_names(relabeled.labels) == {"Pneumothorax"}
    assert "Edema" not in relabeled.labels
    assert {"Pneumothorax", "Nodule"} <= set(relabeled.expert_labels)
    assert "Cardiomegaly" not in relabeled.expert_labels
    assert get_present_names(test.reference) == {"Cardiomegaly", "Fracture"}
    assert get_present_names(test.labels) == {"Edema", "Lung Opacity"}
