"""The model card of a chest model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wetread.datasets import Dataset
from wetread.evaluation.calibration.model_card import (
    HeldOutPredictions,
    format_findings_section,
    format_markdown_table,
    write_model_card,
)
from wetread.inference.chest.config import ChestConfig
from wetread.metrics.localization import PointingResult
from wetread.recipes.recipe import Recipe
from wetread.training.model_card import render_card_header, render_limits


def write_chest_card(
    model_directory: Path,
    config: ChestConfig,
    datasets: Sequence[Dataset],
    command: str,
    held_out: HeldOutPredictions | None,
    pointing: Mapping[str, PointingResult],
) -> None:
    """Write README.md.

    Args:
        model_directory: The directory to write to.
        config: The model's configuration.
        datasets: The training data.
        command: The command that trained the model.
        held_out: The predictions that the calibration was fitted on, if the run fitted one.
        pointing: The heat maps' results on the findings that have boxes.
    """
    write_model_card(
        model_directory,
        *render_card_header(config.recipe, datasets, command),
        *_render_findings(config, held_out),
        *_render_heatmaps(config, pointing),
        *render_limits(_list_limits(config.recipe)),
    )


def _render_findings(config: ChestConfig, held_out: HeldOutPredictions | None) -> list[str]:
    head = config.recipe.head
    if head.kind == "model":
        return ["## Findings", f"They are those of `{Path(head.weights or 'chest').name}`: see its card."]
    if held_out is None:
        return []
    return [
        "## Findings",
        f"Version {config.version}, on {len(held_out.targets):,} frontal images of the training "
        "and validation "
        "splits, each scored by networks that this recipe did not train on it.",
        *format_findings_section(held_out, config.calibration, head),
    ]


def _render_heatmaps(config: ChestConfig, pointing: Mapping[str, PointingResult]) -> Iterator[str]:
    if not config.recipe.head.mapped:
        return
    yield "## Heat maps"
    if pointing:
        yield (
            "How often a held-out map's peak lies in one of the data's boxes, beside the best fixed point. "
            "A map that is clearly worse (sign test, p < 0.05) is not shown."
        )
        rows = [
            (
                name,
                len(result.peak),
                f"{result.peak.mean():.2f}",
                f"{result.fixed.mean():.2f}",
                "yes" if name in config.mapped else "no",
            )
            for name, result in sorted(pointing.items())
        ]
        yield format_markdown_table(("finding", "boxed images", "peak", "fixed point", "shown"), rows)
    if unchecked := [name for name in config.mapped if name not in pointing]:
        yield f"This data has no boxes to check the maps of: {', '.join(unchecked)}."


def _list_limits(recipe: Recipe) -> Iterator[str]:
    head, writer = recipe.head, recipe.writer
    if head.kind == "reference":
        yield "**This is an oracle.** It is given the reference report's labels, so it can only be evaluated."
    if head.trained or head.is_external:
        yield "A finding that the draft denies may still be there: see the sensitivities."
        yield "Probabilities follow the training data's prevalence, and will be off where that differs."
    if head.kind == "none":
        yield "It has no classifier. Its findings are what its text states, without probabilities."
    if writer.kind == "neighbours":
        yield "Its report is another patient's, as it was written: it does not keep the draft rules."
    elif writer.kind == "transformer" and not writer.rules:
        yield "Its text does not keep the draft rules: it may invent earlier exams, sides and measurements."
    elif not writer.sentences:
        yield "It names no side, zone, size or change."
    if recipe.data.lateral:
        yield "It needs a frontal view, and reads a lateral one beside it."
    else:
        yield "It needs a frontal view, and reads no other."
    yield f"It refuses a patient whom the DICOM header shows to be under {recipe.min_age:g}."
