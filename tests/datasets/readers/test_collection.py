"""Several data sets under one `splits.csv`."""

import json

import pytest

from wetread.datasets import read_dataset, read_datasets
from wetread.errors import InputError

TABLES = {
    "nih/Data_Entry_2017.csv": "Image Index,Finding Labels,Patient ID\na.png,No Finding,1\nb.png,Edema,2\n"
    "unlisted.png,Edema,3\n",
    "siim/train-rle.csv": "ImageId,EncodedPixels\ns,5 3\n",
    "rsna/stage_2_train_labels.csv": "patientId,x,y,width,height,Target\nr,0,0,512,512,1\nNormal-1,,,,,0\n",
}
ROWS = [
    "nih/a.png,val,",
    "nih/b.png,train,",
    "siim/s.png,val,nih/a.png",
    "rsna/r.png,val,siim/s.png",
    "rsna/Normal-1.png,train,nih/b.png",
    "children/Normal-1.png,test,",
    "large/1_IM-1-1.png,train,",
]


@pytest.fixture
def write_collection(write_tree):
    def write_files(*extra_rows):
        files = TABLES | {"splits.csv": "\n".join(["path,split,duplicate_of", *ROWS, *extra_rows])}
        images = ["nih/unlisted.png", *(row.partition(",")[0] for row in ROWS)]
        files = dict.fromkeys(images, "") | files
        return write_tree({f"all/{name}": text for name, text in files.items()}) / "all"

    return write_files


def test_read_collection_merges_copies(write_collection):
    dataset = read_dataset(write_collection("nih/missing.png,train,"))
    merged, normal, child, unlabeled = dataset.examples
    assert [(example.source, example.patient, example.split) for example in dataset.examples] == [
        ("nih", "nih/1", "val"),
        ("nih", "nih/2", "train"),
        ("children", "children/Normal-1", "test"),
        ("iu-xray", "large/1", "train"),
    ]
    assert merged.reference == {"Pneumothorax": "present", "Lung Opacity": "present", "No Finding": "absent"}
    assert merged.labels.items() >= {**merged.reference, "Cardiomegaly": "absent"}.items()
    assert merged.duplicate_sources == ("siim", "rsna")
    (image,) = merged.images
    assert (image.path.name, len(image.boxes), image.decode_mask("Pneumothorax").sum()) == ("a.png", 1, 3)
    assert (normal.labels["Edema"], normal.labels["No Finding"], normal.reference) == (
        "absent",
        "present",
        None,
    )
    assert (child.is_child, child.labels, unlabeled.labels) == (True, {}, {})
    assert dataset.missing_images == ("nih/missing.png",)
    assert "does not list them: 1 (unlisted)" in dataset.notes[-1]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["nih/c.png,test,nih/b.png"], "is in test, but is a duplicate of"),
        (["nih/c.png,test,nih/d.png"], "which is not listed"),
        (["nih/c.png,test,nih/d.png", "nih/d.png,test,nih/c.png"], "leads back to itself"),
        (["nih/a.png,test,"], "is repeated"),
        (["../c.png,test,"], "is not in a subdirectory"),
        (["other/c.png,test,"], "is not a directory"),
    ],
)
def test_read_collection_rejects_invalid_splits_table(write_collection, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write_collection(*rows))


def test_read_datasets_moves_iu_xray_images_to_their_reports(write_collection, write_tree):
    annotation = json.dumps({"test": [{"id": "CXR1_IM-1", "report": "Clear."}]})
    root = write_tree({"iu/annotation.json": annotation}, ["iu/CXR1_1_IM-1-1.jpg", "iu/CXR1_1_IM-1-2.jpg"])
    collection, iu_xray = read_datasets([write_collection(), root / "iu"])
    (study,) = iu_xray.split("test")
    assert [image.path for image in study.images] == [
        root / "all/large/1_IM-1-1.png",
        root / "iu/CXR1_1_IM-1-2.jpg",
    ]
    assert [example.source for example in collection.examples] == ["nih", "nih", "children"]


def test_read_collection_merges_real_copies(pretraining_data, tmp_path):
    root = pretraining_data
    header, *rows = (root / "splits.csv").read_text().splitlines()
    copy_rows = [row for row in rows if row.startswith("rsna/") and ",train,siim/" in row][:40]
    original_rows = [f"{row.split(',')[2]},train," for row in copy_rows]
    (tmp_path / "splits.csv").write_text("\n".join([header, *copy_rows, *original_rows]))
    for row in ["siim/train-rle.csv", "rsna/stage_2_train_labels.csv", *copy_rows, *original_rows]:
        path = row.split(",")[0]
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).symlink_to(root / path)
    examples = read_dataset(tmp_path).examples
    assert [(example.source, example.duplicate_sources) for example in examples] == [("siim", ("rsna",))] * 40
    for example in examples:
        assert example.age and example.sex and example.position
        assert bool(example.images[0].boxes) == example.labels["Lung Opacity"].positive
        assert bool(example.images[0].masks) == example.labels["Pneumothorax"].positive
