"""Each chest recipe at a tiny size: training, export, reading, and agreement of the two backends."""

import json
import shutil
from functools import cache

import pytest
from support.training.chest_data import REPORTS, draw_chest

import wetread
from wetread.recipes.recipe import list_builtin_recipes, load_recipe

pytestmark = pytest.mark.slow

TINY_ENCODER = ("encoder.size=56", "encoder.width=32", "encoder.heads=2", "encoder.blocks=2")
TINY_DECODER = ("writer.width=32", "writer.heads=2", "writer.layers=1", "writer.feed_forward=32")
SHORT_SCHEDULE = ("encoder.pretrained=false", "epochs=15", "batch_size=8", "writer.batch_size=8")
OPTIMIZER_SETTINGS = (
    "learning_rate=0.01",
    "writer.learning_rate=0.01",
    "writer.dropout=0",
    "writer.embedding_dropout=0",
)
TINY_SETTINGS = {
    "chest-decoder": (
        *TINY_ENCODER,
        "encoder.joined=1",
        "head.folds=2",
        "data.augmented_copies=1",
        "writer.epochs=15",
    ),
    "chest-large": (*TINY_ENCODER, "encoder.trained_blocks=1", "head.folds=2", "data.augmented_copies=1"),
    "template": ("encoder.architecture=test_efficientnet", "encoder.size=64", "head.folds=2"),
    "mean-knn": ("encoder.architecture=test_resnet", "encoder.size=64"),
    "unet-transformer": ("encoder.size=32", "stop_above=5"),
    "resnet-transformer": ("encoder.size=64", "stop_above=5"),
}


@pytest.fixture(scope="module")
def train_recipe(chest_table, tmp_path_factory):
    @cache
    def train(name, *overrides):
        out = tmp_path_factory.mktemp("models") / name
        return wetread.train(
            name,
            chest_table,
            out,
            [*SHORT_SCHEDULE, *TINY_DECODER, *OPTIMIZER_SETTINGS, *TINY_SETTINGS[name], *overrides],
            quiet=True,
        )

    return train


def test_tiny_settings_cover_all_recipes():
    assert set(TINY_SETTINGS) == {
        name for name in list_builtin_recipes() if load_recipe(name).task == "report"
    } - {"chest", "fine-tune"}


@pytest.mark.parametrize("name", TINY_SETTINGS)
def test_recipe_trains_exports_and_reads(train_recipe, chest_table, name, run_command):
    model_directory = train_recipe(name)
    paths = [chest_table.parent / f"{number}.png" for number in range(48, 54)]
    model = wetread.load(model_directory)
    readings = list(model.read_all(paths))
    assert [reading.states["Pleural Effusion"] for reading in readings] == ["absent", "present"] * 3
    assert [reading.priority.level for reading in readings[1::2]] == ["urgent"] * 3
    assert [model.read(path) for path in paths] == readings  # independent of the batch

    for expected, actual in zip(
        readings, wetread.load(model_directory, engine="torch").read_all(paths), strict=True
    ):
        assert (actual.report, actual.states, actual.tags) == (
            expected.report,
            expected.states,
            expected.tags,
        )
        assert actual.priority.score == pytest.approx(expected.priority.score, abs=0.03)

    status, out, _ = run_command("report", paths[1], "--model", model_directory, "--format", "jsonl")
    assert (status, json.loads(out)) == (0, json.loads(json.dumps(readings[1].to_dict())))
    scores = wetread.evaluate(chest_table, model_directory, samples=10, quiet=True)
    assert scores["findings"].tables["observations"]["Pleural Effusion"]["accuracy"] == 1


@pytest.mark.parametrize("name", ["unet-transformer", "resnet-transformer", "mean-knn"])
def test_paper_recipe_returns_verbatim_text(train_recipe, chest_pixels, name):
    model = wetread.load(train_recipe(name))
    assert (
        tuple(model.read(draw_chest(chest_pixels, number)).report.findings for number in (60, 61)) == REPORTS
    )


def test_retrieval_returns_tags_and_card_discloses_reports(
    train_recipe, chest_pixels, run_command, chest_table
):
    model_directory = train_recipe("mean-knn")
    reading = wetread.load(model_directory).read(draw_chest(chest_pixels, 61))
    assert reading.tags == ("Pleural Effusion", "Opacity")
    assert reading.neighbours and all(item.tags == reading.tags for item in reading.neighbours)
    assert "holds training text" in (model_directory / "README.md").read_text()
    assert (
        "TAGS\nPleural Effusion; Opacity"
        in run_command("report", chest_table.parent / "1.png", "--model", model_directory)[1]
    )


def test_template_recipe_accepts_custom_sentences(train_recipe, chest_pixels, tmp_path):
    model_directory = shutil.copytree(train_recipe("template"), tmp_path / "model")
    config = json.loads((model_directory / "config.json").read_text())
    config["recipe"]["writer"]["sentences"] = {
        "Pleural Effusion": {"present": "Erguss vorhanden.", "absent": ""}
    }
    (model_directory / "config.json").write_text(json.dumps(config))
    model = wetread.load(model_directory)
    healthy, effusion = (model.read(draw_chest(chest_pixels, number)).report.findings for number in (60, 61))
    assert "effusion" not in healthy
    assert effusion.startswith("Erguss vorhanden.")


def test_oracle_is_marked_and_only_evaluable(train_recipe, chest_table, run_command):
    options = ("head.kind=reference", "writer.vocabulary=wordpiece", "writer.pieces=60", "writer.beams=3")
    model_directory = train_recipe(
        "resnet-transformer", *options, "writer.contrastive=0.5", "encoder.size=32"
    )
    status, out, err = run_command("report", chest_table.parent / "1.png", "--model", model_directory)
    assert (status, out) == (2, "")
    assert "is an oracle" in err
    status, out, _ = run_command("evaluate", chest_table, "--model", model_directory)
    assert status == 0
    assert "resnet-transformer (oracle)" in out
    assert "This is an oracle" in (model_directory / "README.md").read_text()


def test_train_rejects_classifier_that_saw_test_split(shared_data, tmp_path):
    settings = ["head.kind=model", "data.preparation=paper"]
    with pytest.raises(
        wetread.InputError, match=r"chest: has learned from \d+ studies of this run's test split"
    ):
        wetread.train("resnet-transformer", shared_data / "iu-xray", tmp_path / "m", settings, quiet=True)


def test_head_copies_classifier_of_another_model(train_recipe, chest_pixels):
    source = train_recipe("template")
    options = ("head.kind=model", f"head.weights={source}", "data.upsample=2", "data.augmented_copies=1")
    model_directory = train_recipe(
        "unet-transformer", *options, "writer.vocabulary=uncased", "encoder.trained_blocks=1"
    )
    image = draw_chest(chest_pixels, 61)
    reading = wetread.load(model_directory).read(image)
    assert reading.findings == wetread.load(source).read(image).findings
    assert reading.report.findings == REPORTS[1]
