"""The figure recipes at a tiny size, trained on synthetic figures."""

from functools import cache

import pytest
from support.training.figure_data import write_figure_table

import wetread

COMMON_SETTINGS = (
    *("encoder.pretrained=false", "epochs=20", "batch_size=8", "learning_rate=0.01", "captions.min_count=1"),
    *("writer.width=32", "writer.heads=2", "writer.layers=1", "writer.dropout=0", "writer.max_tokens=24"),
)
CNN_SETTINGS = (
    "encoder.architecture=test_resnet",
    "encoder.size=64",
    "encoder.learning_rate=0.003",
    "stop_above=9",
)
RECIPE_SETTINGS = {
    "figures": (
        *("encoder.size=56", "encoder.width=32", "encoder.heads=2", "encoder.blocks=2", "concepts.width=32"),
        *("attributes.width=32", "attributes.min_precision=0.7", "attributes.negative_fraction=0.5"),
        *("writer.epochs=20", "writer.batch_size=8", "writer.learning_rate=0.01", "writer.feed_forward=128"),
    ),
    "densenet-concepts": CNN_SETTINGS,
    "resnet-lstm": (*CNN_SETTINGS, "epochs=30"),
}


@pytest.fixture(scope="session")
def figure_table(tmp_path_factory):
    return write_figure_table(tmp_path_factory.mktemp("figures"))


@pytest.fixture(scope="session")
def train_figure_recipe(figure_table, tmp_path_factory):
    """Return a function that trains a recipe once, and returns its model directory."""

    @cache
    def train(name, *overrides):
        settings = [*COMMON_SETTINGS, *RECIPE_SETTINGS[name], *overrides]
        return wetread.train(
            name, figure_table, tmp_path_factory.mktemp("models") / name, settings, quiet=True
        )

    return train
