"""Combine the mentions of a whole report into one label for each observation."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from wetread.language.labeler.attributes import (
    Attributes,
    MentionSide,
    MentionZone,
    Severity,
    merge_attributes,
)
from wetread.language.labeler.clauses import split_clauses
from wetread.language.labeler.lexicon.english import is_english
from wetread.language.labeler.lexicon.loader import load_lexicon
from wetread.language.labeler.lexicon.normalization import normalize_hedges
from wetread.language.labeler.lexicon.phrases import OTHER
from wetread.language.labeler.lexicon.terms import Term, TermKind, find_terms
from wetread.language.labeler.mentions import Mention, find_mentions
from wetread.language.labeler.sections import find_passages
from wetread.observations import NO_FINDING, OBSERVATIONS, PATHOLOGIES, State

_PRECEDENCE = (State.PRESENT, State.UNCERTAIN, State.ABSENT, State.NOT_ASSESSED)


@dataclass(frozen=True, slots=True)
class Label:
    """What a text says about one observation.

    Attributes:
        state: Present, uncertain or absent.
        evidence: The character spans of the mentions that are in that state.
        attributes: The side, zone and severity of each present or uncertain mention, in text order.
    """

    state: State
    evidence: tuple[tuple[int, int], ...]
    attributes: tuple[Attributes, ...] = ()

    @property
    def side(self) -> MentionSide | None:
        """The side over all mentions. Left and right together are bilateral."""
        return merge_attributes(self.attributes).side

    @property
    def zone(self) -> MentionZone | None:
        """The zone, unless the mentions name several."""
        return merge_attributes(self.attributes).zone

    @property
    def severity(self) -> Severity | None:
        """The highest severity of any mention."""
        return merge_attributes(self.attributes).severity


class Labeler:
    """The rule-based report labeler. It is safe to share between threads.

    Args:
        phrases: A TOML file of additional phrases.

    Raises:
        InputError: The file cannot be read or has an invalid entry.
    """

    def __init__(self, phrases: str | Path | None = None) -> None:
        self._lexicon = load_lexicon(None if phrases is None else Path(phrases))

    def label(self, text: str) -> dict[str, Label]:
        """Label a report.

        Args:
            text: An English report, with or without headings.

        Returns:
            The label of each observation that the text mentions, in the order of `OBSERVATIONS`.
        """
        clauses: list[list[Term]] = []
        for start, end in find_passages(text):
            clauses += split_clauses(text, normalize_hedges(find_terms(self._lexicon, text, start, end)))
        mentions: defaultdict[str, list[Mention]] = defaultdict(list)
        for clause in clauses:
            for mention in find_mentions(text, clause):
                mentions[mention.observation].append(mention)
        normal_statements = mentions.pop(NO_FINDING, [])
        labels = {name: merged for name, group in mentions.items() if (merged := _merge_mentions(group))}
        if not any(labels[name].state.positive for name in PATHOLOGIES if name in labels):
            if OTHER in labels and labels[OTHER].state.positive:
                labels[NO_FINDING] = Label(State.ABSENT, labels[OTHER].evidence)
            elif normal_statements and self._is_conclusive(clauses):
                labels[NO_FINDING] = Label(State.PRESENT, tuple(each.span for each in normal_statements))
        return {name: labels[name] for name in OBSERVATIONS if name in labels}

    def _is_conclusive(self, clauses: list[list[Term]]) -> bool:
        """Whether the text was understood, and does not itself leave the study open."""
        if TermKind.INCONCLUSIVE in {term.kind for clause in clauses for term in clause}:
            return False
        return is_english(clauses, self._lexicon)


def label(text: str) -> dict[str, Label]:
    """Label a report with the built-in phrases.

    Args:
        text: An English report, with or without headings.

    Returns:
        The label of each observation that the text mentions, in the order of `OBSERVATIONS`.
    """
    return _get_default_labeler().label(text)


@cache
def _get_default_labeler() -> Labeler:
    return Labeler()


def _merge_mentions(mentions: list[Mention]) -> Label | None:
    """Merge one observation's mentions. A measurement counts only where no words address the observation."""
    mentions = [mention for mention in mentions if not mention.is_measurement] or mentions
    state = min((mention.state for mention in mentions), key=_PRECEDENCE.index)
    if state is State.NOT_ASSESSED:
        return None
    evidence = tuple(sorted({mention.span for mention in mentions if mention.state is state}))
    return Label(state, evidence, tuple(mention.attributes for mention in mentions if mention.state.positive))
