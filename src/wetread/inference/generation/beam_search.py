"""Beam search over tokens, for any decoder that can score the next one."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from wetread.language.vocabulary import END_ID, START_ID

Tokens = tuple[int, ...]
_Candidates = Iterator[tuple[float, int, int]]  # each continuation's score, beam index and token, best first

# A constrained beam that needs a less probable token is dropped, as its text would be garbled.
MIN_TOKEN_PROBABILITY = 0.004
# Without a minimum probability, each beam tries this many tokens times the beam count.
_CANDIDATES_PER_BEAM = 8


class StepDecoder(Protocol):
    """A decoder that holds a batch of studies, with the same number of rows (beams) for each."""

    def decode_step(self, tokens: NDArray[np.int64]) -> NDArray[np.float32]:
        """Feed one token to each row, and return the next token's log-probabilities as [rows, vocabulary]."""

    def select_rows(self, studies: Sequence[int], rows: Sequence[int]) -> None:
        """Continue with only the indices `studies`, where each new row continues the old one in `rows`."""


class DecodingConstraint(Protocol):
    """Restricts one study's text."""

    def is_allowed(self, tokens: Tokens) -> bool:
        """Return whether the last token may follow the others, which were allowed."""


class NonEmptyConstraint:
    """Allows any text that is not empty."""

    def is_allowed(self, tokens: Tokens) -> bool:
        """Return whether the last token may follow the others."""
        return tokens[-1] != START_ID and tokens != (END_ID,)


class _Beam(NamedTuple):
    score: float
    tokens: Tokens
    parent: int = 0


def run_beam_search(
    decoder: StepDecoder,
    constraints: Sequence[DecodingConstraint],
    beam_count: int,
    max_tokens: int,
    length_reward: float = 0.0,
    min_probability: float = 0.0,
) -> list[Tokens]:
    """Find each study's best text. A study's result does not depend on the others in the batch.

    Args:
        decoder: Scores the next token for `beam_count` rows of each study.
        constraints: One for each study.
        beam_count: The number of beams. With 1, the search is greedy.
        max_tokens: The maximum length.
        length_reward: Added to the log-probability for each token.
        min_probability: No token that is less probable is chosen.

    Returns:
        Each study's tokens. Where no beam reaches the end token, those of the best unfinished beam.
    """
    active_beams = [[_Beam(0.0, ())] for _ in constraints]
    finished_beams: list[list[_Beam]] = [[] for _ in constraints]
    active_studies = list(range(len(constraints)))
    last_tokens = [START_ID] * (beam_count * len(constraints))
    # A reward can still raise a longer text's score, so the search then waits for more finished beams.
    min_finished_count = beam_count if length_reward > 0 else 1
    for _ in range(max_tokens):
        scores = decoder.decode_step(np.array(last_tokens, np.int64)).reshape(
            len(active_studies), beam_count, -1
        )
        candidates = _rank_candidates(
            [active_beams[study] for study in active_studies], scores, min_probability
        )
        kept_indices, rows, last_tokens = [], [], []
        for index, study in enumerate(active_studies):
            extended, newly_finished = _extend_beams(
                active_beams[study], candidates[index], constraints[study], beam_count, length_reward
            )
            finished = finished_beams[study]
            finished += newly_finished
            if not extended:
                continue
            if (
                len(finished) >= min_finished_count
                and max(beam.score for beam in finished) >= extended[0].score
            ):
                continue
            active_beams[study] = extended
            kept_indices.append(index)
            padded = extended + extended[:1] * (beam_count - len(extended))
            rows += [index * beam_count + beam.parent for beam in padded]
            last_tokens += [beam.tokens[-1] for beam in padded]
        if not kept_indices:
            break
        decoder.select_rows(kept_indices, rows)
        active_studies = [active_studies[index] for index in kept_indices]
    return [
        max(finished or active, key=lambda beam: beam.score).tokens
        for finished, active in zip(finished_beams, active_beams, strict=True)
    ]


def _rank_candidates(
    active_beams: Sequence[list[_Beam]], scores: NDArray[np.float32], min_probability: float
) -> list[_Candidates]:
    """Return each study's continuations, from `scores` [studies, beams, vocabulary]."""
    study_count, beam_count, vocabulary_size = scores.shape
    if min_probability:
        is_candidate = scores >= math.log(min_probability)
    else:
        candidate_count = min(_CANDIDATES_PER_BEAM * beam_count, vocabulary_size)
        is_candidate = scores >= np.partition(scores, -candidate_count)[..., -candidate_count, None]
    row_scores = np.zeros((study_count, beam_count))
    for study, beams in enumerate(active_beams):
        row_scores[study, : len(beams)] = [beam.score for beam in beams]
        is_candidate[study, len(beams) :] = False  # these rows are padding
    studies, parents, tokens = np.unravel_index(np.flatnonzero(is_candidate), scores.shape)
    totals = row_scores[studies, parents] + scores[studies, parents, tokens]
    ranked: list[_Candidates] = []
    for start, stop in pairwise(np.searchsorted(studies, np.arange(study_count + 1)).tolist()):
        order = start + totals[start:stop].argsort(kind="stable")[::-1]
        ranked.append(
            zip(totals[order].tolist(), parents[order].tolist(), tokens[order].tolist(), strict=True)
        )
    return ranked


def _extend_beams(
    beams: list[_Beam],
    candidates: _Candidates,
    constraint: DecodingConstraint,
    beam_count: int,
    length_reward: float,
) -> tuple[list[_Beam], list[_Beam]]:
    """Return the best allowed continuations: those that continue, and those that end."""
    extended: list[_Beam] = []
    finished: list[_Beam] = []
    for score, parent, token in candidates:
        tokens = (*beams[parent].tokens, token)
        if constraint.is_allowed(tokens):
            (finished if token == END_ID else extended).append(_Beam(score + length_reward, tokens, parent))
            if len(extended) == beam_count:
                break
    return extended, finished
