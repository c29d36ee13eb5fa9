"""The sections that the model cards of all tasks share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from wetread.datasets import Dataset
from wetread.evaluation.calibration.model_card import format_markdown_table
from wetread.recipes.recipe import Recipe
from wetread.recipes.settings import EncoderSettings
from wetread.records.chest import NOTICE


def render_card_header(recipe: Recipe, datasets: Sequence[Dataset], command: str) -> list[str]:
    """Render the title, and the sections on training and the licence.

    Args:
        recipe: The model's recipe.
        datasets: The training data.
        command: The command that trained the model.

    Returns:
        Markdown blocks.
    """
    split_sizes = [
        (dataset.credit or "the user's own table", len(dataset.split("train")), len(dataset.split("val")))
        for dataset in datasets
    ]
    summary = (
        f"The encoder is {_describe_encoder(recipe.encoder)}. {_describe_contents(recipe)} "
        f"{_describe_split(recipe)}"
    )
    if recipe.start:
        summary = f"It is fine-tuned from `{Path(recipe.start).name}`, whose card applies too. {summary}"
    terms = "The terms of the training data and of the encoder's weights apply."
    if recipe.start == "chest" or any(dataset.credit for dataset in datasets):
        terms = "Its data allows research use only, and so does this model."
    return [
        f"# wetread model: {recipe.name}",
        f"{recipe.description} {NOTICE}".strip(),
        "## Training",
        f"Made by this command, with the recipe in `config.json`:\n\n    {command}",
        summary,
        format_markdown_table(("data", "training studies", "validation studies"), split_sizes),
        recipe.notes,
        "## Licence",
        terms,
    ]


def render_limits(limits: Iterable[str]) -> list[str]:
    """Render the section on limits.

    Args:
        limits: One or two sentences per limit.

    Returns:
        Markdown blocks.
    """
    return ["## Limits", "\n".join(f"- {limit}" for limit in limits)]


def _describe_encoder(settings: EncoderSettings) -> str:
    network = (
        f"{settings.blocks} DINOv2 blocks" if settings.kind == "dinov2" else f"a {settings.kind} network"
    )
    weights = f"`{Path(settings.weights).name}`" if settings.pretrained else "random weights"
    training = (
        f"with {settings.trained_blocks} of its blocks trained" if settings.trained_blocks else "frozen"
    )
    description = f"{network} at {settings.size} px, started from {weights}, {training}"
    if settings.second:
        description += f"; joined to {_describe_encoder(settings.second)}"
    return description


def _describe_contents(recipe: Recipe) -> str:
    if recipe.task == "report" and recipe.writer.kind == "neighbours":
        return (
            "**The model holds training text:** each training study's id, tags and report, word for word, "
            "and an embedding of its image. Guard and share it as you would the reports."
        )
    if recipe.task == "report" and recipe.writer.kind == "transformer" and not recipe.writer.rules:
        return (
            "The model holds no training image or report, but its vocabulary holds the reports' words, and "
            "its decoder can repeat their sentences. Share it only if the reports were anonymised."
        )
    return "The model holds no training image and no training text."


def _describe_split(recipe: Recipe) -> str:
    if recipe.data.preparation == "paper":
        return (
            "The data was split anew (`data.preparation`), so **a published test split was "
            "partly trained on**. "
            "`wetread evaluate` uses the new one."
        )
    if recipe.data.tuning_share:
        return (
            "The held-out studies were divided anew, so part of a published test split was used "
            "for validation. "
            "`wetread evaluate` scores the rest."
        )
    return "No test split was trained on."
