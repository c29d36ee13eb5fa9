"""Score a figure model's modalities, and check its captions against the caption rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wetread.datasets import Example
from wetread.evaluation.results import Scores
from wetread.evaluation.scorers.baselines import Cohort, Systems, score_systems
from wetread.language.captions.concepts import CT, MRI, ULTRASOUND, find_first_modality, find_named_modalities
from wetread.language.captions.rules import satisfies_caption_rules
from wetread.metrics.intervals import Scorer, make_mean_scorer
from wetread.records.figures import FigureReading

MODALITY_METRIC = "right modality"


def count_caption_violations(readings: Iterable[FigureReading]) -> int:
    """Return the number of captions that break a caption rule."""
    return sum(
        not satisfies_caption_rules(reading.caption, find_first_modality(reading.cuis))
        for reading in readings
        if reading.caption
    )


def find_reference_modality(example: Example) -> str | None:
    """Return the CUI of CT, MRI or ultrasound if the true caption names exactly one of them.

    The caption is a more reliable reference than the concepts that a program extracted from it.
    """
    modalities = find_named_modalities(example.caption or "") & {CT, MRI, ULTRASOUND}
    return modalities.pop() if len(modalities) == 1 else None


def score_modalities(
    systems: Systems[FigureReading],
    examples: Sequence[Example],
    cohort: Cohort,
    training_examples: Sequence[Example],
) -> Scores:
    """Score each reading's most probable modality, on `examples` that all have a reference modality."""
    truth = list(map(find_reference_modality, examples))

    def make_scorer(modalities: tuple[str | None, ...]) -> Scorer:
        is_correct = [predicted == expected for predicted, expected in zip(modalities, truth, strict=True)]
        return make_mean_scorer({MODALITY_METRIC: is_correct})

    training_counts = Counter(filter(None, map(find_reference_modality, training_examples)))
    result = score_systems(
        make_scorer,
        systems.map(lambda reading: find_first_modality(reading.cuis)),
        cohort,
        constant=max(sorted(training_counts), key=training_counts.__getitem__, default=None),
        explain_undefined=str,
    )
    definition = "the most probable modality, where the true caption names just one of CT, MRI and ultrasound"
    return replace(result, method={MODALITY_METRIC: definition, **result.method})
