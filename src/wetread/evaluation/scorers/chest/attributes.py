"""Attribute F1: clinical efficacy that also compares each finding's side, zone and severity."""

from collections.abc import Mapping, Sequence

from wetread.evaluation.results import Table
from wetread.language.labeler import Label
from wetread.metrics.classification.sets import compute_set_overlap
from wetread.metrics.intervals import Scorer, divide_or_nan
from wetread.observations import FINDINGS

Fact = tuple[str, str, str]  # a finding, an attribute and its value

ATTRIBUTES = ("side", "zone", "severity")
PRESENCE = "presence"
DEFINITION = (
    "micro F1 over facts: one for each positive finding, and one each for its side, zone and severity where "
    "stated; wetread's labeler reads both texts"
)


def extract_facts(labels: Mapping[str, Label]) -> frozenset[Fact]:
    """Return one fact for each positive finding in `labels`, and one for each of its stated attributes."""
    facts = set()
    for name, label in labels.items():
        if name in FINDINGS and label.state.positive:
            facts.add((name, PRESENCE, "positive"))
            for attribute in ATTRIBUTES:
                if value := getattr(label, attribute):
                    facts.add((name, attribute, value))
    return frozenset(facts)


def make_attribute_scorer(
    predictions: Sequence[frozenset[Fact]], references: Sequence[frozenset[Fact]]
) -> Scorer:
    """Return the scorer of "attribute F1", given each row's predicted and reference facts."""
    overlap = compute_set_overlap(predictions, references)
    return lambda rows: {"attribute F1": overlap.compute_micro_f1(rows)}


def build_attribute_table(
    predictions: Sequence[frozenset[Fact]], references: Sequence[frozenset[Fact]]
) -> Table:
    """Return, for each attribute, its scores as facts and its agreement where both texts state it."""
    table = {}
    for attribute in (PRESENCE, *ATTRIBUTES):
        predicted, expected = _index_values(predictions, attribute), _index_values(references, attribute)
        both_stated = predicted.keys() & expected.keys()
        hit_count = sum(predicted[key] == expected[key] for key in both_stated)
        table[attribute] = {
            "precision": divide_or_nan(hit_count, len(predicted)),
            "recall": divide_or_nan(hit_count, len(expected)),
            "F1": divide_or_nan(2 * hit_count, len(predicted) + len(expected)),
            "support": len(expected),
            "stated by both": len(both_stated),
            "agreement": divide_or_nan(hit_count, len(both_stated)),
        }
    return table


def _index_values(rows: Sequence[frozenset[Fact]], attribute: str) -> dict[tuple[int, str], str]:
    """Return the values of `attribute` by row index and finding."""
    return {
        (row, finding): value
        for row, facts in enumerate(rows)
        for finding, fact_attribute, value in facts
        if fact_attribute == attribute
    }
