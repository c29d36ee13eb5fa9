"""The model card of a view gate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wetread.datasets import Dataset
from wetread.evaluation.calibration.model_card import format_markdown_table, write_model_card
from wetread.recipes.recipe import Recipe
from wetread.training.model_card import render_card_header


def write_gate_card(
    model_directory: Path,
    recipe: Recipe,
    datasets: Sequence[Dataset],
    command: str,
    outcomes: Mapping[tuple[str, str], list[bool]],
) -> None:
    """Write README.md.

    Args:
        model_directory: The directory to write to.
        recipe: The gate's recipe.
        datasets: The training data.
        command: The command that trained the gate.
        outcomes: By source and kind of image, whether the gate accepts each validation image.
    """
    rows = [(*key, len(is_accepted), sum(is_accepted)) for key, is_accepted in sorted(outcomes.items())]
    write_model_card(
        model_directory,
        *render_card_header(recipe, datasets, command),
        "## Validation",
        "Images of the validation splits that the network takes for an adult's whole frontal "
        "chest. A figure's kind "
        "is model-labelled, by rules on its caption, and is sometimes wrong.",
        format_markdown_table(("data", "kind", "images", "taken for frontal"), rows),
    )
