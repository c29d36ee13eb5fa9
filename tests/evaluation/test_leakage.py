"""A model is not scored, and lends no classifier, on studies that it was trained on."""

import shutil
from collections import defaultdict

import numpy as np
import PIL.Image
import pytest
from support.scoring import REPORTS, make_reading, make_stub_model

import wetread
from wetread.datasets import read_dataset
from wetread.datasets.training_manifest import write_training_manifest

STUDY_COUNT = 16


def save_image(path, seed):
    pixels = np.random.default_rng(seed).integers(256, size=(12, 12), dtype=np.uint8)
    PIL.Image.fromarray(pixels).resize((96, 96), PIL.Image.Resampling.BICUBIC).save(path)


@pytest.fixture
def table_path(tmp_path):
    """A table without a split, with two studies for each patient."""
    for index in range(STUDY_COUNT):
        save_image(tmp_path / f"{index}.jpg", index)
    rows = (f"{index}.jpg,p{index // 2},{REPORTS[index % 2]}" for index in range(STUDY_COUNT))
    (tmp_path / "data.csv").write_text("\n".join(["path,patient,report", *rows]))
    return tmp_path / "data.csv"


@pytest.fixture
def make_model(tmp_path, table_path):
    """Create a stub model that was trained on the table, as split by a seed."""

    def create(seed, has_manifest=True):
        directory = tmp_path / f"model-{seed}"
        directory.mkdir()
        if has_manifest:
            write_training_manifest(directory, [read_dataset(table_path, seed)])
        model = make_stub_model(directory, defaultdict(make_reading))
        model.config.recipe.seed = seed
        return model

    return create


def get_test_ids(table_path, seed):
    return {example.id for example in read_dataset(table_path, seed).split("test")}


@pytest.fixture
def seeds(table_path):
    """Two seeds whose test splits are non-empty and disjoint."""
    splits = ((seed, ids) for seed in range(40) if (ids := get_test_ids(table_path, seed)))
    first_seed, first_ids = next(splits)
    return first_seed, next(seed for seed, ids in splits if ids.isdisjoint(first_ids))


def evaluate(table_path, *arguments, **options):
    """Return the number of scored studies, and their description."""
    result = wetread.evaluate(table_path, *arguments, samples=2, quiet=True, **options)
    return sum(result.statuses.values()), result.about["data"]


def test_evaluate_scores_whole_table_that_model_never_saw(table_path, make_model):
    model = make_model(0, has_manifest=False)
    write_training_manifest(model.folder, [])
    assert evaluate(table_path, model) == (
        STUDY_COUNT,
        "table, the 16 of 16 studies that are new to the model",
    )


@pytest.mark.parametrize("split", [None, "all"])
def test_evaluate_without_manifest_says_training_set_unknown(table_path, make_model, split):
    count, description = evaluate(table_path, make_model(0, has_manifest=False), split)
    assert count == STUDY_COUNT and "training set unknown" in description and "new" not in description


def test_evaluate_scores_held_out_part_of_training_table(table_path, make_model, seeds):
    assert (
        evaluate(table_path, make_model(seeds[0]))[0] == len(get_test_ids(table_path, seeds[0])) < STUDY_COUNT
    )


def test_evaluate_recognizes_resaved_image_and_replaced_file(table_path, make_model, seeds):
    model, directory = make_model(seeds[0]), table_path.parent
    resaved, replaced, *_ = (example.id for example in read_dataset(table_path, seeds[0]).split("train"))
    PIL.Image.open(directory / resaved).save(directory / "resaved.png")
    save_image(directory / replaced, 100)
    save_image(directory / "later.png", 101)
    table_path.write_text(
        f"path,patient,report\nresaved.png,a,Clear.\nlater.png,a,Clear.\n{replaced},b,Clear lungs.\n"
    )
    assert evaluate(table_path, model)[0] == 1
    assert evaluate(table_path, model, "all") == (
        3,
        "table, all split, in which the model was trained on 1 of 3 studies",
    )


def test_evaluate_rejects_other_model_trained_on_scored_studies(table_path, make_model, seeds):
    model, other_model = map(make_model, seeds)
    with pytest.raises(wetread.InputError, match=f"model-{seeds[1]}: splits this data in another way"):
        evaluate(table_path, model, "test", against=other_model)
    with pytest.raises(wetread.InputError, match="has no patient who is new"):
        evaluate(table_path, model, against=other_model)


def test_evaluate_follows_inherited_manifest(table_path, make_model, seeds):
    model = make_model(seeds[1], has_manifest=False)
    write_training_manifest(model.folder, [], inherited=make_model(seeds[0]).folder)
    assert evaluate(table_path, model)[0] == len(get_test_ids(table_path, seeds[0]))


def test_evaluate_reads_data_once_for_two_models(table_path, make_model, monkeypatch):
    calls = []

    def record_call(*arguments, **options):
        calls.append(arguments)
        return read_dataset(*arguments, **options)

    monkeypatch.setattr("wetread.datasets.preparation.read_dataset", record_call)
    table_path.write_text("path,split,report\n0.jpg,test,Clear lungs.\n1.jpg,test,An effusion.\n")
    model, other_model = (make_model(seed, has_manifest=False) for seed in (0, 1))
    assert (evaluate(table_path, model, against=other_model)[0], len(calls)) == (2, 1)


@pytest.mark.slow
def test_train_rejects_classifier_that_saw_test_split(table_path, model, seeds):
    directory = shutil.copytree(model.folder, table_path.parent / "classifier")
    write_training_manifest(directory, [read_dataset(table_path, seeds[0])])
    overrides = ["head.kind=model", f"head.weights={directory}", f"seed={seeds[1]}"]
    with pytest.raises(wetread.InputError, match="test split"):
        wetread.train("resnet-transformer", table_path, table_path.parent / "new", overrides, quiet=True)
    assert not list(table_path.parent.glob("new*"))
