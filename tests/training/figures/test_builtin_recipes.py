"""Each figure recipe trains, saves, loads, follows the image, and gives the same in both engines."""

import json

import PIL.Image
import pytest
from support.training.figure_data import KINDS, draw_figure

import wetread
from wetread.datasets import read_dataset
from wetread.recipes.recipe import list_builtin_recipes, load_recipe
from wetread.training.figures.texts import load_extra_captions

pytestmark = pytest.mark.slow

VERBATIM_CAPTIONS = [caption for caption, _ in KINDS]
FULL_CAPTIONS = [
    *VERBATIM_CAPTIONS[:2],
    "Chest X-ray showing an effusion (arrow).",
    "Ultrasound showing a cyst.",
]
BRIEF_CAPTIONS = [
    "Axial CT of the abdomen.",
    "Sagittal T2-weighted MRI of the head.",
    "X-ray of the chest, with an arrow.",
]
CUIS = [set(cuis) for _, cuis in KINDS]
EXPECTED = {
    "figures": (BRIEF_CAPTIONS, CUIS),
    "densenet-concepts": ([None] * 4, CUIS),
    "resnet-lstm": (VERBATIM_CAPTIONS, [set()] * 4),
}


def test_expected_results_cover_all_recipes():
    assert set(EXPECTED) == {name for name in list_builtin_recipes() if load_recipe(name).task == "figure"}


@pytest.mark.parametrize("name", EXPECTED)
def test_recipe_trains_exports_and_reads(train_figure_recipe, figure_table, name, run_command):
    model_directory = train_figure_recipe(name)
    paths = [figure_table.parent / f"{number}.png" for number in range(40, 44)]
    model = wetread.load(model_directory)
    readings = list(model.read_all(paths))
    captions, cuis = EXPECTED[name]
    assert [reading.caption for reading in readings][: len(captions)] == captions
    assert [set(reading.cuis) for reading in readings] == cuis
    assert [model.read(path) for path in paths] == readings  # independent of the batch

    for expected, actual in zip(
        readings, wetread.load(model_directory, engine="torch").read_all(paths), strict=True
    ):
        probabilities = [
            {concept.cui: concept.probability for concept in reading.concepts}
            for reading in (expected, actual)
        ]
        assert (actual.caption, probabilities[1]) == (
            expected.caption,
            pytest.approx(probabilities[0], abs=0.03),
        )

    status, out, _ = run_command("caption", paths[1], "--model", model_directory, "--format", "jsonl")
    assert (status, json.loads(out)) == (0, readings[1].to_dict())

    scores = wetread.evaluate(figure_table, model_directory, samples=0, quiet=True).scores
    assert scores.get("concept F1") == scores.get("right modality") == (None if name == "resnet-lstm" else 1)
    assert ("ROUGE-1" in scores) == (name != "densenet-concepts")
    assert not any(b"in the liver" in path.read_bytes() for path in model_directory.iterdir())


def test_full_style_returns_decoder_text_on_both_backends(train_figure_recipe):
    for engine in ("onnx", "torch"):
        model = wetread.load(train_figure_recipe("figures"), engine=engine)
        assert [
            model.read(draw_figure(number), style="full").caption for number in range(40, 44)
        ] == FULL_CAPTIONS


def test_brief_style_never_runs_decoder(train_figure_recipe, monkeypatch):
    monkeypatch.delattr("wetread.inference.figures.captions.CaptionWriter.generate_captions")
    model = wetread.load(train_figure_recipe("figures"))
    assert model.read(draw_figure(40)).caption == BRIEF_CAPTIONS[0]
    with pytest.raises(wetread.WetreadError, match="""style must be "brief" or "full"; got 'long'"""):
        model.read(draw_figure(40), style="long")


def test_attention_option_saves_image_per_word(train_figure_recipe, figure_table, run_command, tmp_path):
    model_directory, path = train_figure_recipe("resnet-lstm"), figure_table.parent / "41.png"
    for _ in range(2):
        assert run_command("caption", path, "--model", model_directory, "--attention", tmp_path)[0] == 0
    assert sorted(item.name for item in tmp_path.iterdir()) == ["41", "41-2"]  # nothing is overwritten
    files = sorted((tmp_path / "41").iterdir())
    assert [file.stem[3:] for file in files] == [
        "Sagittal",
        "T2-weighted",
        "MRI",
        "of",
        "the",
        "brain",
        "mark",
    ]
    assert PIL.Image.open(files[0]).width == 64
    weights = wetread.load(model_directory).read(path, attention=True).attention.weights
    assert weights.sum((1, 2)) == pytest.approx([1] * 7)

    status, _, err = run_command(
        "caption", path, "--model", train_figure_recipe("figures"), "--attention", tmp_path
    )
    assert status == 2 and "no attention" in err


def test_recipe_options_work_together(train_figure_recipe, tmp_path):
    (tmp_path / "glossary.csv").write_text("CUI,Name,Definition\nC0023884,Liver,Often the seat of a mass\n")
    (tmp_path / "text.csv").write_text("caption,concepts\nPET of the spleen.,C0032743\n")
    model_directory = train_figure_recipe(
        "figures",
        *("captions.decoder=lstm", "captions.conditioned=definitions", "concepts.loss=asymmetric"),
        *("concepts.thresholds=each", "concepts.min_positives=1", "captions.word_reward=0"),
        *(f"concepts.glossary={tmp_path / 'glossary.csv'}", f"captions.extra_text={tmp_path / 'text.csv'}"),
    )
    model = wetread.load(model_directory)
    assert [
        model.read(draw_figure(number), style="full").caption for number in range(40, 44)
    ] == FULL_CAPTIONS
    liver = next(concept for concept in model.config.concepts if concept.name == "Liver")
    assert [model.config.vocabulary[word] for word in liver.words] == ["liver", "the", "of", "a", "mass"]
    assert "spleen" in model.config.vocabulary


def test_extra_text_excludes_captions_of_data(figure_table, tmp_path):
    (tmp_path / "text.csv").write_text(f"caption\n{VERBATIM_CAPTIONS[0].upper()}\nAnother caption.\n")
    recipe = load_recipe("figures", [f"captions.extra_text={tmp_path / 'text.csv'}"])
    assert [item.caption for item in load_extra_captions(recipe, [read_dataset(figure_table)])] == [
        "Another caption."
    ]


@pytest.mark.parametrize(
    ("recipe", "setting", "cause"),
    [
        ("densenet-concepts", "concepts.head=none", "nothing to train"),
        ("resnet-lstm", "captions.conditioned=names", "requires a concepts.head"),
        ("figures", "captions.conditioned=definitions", "requires concepts.glossary"),
        ("figures", "concepts.groupd=true", "did you mean concepts.grouped"),
    ],
)
def test_load_recipe_rejects_inconsistent_sections(recipe, setting, cause):
    with pytest.raises(wetread.InputError, match=cause):
        load_recipe(recipe, [setting])


def test_train_without_concepts_suggests_captions_only(figure_table, tmp_path):
    (tmp_path / "own.csv").write_text(
        f"path,split,caption\n{figure_table.parent / '0.png'},train,A CT scan.\n"
    )
    with pytest.raises(wetread.WetreadError, match=r"concepts\.head=none"):
        wetread.train(
            "figures", tmp_path / "own.csv", tmp_path / "out", ["encoder.pretrained=false"], quiet=True
        )


def test_train_concepts_needs_no_captions_or_validation(figure_table, tmp_path):
    lines = [f"{figure_table.parent / f'{n}.png'},train,{';'.join(KINDS[n % 4][1])}\n" for n in range(8)]
    (tmp_path / "own.csv").write_text("path,split,concepts\n" + "".join(lines))
    shape = (
        "encoder.size=56",
        "encoder.width=16",
        "encoder.heads=2",
        "encoder.blocks=1",
        "concepts.width=32",
        "attributes.enabled=false",
    )
    settings = [
        "encoder.pretrained=false",
        "captions.decoder=none",
        "epochs=30",
        "learning_rate=0.02",
        *shape,
    ]
    model = wetread.load(
        wetread.train("figures", tmp_path / "own.csv", tmp_path / "out", settings, quiet=True)
    )
    assert [set(model.read(draw_figure(number)).cuis) for number in range(4)] == CUIS
