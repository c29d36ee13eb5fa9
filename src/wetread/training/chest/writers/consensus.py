"""Among the drafts that agree with some states, find the one with the highest expected BLEU."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from wetread.language.reports.claims import States, parse_claims
from wetread.language.reports.repair import join_sentences, repair_sentences
from wetread.language.reports.sentence_filter import extract_allowed_sentences
from wetread.metrics.text.protocols import tokenize
from wetread.observations import FINDINGS

_MAX_ORDER = 4
_MAX_CANDIDATE_SENTENCES = 200
_MIN_COUNT = 3  # of a candidate sentence or an n-gram in the training reports
_NEIGHBOR_COUNT = 300
_INSERTIONS_PER_BEAM = 3

NgramOccurrence = tuple[tuple[str, ...], int]  # an n-gram, and how often it occurred earlier in its text
Sentences = tuple[str, ...]


class ConsensusDrafter:
    """Searches for typical drafts among the most frequent training sentences.

    Args:
        reports: The findings sections of the training split.
        predicted_states: The states that the model gives each report's image.
    """

    def __init__(self, reports: Sequence[str], predicted_states: Sequence[States]) -> None:
        counts = Counter(sentence for report in reports for sentence in extract_allowed_sentences(report))
        self._sentences = [
            sentence
            for sentence, count in counts.most_common(_MAX_CANDIDATE_SENTENCES)
            if count >= _MIN_COUNT
        ]
        self._positives = np.array(
            [[states[name].positive for name in FINDINGS] for states in predicted_states]
        )
        token_lists = [tokenize(report) for report in reports]
        self._lengths = np.array([len(tokens) for tokens in token_lists])
        postings = defaultdict(list)
        for index, tokens in enumerate(token_lists):
            for occurrence in _iterate_ngrams(tokens):
                postings[occurrence].append(index)
        self._postings = {
            occurrence: np.array(indices)
            for occurrence, indices in postings.items()
            if len(indices) >= _MIN_COUNT
        }

    def find_draft(self, states: States, beam_width: int = 1) -> str:
        """Run a local search that inserts or moves one sentence at a time.

        Args:
            states: The states that the draft must agree with.
            beam_width: The number of drafts that the search keeps.

        Returns:
            The findings section.
        """
        templates = tuple(repair_sentences((), states))
        if not self._sentences:
            return join_sentences(templates)
        topics = {
            sentence: frozenset(claims.states)
            for sentence in (*self._sentences, *templates)
            if (claims := parse_claims(sentence)) and claims.agree_with(states)
        }
        positives = frozenset(name for name in FINDINGS if states[name].positive)
        search = _DraftSearch(templates, topics, positives, self._build_scorer(states), beam_width)
        return join_sentences(search.run())

    def _build_scorer(self, states: States) -> Callable[[Sentences], float]:
        """Return the log of a draft's expected BLEU against the reports with the most similar states."""
        distances = (self._positives != [states[name].positive for name in FINDINGS]).sum(1)
        is_neighbor = distances <= np.sort(distances)[:_NEIGHBOR_COUNT][-1]
        reference_length = float(self._lengths[is_neighbor].mean())

        @cache
        def compute_match_probability(occurrence: NgramOccurrence) -> float:
            if occurrence not in self._postings:
                return 0.0
            return float(is_neighbor[self._postings[occurrence]].sum() / is_neighbor.sum())

        @cache
        def score_draft(draft: Sentences) -> float:
            tokens = tokenize(join_sentences(draft))
            matches = [1e-3] * _MAX_ORDER
            for occurrence in _iterate_ngrams(tokens):
                matches[len(occurrence[0]) - 1] += compute_match_probability(occurrence)
            length = max(len(tokens), _MAX_ORDER)
            log_precisions = (math.log(count / (length - order)) for order, count in enumerate(matches))
            return sum(log_precisions) / _MAX_ORDER + min(0, 1 - reference_length / length)

        return score_draft


@dataclass(frozen=True)
class _DraftSearch:
    templates: Sentences
    topics: Mapping[str, frozenset[str]]  # the findings that each candidate sentence mentions
    positives: frozenset[str]
    score_draft: Callable[[Sentences], float]
    beam_width: int

    def run(self) -> Sentences:
        beam = [self.templates]
        expanded: set[Sentences] = set()
        while frontier := [draft for draft in beam if draft not in expanded]:
            expanded.update(frontier)
            edits = (
                self._put_positives_first(edit) for draft in frontier for edit in self._iterate_edits(draft)
            )
            ranked = sorted(sorted({*beam, *edits}), key=self.score_draft)
            best_orderings = {frozenset(draft): draft for draft in ranked}
            beam = sorted(best_orderings.values(), key=self.score_draft)[-self.beam_width :]
        return beam[-1]

    def _iterate_edits(self, draft: Sentences) -> Iterator[Sentences]:
        ranked = sorted(
            self.topics,
            key=lambda sentence: -self.score_draft((*self._keep_compatible(draft, sentence), sentence)),
        )
        insertions = [sentence for sentence in ranked if sentence not in draft]
        for sentence in (*insertions[: _INSERTIONS_PER_BEAM * self.beam_width], *draft):
            others = self._keep_compatible(draft, sentence)
            for position in range(len(others) + 1):
                yield (*others[:position], sentence, *others[position:])

    def _keep_compatible(self, draft: Sentences, sentence: str) -> Sentences:
        """Drop what `sentence` repeats, which BLEU would reward, and cover the gaps with templates."""
        kept = [other for other in draft if self.topics[other].isdisjoint(self.topics[sentence])]
        covered = self.topics[sentence].union(*(self.topics[other] for other in kept))
        return (
            *kept,
            *(template for template in self.templates if covered.isdisjoint(self.topics[template])),
        )

    def _put_positives_first(self, draft: Sentences) -> Sentences:
        return tuple(sorted(draft, key=lambda sentence: self.positives.isdisjoint(self.topics[sentence])))


def _iterate_ngrams(tokens: Sequence[str]) -> Iterator[NgramOccurrence]:
    counts: Counter[tuple[str, ...]] = Counter()
    for order in range(1, _MAX_ORDER + 1):
        for ngram in zip(*(tokens[start:] for start in range(order)), strict=False):
            yield ngram, counts[ngram]
            counts[ngram] += 1
