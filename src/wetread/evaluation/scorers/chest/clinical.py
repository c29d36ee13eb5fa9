"""Compare the findings of drafts with those of their references, and count invented prior exams."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wetread.evaluation.results import Table
from wetread.evaluation.scorers.baselines import MIN_POSITIVES
from wetread.evaluation.scorers.chest import attributes
from wetread.evaluation.scorers.chest.labelers import ReportLabeler
from wetread.metrics import Score, clinical_efficacy
from wetread.metrics.classification.efficacy import make_efficacy_scorer
from wetread.metrics.classification.four_class import (
    CLASS_NAMES,
    encode_classes,
    get_positive_mask,
    make_four_class_counter,
)
from wetread.metrics.intervals import FloatArray, RowIndices, Scorer
from wetread.metrics.text.prior_exams import has_prior_reference
from wetread.observations import FINDINGS, NO_FINDING, OBSERVATIONS, SEVERITY, State

RATIO_NAMES = ("precision", "recall", "F1")
MISS_WEIGHT = 2.0  # in the worst cases, relative to a false positive


class ClinicalMetrics:
    """The clinical metrics of any system's drafts against one set of references.

    Args:
        references: The reference reports.
        labeler: Labels the drafts, and the references unless `labels` is given.
        labels: Each reference's states.
        labels_name: Where `labels` come from.
    """

    def __init__(
        self,
        references: Sequence[str],
        labeler: ReportLabeler,
        labels: Sequence[Mapping[str, State]] | None = None,
        labels_name: str = "",
    ) -> None:
        self._references = references
        self._labeler = labeler
        self._has_prior_reference = cache(has_prior_reference)
        self._reference_facts = self._extract_facts(references)
        codes = self._encode_texts(references) if labels is None else encode_classes(labels)
        self._is_true = get_positive_mask(codes)
        # Labels that give every finding a state do not distinguish "absent" from "not mentioned".
        has_four_classes = any(name not in states for states in labels or () for name in FINDINGS)
        self._true_classes = codes if has_four_classes else self._encode_texts(references)
        four_class_source = "those labels" if has_four_classes else f"read by {labeler.name}"
        self.method = {
            "draft labels": labeler.name,
            "reference labels": labeler.name if labels is None else labels_name,
            "clinical F1": "of the positive class; uncertain counts as positive on both sides",
            "attribute F1": attributes.DEFINITION,
            "four-class F1": "the chest paper's F1, in which not mentioned is a class; its references are "
            + four_class_source,
        }

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning about the observations that have too few positives for a macro mean."""
        support = self._is_true.sum(axis=0)
        rare_count, empty_count = int((support < MIN_POSITIVES).sum()), int((support == 0).sum())
        if not rare_count:
            return ()
        note = (
            f"{rare_count} observations have under {MIN_POSITIVES} positives, so one hit moves a macro mean"
        )
        if empty_count:
            note += f"; {empty_count} have none, and count as 0 in it"
        return (f"{note}.",)

    def make_scorer(self, drafts: Sequence[str]) -> Scorer:
        """Return the scorer of a system's `drafts`."""
        codes = self._encode_texts(drafts)
        score_efficacy = make_efficacy_scorer(self._is_true, get_positive_mask(codes))
        score_attributes = attributes.make_attribute_scorer(
            self._extract_facts(drafts), self._reference_facts
        )
        count_classes = make_four_class_counter(self._true_classes, codes)
        cites_prior = np.array([self._has_prior_reference(text) for text in drafts])

        def score_rows(rows: RowIndices) -> dict[str, float]:
            _, _, macro_f1 = count_classes(rows).compute_macro_scores()
            return {
                **score_efficacy(rows).scores(),
                **score_attributes(rows),
                "four-class F1": macro_f1.mean(),
                "invents a prior": cites_prior[rows].mean(),
            }

        return score_rows

    def count_prior_references(self, drafts: Sequence[str]) -> dict[str, int]:
        """Return how many drafts and how many references refer to a prior exam."""
        return {
            "invent a prior exam": sum(map(self._has_prior_reference, drafts)),
            "references cite one": sum(map(self._has_prior_reference, self._references)),
        }

    def build_tables(self, drafts: Sequence[str]) -> tuple[dict[str, Table], dict[str, Table]]:
        """Return the values for `Scores.tables` and for `Scores.details`."""
        codes = self._encode_texts(drafts)
        macro_table, class_table = self._build_four_class_tables(codes)
        tables = {
            "observations": self._build_efficacy_table(get_positive_mask(codes)),
            "attributes": attributes.build_attribute_table(
                self._extract_facts(drafts), self._reference_facts
            ),
            "four classes, macro means": macro_table,
        }
        return tables, {"four classes": class_table}

    def compute_errors(self, drafts: Sequence[str]) -> tuple[FloatArray, Callable[[int], str]]:
        """Return each draft's severity-weighted errors, and a function that describes one row's."""
        is_predicted = get_positive_mask(self._encode_texts(drafts))
        is_missed, is_invented = self._is_true & ~is_predicted, is_predicted & ~self._is_true

        def describe_row(row: int) -> str:
            sentences = []
            for heading, is_wrong in (("Missed", is_missed[row]), ("Invented", is_invented[row])):
                if names := [name for name in FINDINGS if is_wrong[OBSERVATIONS.index(name)]]:
                    sentences.append(f"{heading}: {', '.join(names)}")
            return ". ".join(sentences) or "Only the words differ"

        weights = np.where(is_missed, MISS_WEIGHT, is_invented)
        return weights @ [SEVERITY.get(name, 0) for name in OBSERVATIONS], describe_row

    def _build_efficacy_table(self, is_predicted: NDArray[np.bool_]) -> Table:
        efficacy = clinical_efficacy(self._is_true, is_predicted)
        table = {}
        for (name, score), predicted_count in zip(
            efficacy.observations.items(), is_predicted.sum(axis=0).tolist(), strict=True
        ):
            table[name] = _build_score_row(score, predicted_count)
        for (averaging, count), score in efficacy.means.items():
            table[f"{averaging}, {count}"] = _build_score_row(score)
        return table

    def _build_four_class_tables(self, codes: NDArray[np.int8]) -> tuple[Table, Table]:
        """Return the macro means by observation, and the scores by observation and class."""
        counts = make_four_class_counter(self._true_classes, codes)(np.arange(len(codes)))
        class_scores, macro_scores = counts.compute_class_scores(), counts.compute_macro_scores()
        macro_table = {}
        for index, name in enumerate(OBSERVATIONS):
            macro_table[name] = dict(zip(RATIO_NAMES, macro_scores[:, index].tolist(), strict=True))
            macro_table[name]["accuracy"] = float(counts.hits[index].sum() / len(codes))
        macro_table["mean"] = {
            column: float(np.mean([row[column] for row in macro_table.values()]))
            for column in macro_table[NO_FINDING]
        }
        class_table = {}
        for index, class_index in np.argwhere(counts.is_used):
            row = dict(zip(RATIO_NAMES, class_scores[:, index, class_index].tolist(), strict=True))
            row["support"] = int(counts.support[index, class_index])
            class_table[f"{OBSERVATIONS[index]}: {CLASS_NAMES[class_index]}"] = row
        return macro_table, class_table

    def _encode_texts(self, texts: Sequence[str]) -> NDArray[np.int8]:
        return encode_classes(self._labeler.label_states(texts))

    def _extract_facts(self, texts: Sequence[str]) -> list[frozenset[attributes.Fact]]:
        return list(map(attributes.extract_facts, self._labeler.label_with_rules(texts)))


def _build_score_row(score: Score, predicted_count: int | None = None) -> dict[str, float]:
    """Return a table row in which a ratio whose denominator is 0 is NaN."""
    return {
        "precision": math.nan if predicted_count == 0 else score.precision,
        "recall": score.recall if score.support else math.nan,
        "F1": score.f1 if score.support or predicted_count else math.nan,
        "support": score.support,
    }
