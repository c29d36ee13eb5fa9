"""Score reports and captions by word overlap and model-based metrics, and reports by their findings."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from wetread.errors import WetreadError
from wetread.evaluation.results import Scores
from wetread.evaluation.scorers.baselines import (
    Cohort,
    Systems,
    count_distinct,
    describe_constant,
    find_worst_cases,
    score_systems,
)
from wetread.evaluation.scorers.chest.clinical import ClinicalMetrics
from wetread.evaluation.scorers.learned import LearnedMetrics
from wetread.metrics import (
    IMAGECLEF,
    PLAIN,
    TextProtocol,
    WordOverlap,
    constant_baseline,
    r2gen_protocol,
    word_overlap,
)
from wetread.metrics.intervals import RowIndices, Scorer
from wetread.metrics.overlap import paper_precisions
from wetread.metrics.text.bleu import MAX_BLEU_ORDER

PROTOCOL_DESCRIPTIONS = {
    "plain": "lower case, no punctuation but full stops",
    "r2gen": "as plain, with references cut at 59 tokens and their rare words masked",
    "imageclef": "lower case, no punctuation, and digits as the word number",
}
ROUGE_TIE_BREAK_WEIGHT = 0.01  # orders the worst cases that have the same clinical errors


def create_protocol(name: str, corpus: Sequence[str]) -> TextProtocol:
    """Return the text protocol `name`, whose vocabulary comes from `corpus` if it has one.

    Raises:
        WetreadError: If `name` is unknown, or is "r2gen" and `corpus` is empty.
    """
    if name == "plain":
        return PLAIN
    if name == "imageclef":
        return IMAGECLEF
    if name != "r2gen":
        raise WetreadError(f'there is no protocol "{name}"; use {", ".join(PROTOCOL_DESCRIPTIONS)}')
    if not corpus:
        raise WetreadError("the r2gen protocol takes its words from training reports; give --corpus DATA")
    return r2gen_protocol(corpus)


@dataclass(frozen=True)
class TextReferences:
    """Reference texts, and how predictions are compared with them.

    Attributes:
        texts: Each row's reference.
        corpus: The training texts, for the constant baseline.
        protocol: The preprocessing.
        metrics: The values of `--metric`.
        device: Where those metrics run.
    """

    texts: Sequence[str]
    corpus: Sequence[str]
    protocol: TextProtocol
    metrics: Sequence[str] = ()
    device: str = "auto"


def score_reports(
    systems: Systems[str], references: TextReferences, clinical: ClinicalMetrics, cohort: Cohort
) -> Scores:
    """Score drafts by their words, and by the findings that `clinical` labels in them."""
    systems = systems.map(str.strip)
    drafts = systems.first
    result, overlap = _score_texts(systems, references, cohort, "BLEU-4", clinical.make_scorer)
    paper_systems = {"system": drafts}
    if result.constant:
        paper_systems["constant"] = [result.constant] * len(drafts)
    tables, details = clinical.build_tables(drafts)
    tables["the chest paper's BLEU: n-gram precision, on drafts cut at 30 tokens"] = {
        name: paper_precisions(texts, references.texts, references.protocol)
        for name, texts in paper_systems.items()
    }
    errors, describe_errors = clinical.compute_errors(drafts)
    return replace(
        result,
        counts={**result.counts, **clinical.count_prior_references(drafts)},
        method={**result.method, **clinical.method},
        notes=result.notes + clinical.notes,
        tables=tables,
        details=details,
        worst=find_worst_cases(
            errors + ROUGE_TIE_BREAK_WEIGHT * (1 - overlap.rouge_l),
            cohort,
            lambda row: (drafts[row], references.texts[row], describe_errors(row)),
        ),
    )


def score_captions(systems: Systems[str], references: TextReferences, cohort: Cohort) -> Scores:
    """Score captions by their words."""
    systems = systems.map(str.strip)
    result, overlap = _score_texts(systems, references, cohort, "ROUGE-1")

    def describe_row(row: int) -> tuple[str, str, str]:
        return systems.first[row], references.texts[row], f"ROUGE-1 {overlap.rouge_1[row]:.2f}"

    return replace(result, worst=find_worst_cases(1 - overlap.rouge_1, cohort, describe_row))


def _score_texts(
    systems: Systems[str],
    references: TextReferences,
    cohort: Cohort,
    constant_metric: Literal["BLEU-4", "ROUGE-1"],
    make_clinical_scorer: Callable[[Sequence[str]], Scorer] | None = None,
) -> tuple[Scores, WordOverlap]:
    """Return the scores that reports and captions share, and the first system's word overlap."""
    protocol, row_count = references.protocol, len(references.texts)
    learned = LearnedMetrics(
        references.metrics, references.texts, protocol, cohort.studies, references.device
    )

    @cache
    def compute_overlap(texts: tuple[str, ...]) -> WordOverlap:
        return word_overlap(texts, references.texts, protocol)

    first_overlap = compute_overlap(tuple(systems.first))
    max_reference_length = int(first_overlap.reference_length.max())
    undefined_bleu = {
        f"BLEU-{order}": math.nan for order in range(max_reference_length + 1, MAX_BLEU_ORDER + 1)
    }

    def make_scorer(texts: tuple[str, ...]) -> Scorer:
        overlap = compute_overlap(texts)
        scorers: list[Scorer] = [
            lambda rows: overlap.scores(rows) | undefined_bleu,
            learned.make_scorer(texts),
        ]
        if protocol is IMAGECLEF:
            caption_bleu = overlap.per_row()["BLEU-1"]
            scorers.append(lambda rows: {"BLEU-1 per caption": caption_bleu[rows].mean()})
        if make_clinical_scorer:
            scorers.append(make_clinical_scorer(texts))

        def score_rows(rows: RowIndices) -> Mapping[str, float]:
            return {name: value for scorer in scorers for name, value in scorer(rows).items()}

        return score_rows

    def explain_undefined(name: str) -> str:
        if name in undefined_bleu:
            return "no reference has that many words"
        if name == "CIDEr-D":
            return "it weights words by their rarity among the references, so it needs two that differ"
        return "no reference is positive for these observations"

    candidates = references.corpus or (references.texts if row_count > 1 else ())
    constant = constant_baseline(candidates, protocol, constant_metric) if candidates else None
    result = score_systems(
        make_scorer, systems, cohort, constant=constant, explain_undefined=explain_undefined
    )
    criterion = f"the one text that has the best {constant_metric}"
    result = replace(
        result,
        not_computed={**result.not_computed, **learned.not_computed},
        counts=count_distinct(systems.first),
        method={
            "protocol": f"{protocol.name} ({PROTOCOL_DESCRIPTIONS[protocol.name]})",
            "METEOR-NLTK": "not comparable with the Java METEOR that most report papers print",
            "constant": describe_constant(criterion, bool(references.corpus), row_count),
            **result.method,
        },
        constant=constant or "",
    )
    return result, first_overlap
