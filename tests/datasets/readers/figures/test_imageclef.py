"""ImageCLEF Caption in each of its releases."""

import pytest

from wetread.datasets import read_caption_texts, read_dataset
from wetread.errors import InputError


def test_read_imageclef_release_2018(write_tree):
    names = [f"BMRI2015-47.{number:03}" for number in range(100)]
    files = {
        "CaptionPredictionTraining2018-Captions.csv": "".join(f'{name}\t"Open, {name}\n' for name in names),
        "ConceptDetectionTraining2018-Concepts.csv": f"{names[0]}\tC1;C2\n{names[1]}\t\n",
    }
    dataset = read_dataset(write_tree(files, [f"CaptionTraining2018/{name}.jpg" for name in names]))
    assert [(example.images[0].path.stem, example.caption) for example in dataset.examples] == [
        (n, f'"Open, {n}') for n in names
    ]
    assert [example.concepts for example in dataset.examples[:2]] == [("C1", "C2"), ()]
    assert {example.split for example in dataset.examples} == {"train", "val", "test"}


def test_read_imageclef_release_2023(write_tree):
    prefix = "ImageCLEFmedical_Caption_2023_"
    files = {
        f"{prefix}caption_prediction_train_labels.csv": f"ID\tcaption\n"
        f'{prefix}train_1\t"A ""delta"", axial"\n',
        f"{prefix}concept_detection_train_labels.csv": f"ID\tcuis\n{prefix}train_1\tC1;C2\n",
        f"{prefix}concept_detection_valid_labels.csv": f"ID\tcuis\n{prefix}valid_1\tC1\n",
        f"{prefix}cui_mapping.csv": "C1\tTomography, X-Ray\n",
    }
    dataset = read_dataset(write_tree(files, [f"train/{prefix}train_1.jpg", f"valid/{prefix}valid_1.jpg"]))
    assert [(example.split, example.caption, example.concepts) for example in dataset.examples] == [
        ("train", 'A "delta", axial', ("C1", "C2")),
        ("val", None, ("C1",)),
    ]
    assert (dataset.name, dataset.concept_names) == ("imageclef", {"C1": "Tomography, X-Ray"})
    assert "Caption 2023" in dataset.credit


def test_read_imageclef_release_2025(write_tree):
    prefix = "ImageCLEFmedical_Caption_2025_"
    files = {f"{p}/{p}/{p}_captions.csv": f"ID,Caption\n{prefix}{p}_0,CT\n" for p in ("train", "valid")}
    files["cui_names.csv"] = "CUI,Name\nC1,Chest\nC2,Name nicht gefunden\n"
    dataset = read_dataset(write_tree(files, [f"{p}/{p}/{prefix}{p}_0.jpg" for p in ("train", "valid")]))
    assert ([example.split for example in dataset.examples], dataset.concept_names) == (
        ["train", "val"],
        {"C1": "Chest"},
    )
    assert "Caption 2025" in dataset.credit


def test_read_imageclef_single_table_for_all_splits(write_tree):
    train, valid = (f"ImageCLEFmedical_Caption_2026_{part}_0" for part in ("train", "valid"))
    files = {
        "captions.csv": f"ID,Caption\n{valid},MRI\n{train},CT\n",
        "concepts.csv": f"ID,CUIs\n{train},C1;C2\n",
        "concepts_manual.csv": f"ID,CUIs\n{train},C1\n",
    }
    dataset = read_dataset(write_tree(files, [f"images/{train}.jpg", f"images/{valid}.jpg"]))
    assert [(example.split, example.caption, example.concepts) for example in dataset.examples] == [
        ("train", "CT", ("C1", "C2")),
        ("val", "MRI", ()),
    ]
    assert dataset.manual_concepts == {"C1"}


def test_read_imageclef_rejects_user_table(write_tree):
    with pytest.raises(InputError, match="give the table, not its directory"):
        read_dataset(write_tree({"captions.csv": "id,path,caption\n1,a.png,CT\n"}, ["a.png"]))


def test_read_imageclef_real_tables(shared_data):
    figures = read_caption_texts(shared_data / "imageclef2023")
    assert (len(figures), sum(bool(example.concepts) for example in figures)) == (2000, 2000)
    assert not any(example.caption.startswith('"') for example in figures)


@pytest.mark.parametrize("prefix", ["", "data/", "download/data/"])
def test_read_imageclef_directory_for_each_split(write_tree, prefix):
    files = {
        "train/captions.csv": "ID,Caption\nF1,CT\n",
        "train/concepts.csv": "ID,CUIs\nF1,C1;C2\n",
        "valid/captions.csv": "ID,Caption\nF2,MRI\n",
        "valid/concepts_manual.csv": "ID,CUIs\nF2,C1\n",
        "train/images/F1.jpg": "",
        "valid/images/F2.jpg": "",
    }
    dataset = read_dataset(write_tree({prefix + name: text for name, text in files.items()}))
    assert [(example.split, example.caption, example.concepts) for example in dataset.examples] == [
        ("train", "CT", ("C1", "C2")),
        ("val", "MRI", ()),
    ]
    assert dataset.manual_concepts == {"C1"}
