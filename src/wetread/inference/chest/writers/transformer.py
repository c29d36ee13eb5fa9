"""Write drafts with a decoder. Under the draft rules, each sentence must agree with the findings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from wetread.inference.backends.onnx_runtime import Graph
from wetread.inference.generation.beam_search import (
    MIN_TOKEN_PROBABILITY,
    DecodingConstraint,
    NonEmptyConstraint,
    Tokens,
    run_beam_search,
)
from wetread.inference.generation.transformer_step import TransformerStepDecoder
from wetread.language.reports.claims import States, extend_coverage, get_required_findings
from wetread.language.reports.composer import Composer
from wetread.language.reports.repair import finalize_report, sort_by_probability
from wetread.language.reports.wording import load_wording
from wetread.language.vocabulary import END_ID, PERIOD_ID, START_ID, Vocabulary, capitalize_sentences
from wetread.observations import OBSERVATIONS, State
from wetread.recipes.settings import WriterSettings
from wetread.records.chest import Reading, Report

# The rows of a decoder's state embedding. To a decoder, indeterminate and not assessed both mean silence.
_STATE_IDS = {
    State.PRESENT: 0,
    State.UNCERTAIN: 1,
    State.ABSENT: 2,
    State.NOT_ASSESSED: 3,
    State.INDETERMINATE: 3,
}


def encode_states(studies: Sequence[States]) -> NDArray[np.int64]:
    """Return the decoder's input for the states of `studies`, of shape [studies, 14]."""
    return np.array([[_STATE_IDS[states[name]] for name in OBSERVATIONS] for states in studies], np.int64)


@dataclass(frozen=True)
class TransformerWriter:
    """Generates the findings section by beam search.

    Attributes:
        context: The graph that turns image features and states into the decoder's memory.
        decoder: The graph of one decoding step.
        settings: The recipe's writer section.
        vocabulary: The decoder's tokens.
        composer: Writes the closing line and the impression, under the draft rules.
    """

    context: Graph
    decoder: Graph
    settings: WriterSettings
    vocabulary: Vocabulary
    composer: Composer = field(default_factory=lambda: Composer(load_wording()))

    def generate_texts(self, features: Sequence[NDArray[np.float32]], studies: Sequence[States]) -> list[str]:
        """Generate the decoder's raw text.

        Args:
            features: Each study's image features.
            studies: Each study's states, which are empty for a model without a classifier.

        Returns:
            One text for each study.
        """
        settings = self.settings
        inputs: dict[str, np.ndarray] = {"features": np.stack(features)}
        if studies[0]:
            inputs["states"] = encode_states(studies)
        (memory,) = self.context.run(None, inputs)
        constraints: list[DecodingConstraint] = [
            _DraftRulesConstraint(states, self.vocabulary) if settings.rules else NonEmptyConstraint()
            for states in studies
        ]
        step_decoder = TransformerStepDecoder(self.decoder, memory, settings.beams)
        min_probability = MIN_TOKEN_PROBABILITY if settings.rules else 0
        sequences = run_beam_search(
            step_decoder,
            constraints,
            settings.beams,
            settings.max_tokens,
            settings.length_reward,
            min_probability,
        )
        return [self.vocabulary.decode(token_ids) for token_ids in sequences]

    def write(self, features: Sequence[NDArray[np.float32]], readings: Sequence[Reading]) -> list[Reading]:
        """Return `readings` with a report that is generated from each study's `features`."""
        texts = self.generate_texts(features, [reading.states for reading in readings])
        return [
            replace(reading, report=self._build_report(text, reading))
            for text, reading in zip(texts, readings, strict=True)
        ]

    def _build_report(self, text: str, reading: Reading) -> Report:
        if not self.settings.rules:
            return Report(text if self.settings.vocabulary == "cased" else capitalize_sentences(text), "")
        # The text after the last period is an unfinished sentence.
        sentences = [sentence.strip() for sentence in text.lower().split(".")[:-1]]
        if self.settings.consensus:
            sentences = sort_by_probability(sentences, reading.findings)
        return finalize_report(sentences, reading, self.composer)


class _DraftRulesConstraint:
    """Allows only true sentences that add something, and an end once the required findings are covered."""

    def __init__(self, states: States, vocabulary: Vocabulary) -> None:
        self._states = states
        self._vocabulary = vocabulary
        self._required = get_required_findings(states)
        self._coverage: dict[Tokens, frozenset[str]] = {(): frozenset()}  # by prefix of whole sentences

    def is_allowed(self, tokens: Tokens) -> bool:
        if tokens[-1] == END_ID:
            covered = self._coverage.get(tokens[:-1])
            return covered is not None and covered >= self._required
        if tokens[-1] != PERIOD_ID:
            return tokens[-1] != START_ID
        start = max((index + 1 for index, token in enumerate(tokens[:-1]) if token == PERIOD_ID), default=0)
        sentence = self._vocabulary.decode(tokens[start:-1]).lower()
        covered = extend_coverage(self._coverage[tokens[:start]], sentence, self._states)
        if covered is not None:
            self._coverage[tokens] = covered
        return covered is not None
