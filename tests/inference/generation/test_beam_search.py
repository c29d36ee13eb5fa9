import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wetread.inference.generation.beam_search import NonEmptyConstraint, run_beam_search
from wetread.language.vocabulary import END_ID, START_ID

VOCABULARY_SIZE = 5


def compute_scores(study, tokens):
    odds = 0.3 + np.random.default_rng([study, len(tokens), *tokens]).random(VOCABULARY_SIZE)
    return np.log(odds / odds.sum()).astype(np.float32)


class FakeDecoder:
    """Its output depends on the study and the whole history, which exposes a misaligned cache."""

    def __init__(self, studies, beams):
        self.rows = [(study, ()) for study in studies for _ in range(beams)]

    def decode_step(self, tokens):
        self.rows = [(study, (*past, int(t))) for (study, past), t in zip(self.rows, tokens, strict=True)]
        return np.stack([compute_scores(study, past) for study, past in self.rows])

    def select_rows(self, studies, rows):
        self.rows = [self.rows[row] for row in rows]


class LengthConstraint:
    """Allows from `min_length` to `max_length` tokens before the end."""

    def __init__(self, min_length, max_length):
        self.min_length, self.max_length = min_length, max_length

    def is_allowed(self, tokens):
        return (
            len(tokens) > self.min_length
            if tokens[-1] == END_ID
            else tokens[-1] != START_ID and len(tokens) <= self.max_length
        )


@given(st.integers(0, 1000), st.sampled_from([0.0, 1.5]))
def test_beam_search_finds_optimum_with_enough_beams(study, reward):
    def score_text(text):
        return sum(compute_scores(study, (START_ID, *text[:i]))[word] + reward for i, word in enumerate(text))

    texts = [(*words, END_ID) for n in (1, 2, 3) for words in itertools.product((2, 3, 4), repeat=n)]
    assert run_beam_search(FakeDecoder([study], 40), [LengthConstraint(1, 3)], 40, 10, reward) == [
        max(texts, key=score_text)
    ]


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=5), st.integers(1, 4))
def test_beam_search_is_independent_of_batch(studies, beams):
    constraints = [LengthConstraint(study % 4, 4 + study % 3) for study in studies]
    individual_results = [
        run_beam_search(FakeDecoder([s], beams), [g], beams, 8)[0]
        for s, g in zip(studies, constraints, strict=True)
    ]
    assert run_beam_search(FakeDecoder(studies, beams), constraints, beams, 8) == individual_results


def test_beam_search_terminates_without_end_token():
    truncated, blocked = run_beam_search(
        FakeDecoder([1, 2], 3), [LengthConstraint(99, 99), LengthConstraint(99, 2)], 3, 6
    )
    assert (len(truncated), len(blocked)) == (6, 2)
    assert END_ID not in truncated + blocked


@given(st.integers(0, 1000))
def test_beam_search_with_one_beam_is_greedy(study):
    text = ()
    while len(text) < 12 and END_ID not in text:
        ranked = np.argsort(-compute_scores(study, (START_ID, *text))).tolist()
        text += (next(word for word in ranked if NonEmptyConstraint().is_allowed((*text, word))),)
    assert run_beam_search(FakeDecoder([study], 1), [NonEmptyConstraint()], 1, 12) == [text]
