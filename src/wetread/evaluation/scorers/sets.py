"""Score concepts as ImageCLEF does, and tags as the chest report paper does."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from wetread.errors import WetreadError
from wetread.evaluation.results import Scores, Table
from wetread.evaluation.scorers.baselines import (
    Cohort,
    Systems,
    count_distinct,
    describe_constant,
    find_worst_cases,
    score_systems,
)
from wetread.metrics.classification.sets import (
    MANUAL_CUIS,
    MODALITY_CUIS,
    SetOverlap,
    compute_set_overlap,
    find_best_constant_set,
)
from wetread.metrics.intervals import Scorer, divide_or_nan, make_mean_scorer

Items = Iterable[str]
PredictedSet = frozenset[str] | None  # None where the system did not read the image

SHORT_TABLE_ROW_COUNT = 15
SIZE_TIE_BREAK_WEIGHT = 0.001  # of two rows with the same F1, the one with more items is worse


def score_concepts(
    systems: Systems[Items | None],
    references: Sequence[Items],
    cohort: Cohort,
    *,
    corpus: Iterable[Items] = (),
    manual: Sequence[Items] | None = None,
    manual_concepts: Items = (),
    leave_out: Items = (),
    names: Mapping[str, str] | None = None,
) -> Scores:
    """Score predicted CUIs.

    Args:
        systems: Each row's predicted CUIs, or None if its image was not read.
        references: Each row's true CUIs.
        cohort: The rows.
        corpus: The training sets, for the constant baseline.
        manual: Each row's manually validated CUIs, for manual F1.
        manual_concepts: Without `manual`, the CUIs that manual F1 counts; by default the organizers' list.
        leave_out: CUIs, or the word "modalities". Adds a micro F1 without them.
        names: The name of each CUI.

    Returns:
        The scores.

    Raises:
        WetreadError: If an item of `leave_out` is not a CUI.
    """
    kind = _SetKind("concept", str.upper, names or {}, scores_empty_references=False)
    truth = list(map(kind.normalize, references))
    excluded = kind.normalize(
        chain.from_iterable(MODALITY_CUIS if item == "modalities" else [item] for item in leave_out)
    )
    if unknown := [cui for cui in sorted(excluded.difference(*truth)) if not re.fullmatch(r"C\d+", cui)]:
        raise WetreadError(f'cannot leave out "{unknown[0]}"; give CUIs, or the word modalities')
    if manual:
        manual_truth = list(map(kind.normalize, manual))
        manual_cuis, manual_source = frozenset[str]().union(*manual_truth), "the table of manual concepts"
    else:
        manual_cuis = kind.normalize(manual_concepts) or MANUAL_CUIS
        manual_source = (
            "the organizers' scorer of 2026" if manual_cuis is MANUAL_CUIS else "the data set's list"
        )
        manual_truth = [cuis & manual_cuis for cuis in truth]

    def make_scorer(predictions: tuple[PredictedSet, ...]) -> Scorer:
        # A run file has an empty value for an image that was not read.
        predicted = [cuis or frozenset() for cuis in predictions]
        overlap = compute_set_overlap(predicted, truth)
        manual_overlap = compute_set_overlap((cuis & manual_cuis for cuis in predicted), manual_truth)
        metrics = {
            "concept F1": overlap.compute_imageclef_f1,
            "concept F1, imageclef": lambda rows: overlap.f1[rows].mean(),
            "manual F1": manual_overlap.compute_imageclef_f1,
            "concept micro F1": overlap.compute_micro_f1,
        }
        if excluded:
            remainder = compute_set_overlap(
                (cuis - excluded for cuis in predicted), (cuis - excluded for cuis in truth)
            )
            metrics["concept micro F1, rest"] = remainder.compute_micro_f1
        return lambda rows: {name: compute(rows) for name, compute in metrics.items()}

    result = kind.score(make_scorer, systems, truth, corpus, cohort)
    method = {
        "concept F1": "the mean over the images that have a true concept",
        "imageclef": "the organizers' scorer: the mean over all images, where one without a true concept "
        "scores 1 for an empty prediction and otherwise 0",
        "manual F1": f"concept F1 over the {len(manual_cuis)} concepts of {manual_source}",
    }
    if excluded:
        method["rest"] = f"all concepts but {', '.join(sorted(excluded))}"
    counts = {
        "with a true concept": sum(map(bool, truth)),
        "with a manual concept": sum(map(bool, manual_truth)),
    }
    return replace(result, method={**method, **result.method}, counts={**result.counts, **counts})


def score_tags(
    systems: Systems[Items | None], references: Sequence[Items], cohort: Cohort, corpus: Iterable[Items] = ()
) -> Scores:
    """Score predicted tags. An empty set is correct for an image without tags; None, not read, never is."""
    kind = _SetKind("tag", str.casefold, {}, scores_empty_references=True)
    truth = list(map(kind.normalize, references))

    def make_scorer(predictions: tuple[PredictedSet, ...]) -> Scorer:
        overlap = compute_set_overlap(predictions, truth)
        return make_mean_scorer(
            {"exact tag sets": overlap.jaccard == 1, "tag overlap": overlap.jaccard, "tag F1": overlap.f1}
        )

    result = kind.score(make_scorer, systems, truth, corpus, cohort)
    averaging = "means over the images; overlap is the intersection of the tags over their union"
    return replace(result, method={"averaging": averaging, **result.method})


@dataclass(frozen=True)
class _SetKind:
    """The scoring that concepts and tags share, with their differences as fields."""

    noun: str
    normalize_case: Callable[[str], str]
    names: Mapping[str, str]
    scores_empty_references: bool

    def normalize(self, items: Items) -> frozenset[str]:
        return frozenset(map(self.normalize_case, items))

    def score(
        self,
        make_scorer: Callable[[tuple[PredictedSet, ...]], Scorer],
        item_systems: Systems[Items | None],
        truth: Sequence[frozenset[str]],
        corpus: Iterable[Items],
        cohort: Cohort,
    ) -> Scores:
        systems = item_systems.map(lambda items: None if items is None else self.normalize(items))
        training_sets = list(map(self.normalize, corpus))
        constant = None
        if candidates := training_sets or (truth if len(truth) > 1 else ()):
            constant = find_best_constant_set(
                items for items in candidates if items or self.scores_empty_references
            )
        result = score_systems(
            make_scorer,
            systems,
            cohort,
            constant=constant,
            explain_undefined=lambda _: f"no reference has a {self.noun} that it counts",
        )
        predictions = systems.first
        table, overlap = self._build_table(predictions, truth), compute_set_overlap(predictions, truth)
        short_table = dict(islice(table.items(), SHORT_TABLE_ROW_COUNT))
        constant_method = describe_constant("the set that has the best F1", bool(training_sets), len(truth))

        def describe_row(row: int) -> tuple[str, str, str]:
            return (
                self._format_items(predictions[row]),
                self._format_items(truth[row]),
                f"F1 {overlap.f1[row]:.2f}",
            )

        return replace(
            result,
            counts=count_distinct(predictions),
            method={"constant": constant_method, **result.method},
            tables={f"commonest {self.noun}s": short_table} if table else {},
            details={f"all {self.noun}s": table} if len(table) > len(short_table) else {},
            constant=self._format_items(constant),
            worst=find_worst_cases(self._compute_errors(overlap), cohort, describe_row),
        )

    def _compute_errors(self, overlap: SetOverlap) -> list[float]:
        item_counts = overlap.true_counts + overlap.predicted_counts
        errors = (1 - overlap.f1) * (1 + SIZE_TIE_BREAK_WEIGHT * item_counts)
        if not self.scores_empty_references:
            errors[overlap.true_counts == 0] = 0
        return list(errors)

    def _build_table(self, predictions: Sequence[PredictedSet], truth: Sequence[frozenset[str]]) -> Table:
        support = Counter(chain.from_iterable(truth))
        predicted_counts, hit_counts = Counter[str](), Counter[str]()
        for predicted, expected in zip(predictions, truth, strict=True):
            if predicted:
                predicted_counts.update(predicted)
                hit_counts.update(predicted & expected)
        return {
            self._format_items([item]): {
                "precision": divide_or_nan(hit_counts[item], predicted_counts[item]),
                "recall": divide_or_nan(hit_counts[item], support[item]),
                "F1": divide_or_nan(2 * hit_counts[item], predicted_counts[item] + support[item]),
                "support": support[item],
            }
            for item in sorted(support | predicted_counts, key=lambda item: (-support[item], item))
        }

    def _format_items(self, items: Items | None) -> str:
        return "; ".join(f"{item} {self.names.get(item, '')}".strip() for item in sorted(items or ()))
