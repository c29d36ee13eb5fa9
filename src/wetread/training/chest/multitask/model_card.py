"""The model card of a multitask chest model."""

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
from wetread.training.chest.multitask.validation import LocalizationResult
from wetread.training.model_card import render_card_header, render_limits


def write_multitask_card(
    model_directory: Path,
    config: ChestConfig,
    datasets: Sequence[Dataset],
    command: str,
    held_out: HeldOutPredictions,
    localization: Mapping[str, LocalizationResult],
) -> None:
    """Write README.md.

    Args:
        model_directory: The directory to write to.
        config: The model's configuration.
        datasets: The training data.
        command: The command that trained the model.
        held_out: The predictions that the calibration was fitted to.
        localization: The cutoffs that this run chose for sides and zones, and their results.
    """
    write_model_card(
        model_directory,
        *render_card_header(config.recipe, datasets, command),
        "## Findings",
        f"Version {config.version}, on {len(held_out.targets):,} frontal images, each scored by weights that "
        "this run did not train on it.",
        *format_findings_section(held_out, config.calibration, config.recipe.head),
        *_render_localization(localization),
        *render_limits(
            [
                "A finding that the draft denies may still be there: see the sensitivities.",
                "Probabilities follow the held-out prevalence, and will be off where that differs.",
                "It reads the frontal view only, and compares with no earlier study.",
                f"It refuses a patient who is known to be under {config.recipe.min_age:g}.",
            ]
        ),
    )


def _render_localization(results: Mapping[str, LocalizationResult]) -> Iterator[str]:
    if not results:
        return
    yield "## Locations"
    yield (
        "The held-out images where the model reports the finding, and which have a box, a mask, or a coded "
        "side or zone. The cutoffs were chosen on these same images, so the figures are a little optimistic. "
        "A dash means that no cutoff was accurate enough, so that the qualifier is never stated."
    )
    rows = [
        (label, result.case_count, *map(_format_outcomes, (result.peaks, result.sides, result.zones)))
        for label, result in results.items()
    ]
    yield format_markdown_table(("finding", "images", "peak inside", "one side right", "zone right"), rows)


def _format_outcomes(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else "-"
