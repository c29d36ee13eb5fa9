"""Write full captions with a decoder and a constrained beam search."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wetread.inference.backends.onnx_runtime import Graph
from wetread.inference.figures.concepts import FloatArray
from wetread.inference.figures.config import FigureConfig
from wetread.inference.figures.constraints import CaptionConstraint, KnownWordsConstraint
from wetread.inference.figures.step_decoders import LogitBiasDecoder, LstmStepDecoder
from wetread.inference.generation.beam_search import DecodingConstraint, StepDecoder, Tokens, run_beam_search
from wetread.inference.generation.transformer_step import TransformerStepDecoder
from wetread.inference.model_directory import CONTEXT_FILE, DECODER_FILE
from wetread.language.captions.attributes import compose_brief_caption
from wetread.language.captions.concepts import find_first_modality
from wetread.language.captions.rules import build_fallback_caption
from wetread.language.captions.text import CaptionVocabulary
from wetread.language.vocabulary import PERIOD_ID, capitalize_sentences
from wetread.recipes.figure_settings import MAX_PROMPT_CONCEPTS

_PRINTED_WORD_PROBABILITY = 0.3  # that a word printed in a figure is in its caption


@dataclass(frozen=True)
class CaptionInputs:
    """What one figure's full caption is written from.

    Attributes:
        features: The image features [regions, width].
        cuis: The predicted concepts, the most probable first.
        word_probabilities: For each of the model's likely words, the probability that the true caption has
            it.
        printed_text: The text in the image, if it was read.
        stated_values: The value of each stated attribute.
    """

    features: FloatArray
    cuis: Sequence[str]
    word_probabilities: FloatArray
    printed_text: str = ""
    stated_values: Mapping[str, str] = field(default_factory=dict)


def encode_concept_prompt(prompt_indices: Iterable[int]) -> list[int]:
    """Build the decoder's `concepts` input.

    Args:
        prompt_indices: Values of `FigureConfig.prompt_indices`, the most important first.

    Returns:
        `MAX_PROMPT_CONCEPTS` ids in ascending order, padded with 0.
    """
    ids = sorted(index + 1 for index in list(prompt_indices)[:MAX_PROMPT_CONCEPTS])
    return ids + [0] * (MAX_PROMPT_CONCEPTS - len(ids))


class CaptionWriter:
    """Generates full captions. It is safe to share between threads.

    Args:
        config: The model's configuration.
        graphs: The model's graphs by file name.
    """

    def __init__(self, config: FigureConfig, graphs: Mapping[str, Graph]) -> None:
        self._config = config
        self._context = graphs[CONTEXT_FILE]
        self._decoder = graphs[DECODER_FILE]
        self._vocabulary = CaptionVocabulary(config.vocabulary)
        self._words = [token.lower() for token in config.vocabulary]
        self._prompt_indices = config.prompt_indices

    def generate_captions(self, figures: Sequence[CaptionInputs]) -> list[str]:
        """Generate one caption per figure, independently of the others in the batch.

        Args:
            figures: The inputs of each figure.

        Returns:
            The captions. If the word reward leaves no beam that satisfies the constraints, the search is
            repeated without it. If that fails too, the caption states only the attributes or the modality.
        """
        captions = self._search(figures, self._config.recipe.captions.word_reward)
        return [
            caption or self._search([figure], 0)[0] or _build_fallback(figure)
            for caption, figure in zip(captions, figures, strict=True)
        ]

    def compute_attention(self, figure: CaptionInputs, caption: str) -> FloatArray:
        """Replay an LSTM decoder on a caption.

        Args:
            figure: The figure's inputs.
            caption: Its generated caption.

        Returns:
            The attention over the image for each word [words, side, side].
        """
        decoder = LstmStepDecoder(self._decoder, self._encode_context([figure]), 1)
        region_count = len(figure.features)
        weights = []
        for token_id in self._vocabulary.encode(caption)[:-2]:
            decoder.decode_step(np.array([token_id], np.int64))
            weights.append(decoder.attention[0, :region_count])
        side = math.isqrt(region_count)
        return np.array(weights, np.float32).reshape(-1, side, side)

    def _search(self, figures: Sequence[CaptionInputs], word_reward: float) -> list[str]:
        writer, captions = self._config.recipe.writer, self._config.recipe.captions
        context = self._encode_context(figures)
        decoder: StepDecoder
        if captions.decoder == "lstm":
            decoder = LstmStepDecoder(self._decoder, context, writer.beams)
        else:
            decoder = TransformerStepDecoder(self._decoder, context[0], writer.beams)
        word_probabilities = np.stack([self._get_word_probabilities(figure) for figure in figures])
        results = run_beam_search(
            LogitBiasDecoder(
                decoder, word_probabilities, writer.beams, word_reward, captions.min_rewarded_probability
            ),
            [self._build_constraint(figure) for figure in figures],
            writer.beams,
            writer.max_tokens,
            writer.length_reward,
            captions.min_word_probability if writer.rules else 0,
        )
        return [self._decode(token_ids) for token_ids in results]

    def _build_constraint(self, figure: CaptionInputs) -> DecodingConstraint:
        if not self._config.recipe.writer.rules:
            return KnownWordsConstraint()
        modality = find_first_modality(figure.cuis)
        return CaptionConstraint(self._words, modality, figure.stated_values, self._config.region_masks)

    def _encode_context(self, figures: Sequence[CaptionInputs]) -> list[FloatArray]:
        inputs = {"features": np.stack([figure.features for figure in figures])}
        if self._config.recipe.captions.conditioned != "none":
            inputs["concepts"] = np.array([self._encode_prompt(figure) for figure in figures], np.int64)
        return self._context.run(None, inputs)

    def _encode_prompt(self, figure: CaptionInputs) -> list[int]:
        values = [(name, value) for name, value in figure.stated_values.items() if name != "modality"]
        keys: list[str | tuple[str, str]] = [*values, *figure.cuis]
        return encode_concept_prompt(self._prompt_indices[key] for key in keys)

    def _get_word_probabilities(self, figure: CaptionInputs) -> FloatArray:
        probabilities = np.zeros(len(self._words), np.float32)
        probabilities[self._config.likely_words] = figure.word_probabilities
        printed_ids = [
            token_id
            for token_id in self._vocabulary.find_word_ids(figure.printed_text)
            if len(self._words[token_id]) > 1
        ]
        probabilities[printed_ids] = np.maximum(probabilities[printed_ids], _PRINTED_WORD_PROBABILITY)
        return probabilities

    def _decode(self, token_ids: Tokens) -> str:
        if self._config.recipe.writer.rules:  # an unfinished beam keeps its whole sentences
            sentence_ends = [index + 1 for index, token_id in enumerate(token_ids) if token_id == PERIOD_ID]
            token_ids = token_ids[: max(sentence_ends, default=0)]
        return capitalize_sentences(self._vocabulary.decode(token_ids))


def _build_fallback(figure: CaptionInputs) -> str:
    if {"modality", "region"} <= figure.stated_values.keys():
        return compose_brief_caption(figure.stated_values)
    return build_fallback_caption(find_first_modality(figure.cuis))
