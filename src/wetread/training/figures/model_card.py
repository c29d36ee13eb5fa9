"""The model card of a figure model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wetread.datasets import Dataset
from wetread.evaluation.calibration.model_card import format_markdown_table, write_model_card
from wetread.inference.figures.attributes import find_logit_slices
from wetread.inference.figures.config import FigureConfig
from wetread.language.captions.concepts import MODALITIES
from wetread.metrics.classification.sets import compute_set_overlap
from wetread.recipes.recipe import Recipe
from wetread.training.figures.attributes import score_attribute
from wetread.training.figures.classifier import CalibrationResult
from wetread.training.figures.training_set import FigureTrainingSet
from wetread.training.model_card import render_card_header, render_limits

_LISTED_CONCEPT_COUNT = 15


def write_figure_card(
    model_directory: Path,
    result: CalibrationResult,
    datasets: Sequence[Dataset],
    command: str,
    extra_caption_count: int,
    training_set: FigureTrainingSet,
) -> None:
    """Write README.md.

    Args:
        model_directory: The directory to write to.
        result: The model's configuration, and its predictions for the calibration figures.
        datasets: The training data.
        command: The command that trained the model.
        extra_caption_count: The number of training captions without images.
        training_set: The figures.
    """
    split = "validation" if len(training_set.validation_indices) else "training"
    write_model_card(
        model_directory,
        *render_card_header(result.config.recipe, datasets, command),
        *_render_attributes(result, split),
        *_render_concepts(result, training_set, split),
        *_render_captions(result.config, extra_caption_count),
        *render_limits(_list_limits(result.config.recipe)),
    )


def _render_attributes(result: CalibrationResult, split: str) -> list[str]:
    logits, labels = result.attribute_logits, result.attribute_labels
    if logits is None or labels is None:
        return []
    rows = []
    for name, columns in find_logit_slices(result.config.attributes).items():
        config, is_labelled = result.config.attributes[name], labels[:, columns].any(1)
        if config.threshold is None:
            rows.append((name, int(is_labelled.sum()), "never stated", 0, "-"))
            continue
        probabilities, is_correct = score_attribute(
            logits[is_labelled, columns], labels[is_labelled, columns], config
        )
        outcomes = is_correct[probabilities >= config.threshold]
        rows.append(
            (name, len(is_correct), f"{config.threshold:.2f}", len(outcomes), f"{outcomes.mean():.2f}")
        )
    return [
        "## Attributes",
        "The labels are model-labelled, by patterns in each caption. The thresholds were chosen "
        f"on these {split} "
        "figures, so the precision is optimistic.",
        format_markdown_table(("attribute", "labelled figures", "threshold", "stated", "precision"), rows),
    ]


def _render_concepts(result: CalibrationResult, training_set: FigureTrainingSet, split: str) -> list[str]:
    config, predicted = result.config, result.concepts
    if not predicted:
        return []
    expected = [
        frozenset(training_set.examples[index].concepts) for index in training_set.calibration_indices
    ]
    all_figures = np.arange(len(expected))
    rows = []
    for concept in config.concepts[:_LISTED_CONCEPT_COUNT]:
        overlap = compute_set_overlap(
            [cuis & {concept.cui} for cuis in predicted], [cuis & {concept.cui} for cuis in expected]
        )
        positive_count = sum(concept.cui in cuis for cuis in expected)
        is_exclusive = config.recipe.concepts.grouped and concept.cui in MODALITIES
        rows.append(
            (
                concept.cui,
                (concept.name or "-").replace("|", "/"),
                positive_count,
                "most probable" if is_exclusive else concept.threshold,
                f"{overlap.compute_micro_f1(all_figures):.2f}" if positive_count else "-",
            )
        )
    f1 = compute_set_overlap(predicted, expected).compute_imageclef_f1(all_figures)
    return [
        "## Concepts",
        f"Version {config.version} knows {len(config.concepts):,} concepts. On {len(expected):,} "
        f"{split} figures "
        f"its concept F1 is {f1:.3f}. The thresholds were chosen on these same figures, so the scores are "
        "optimistic. The most frequent concepts:",
        format_markdown_table(("CUI", "name", "positives", "threshold", "F1"), rows),
    ]


def _render_captions(config: FigureConfig, extra_caption_count: int) -> list[str]:
    if not config.vocabulary:
        return []
    settings = config.recipe.captions
    text = (
        f"The decoder knows {len(config.vocabulary):,} words, each from {settings.min_count} or "
        "more captions, and "
        "can repeat their phrases. Share it only if they were anonymised."
    )
    if extra_caption_count:
        text += (
            f" It also learned from {extra_caption_count:,} captions without images, in "
            f"`{Path(settings.extra_text).name}`, whose terms apply too."
        )
    return ["## Captions", text]


def _list_limits(recipe: Recipe) -> Iterator[str]:
    if recipe.attributes.enabled and recipe.attributes.negative_fraction:
        yield (
            "It sees images in grayscale, so a non-radiology image with a scan's texture may not be refused."
        )
    else:
        yield "It refuses only a blank or tiny image. Any other, even a photograph, is read as radiology."
    if recipe.concepts.head != "none":
        yield "It seldom finds a rare concept, so a concept that is not predicted may well be there."
        if recipe.concepts.loss != "plain":
            yield f"The {recipe.concepts.loss} loss makes its probabilities too high."
    if recipe.captions.decoder != "none":
        yield (
            "A full caption is what such figures usually say. Its lesions, sides and arrows are "
            "often not there."
        )
        if not recipe.writer.rules:
            yield "Its text does not keep the caption rules: it may loop, and invent ages and measurements."
