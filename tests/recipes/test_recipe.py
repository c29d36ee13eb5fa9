import pytest

from wetread import InputError
from wetread.recipes.recipe import list_builtin_recipes, load_recipe


@pytest.mark.parametrize("name", list_builtin_recipes())
def test_builtin_recipe_loads_under_its_name(name):
    assert load_recipe(name).name == name


def test_overrides_are_converted_to_field_types():
    recipe = load_recipe(
        "chest-decoder", ["epochs=1", "encoder.pretrained=false", "learning_rate=1e-4", "name=007"]
    )
    assert (recipe.epochs, recipe.encoder.pretrained, recipe.learning_rate, recipe.name) == (
        1,
        False,
        1e-4,
        "007",
    )
    assert recipe.encoder.size == load_recipe("chest-decoder").encoder.size


def test_writer_inherits_unset_schedule_keys():
    writer = load_recipe("chest-decoder", ["batch_size=1", "learning_rate=0.5"]).writer
    assert (writer.batch_size, writer.learning_rate) == (1, 3e-3)


def test_optional_setting_accepts_none():
    assert load_recipe("mean-knn", ["data.tuning_share=none"]).data.tuning_share is None
    assert load_recipe("unet-transformer", ["stop_above=none"]).writer.stop_above is None


def test_recipe_file_with_bom_extends_builtin(tmp_path):
    path = tmp_path / "site.toml"
    path.write_bytes(b'\xef\xbb\xbfextends = "gate"\r\n[encoder]\r\nsize = 168\r\n')
    recipe = load_recipe(path)
    assert (recipe.name, recipe.task, recipe.encoder.size, recipe.epochs) == (
        "site",
        "gate",
        168,
        load_recipe("gate").epochs,
    )


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("chest-decoder", "epoch=1", r"unknown key epoch \(did you mean epochs\?\)"),
        ("chest-decoder", "encoder.pretraned=false", "did you mean encoder.pretrained"),
        ("chest-decoder", "beams=2", "did you mean writer.beams"),
        ("chest-decoder", "encoder.second.knd=timm", "did you mean encoder.second.kind"),
        ("template", "writer.sentences.Efusion.present=Yes.", '"Efusion" is none of .*Pleural Effusion'),
        ("template", "head.kind=none", "^template: writer.kind=.template. needs findings"),
        ("unet-transformer", "writer.width=760", "width=760 is not divisible by heads=36"),
        ("unet-transformer", "data.upsample=3", "augmented_copies"),
        ("chest-decoder", "epochs=0", "epochs: .*greater than 0"),
        ("chest-decoder", "epochs", "expected key=value"),
        ("chest-decoder", "encoder.size=100", "multiple of 14"),
        ("chest-decoder", "writer.heads=7", "not divisible by heads=7"),
        ("chets", "epochs=1", "chets: neither .*chest"),
    ],
)
def test_load_recipe_names_invalid_setting(name, override, message):
    with pytest.raises(InputError, match=message):
        load_recipe(name, [override])
