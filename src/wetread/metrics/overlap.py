"""Word overlap with one reference a row. BLEU, ROUGE-L and CIDEr-D equal the COCO caption scorer's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from wetread.errors import WetreadError
from wetread.metrics.intervals import FloatArray, RowIndices, make_row_summer
from wetread.metrics.text.bleu import MAX_BLEU_ORDER, compute_bleu, compute_brevity_penalty, count_ngrams
from wetread.metrics.text.meteor import compute_meteor
from wetread.metrics.text.ngrams import IntArray, NgramCounts, encode_texts
from wetread.metrics.text.protocols import PLAIN, TextProtocol

MAX_CIDER_ORDER = 4
CIDER_SIGMA = 6.0
ROUGE_BETA = 1.2
PAPER_MAX_TOKENS = 30

TokenizedTexts = Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False)
class WordOverlap:
    """Each row's statistics, whose sums give the scores of any sample of rows.

    Attributes:
        length: The number of predicted tokens.
        reference_length: The number of reference tokens.
        matches: The clipped count of predicted n-grams that are in the reference, [rows, orders].
        rouge_1: ROUGE-1 F1.
        rouge_l: ROUGE-L F-measure.
        meteor: METEOR as NLTK computes it.
        cider_d: CIDEr-D.
    """

    length: FloatArray
    reference_length: FloatArray
    matches: FloatArray
    rouge_1: FloatArray
    rouge_l: FloatArray
    meteor: FloatArray
    cider_d: FloatArray

    def scores(self, rows: NDArray[np.intp] | slice = slice(None)) -> dict[str, float]:
        """Compute the corpus-level scores.

        Args:
            rows: The rows to score; all by default. CIDEr-D always takes its weights from all references.

        Returns:
            BLEU-1 to BLEU-5, ROUGE-1, ROUGE-L, METEOR-NLTK and CIDEr-D by name.
        """
        if isinstance(rows, slice):
            rows = np.arange(len(self.length))[rows]
        matches, ngram_counts, other_sums = np.split(
            self._sum_rows(rows), [MAX_BLEU_ORDER, 2 * MAX_BLEU_ORDER]
        )
        length, reference_length, *score_sums = other_sums.tolist()
        bleu = compute_bleu(matches, ngram_counts, length, reference_length)
        scores = {f"BLEU-{order}": float(value) for order, value in enumerate(bleu, 1)}
        for name, total in zip(self._averaged_scores, score_sums, strict=True):
            scores[name] = total / len(rows)
        return scores

    def per_row(self) -> dict[str, FloatArray]:
        """Return each row's scores by name. The corpus-level scores are their means, except for BLEU."""
        bleu = compute_bleu(
            self.matches, count_ngrams(self.length), self.length[:, None], self.reference_length[:, None]
        )
        return {f"BLEU-{order}": values for order, values in enumerate(bleu.T, 1)} | self._averaged_scores

    @cached_property
    def _sum_rows(self) -> Callable[[RowIndices], FloatArray]:
        columns = [self.matches, count_ngrams(self.length), self.length, self.reference_length]
        return make_row_summer(np.column_stack([*columns, *self._averaged_scores.values()]))

    @property
    def _averaged_scores(self) -> dict[str, FloatArray]:
        return {
            "ROUGE-1": self.rouge_1,
            "ROUGE-L": self.rouge_l,
            "METEOR-NLTK": self.meteor,
            "CIDEr-D": self.cider_d,
        }


def word_overlap(
    predictions: Sequence[str], references: Sequence[str], protocol: TextProtocol = PLAIN
) -> WordOverlap:
    """Compare each prediction with its reference.

    Args:
        predictions: The predicted texts.
        references: One reference for each prediction.
        protocol: How the texts are tokenized.

    Returns:
        The statistics of each row. CIDEr-D is NaN unless two references differ.

    Raises:
        WetreadError: If there are no references, or not as many as predictions.
    """
    row_count = count_pairs(predictions, references)
    predicted_tokens = list(map(cache(protocol.tokenize_prediction), predictions))
    reference_tokens = list(map(cache(protocol.tokenize_reference), references))

    matches = np.zeros((row_count, MAX_BLEU_ORDER))
    cosines = np.zeros((row_count, MAX_CIDER_ORDER))
    for index, (predicted, expected) in enumerate(_iterate_ngram_counts(predicted_tokens, reference_tokens)):
        clipped, reference_counts = _intersect_ngrams(predicted, expected)
        matches[:, index] = np.bincount(clipped.text_index, clipped.count, row_count)
        if index < MAX_CIDER_ORDER:
            cosines[:, index] = _compute_cider_cosines(
                predicted, expected, clipped, reference_counts, row_count
            )

    length, reference_length = _count_tokens(predicted_tokens), _count_tokens(reference_tokens)
    if any(tokens != reference_tokens[0] for tokens in reference_tokens):
        length_penalty = np.exp(-((length - reference_length) ** 2) / (2 * CIDER_SIGMA**2))
        cider_d = 10 * cosines.mean(axis=1) * length_penalty
    else:  # every n-gram's inverse document frequency is 0
        cider_d = np.full(row_count, math.nan)
    return WordOverlap(
        length,
        reference_length,
        matches,
        rouge_1=2 * matches[:, 0] / np.maximum(length + reference_length, 1),
        rouge_l=np.array(list(map(_compute_rouge_l, predicted_tokens, reference_tokens))),
        meteor=np.array(compute_meteor(predicted_tokens, reference_tokens)),
        cider_d=cider_d,
    )


def paper_precisions(
    predictions: Sequence[str], references: Sequence[str], protocol: TextProtocol = PLAIN
) -> dict[str, float]:
    """Compute the chest report paper's "BLEU-n": one n-gram precision, on predictions cut at 30 tokens.

    The paper's code gives all the weight to one order of torchtext's BLEU, so the brevity penalty applies.

    Args:
        predictions: The predicted texts.
        references: One reference for each prediction.
        protocol: How the texts are tokenized.

    Returns:
        "paper BLEU-1" to "paper BLEU-5" by name.

    Raises:
        WetreadError: If there are no references, or not as many as predictions.
    """
    count_pairs(predictions, references)
    tokenize_prediction = cache(protocol.tokenize_prediction)
    predicted_tokens = [tokenize_prediction(text)[:PAPER_MAX_TOKENS] for text in predictions]
    reference_tokens = [protocol.tokenize_reference(text) for text in references]
    matches = []
    for predicted, expected in _iterate_ngram_counts(predicted_tokens, reference_tokens):
        clipped, _ = _intersect_ngrams(predicted, expected)
        matches.append(clipped.count.sum())
    length = _count_tokens(predicted_tokens)
    precisions = matches / np.maximum(count_ngrams(length).sum(axis=0), 1)
    scores = compute_brevity_penalty(length.sum(), _count_tokens(reference_tokens).sum()) * precisions
    return {f"paper BLEU-{order}": float(value) for order, value in enumerate(scores, 1)}


def count_pairs(predictions: Sequence[str], references: Sequence[object]) -> int:
    """Return the number of rows.

    Raises:
        WetreadError: If there are no references, or not as many as predictions.
    """
    if not len(references) or len(predictions) != len(references):
        raise WetreadError(
            f"cannot score {len(predictions)} predictions against {len(references)} references"
        )
    return len(references)


def _iterate_ngram_counts(
    predictions: TokenizedTexts, references: TokenizedTexts
) -> Iterator[tuple[NgramCounts, NgramCounts]]:
    """Yield the predictions' and the references' counts for each n-gram order."""
    row_count = len(predictions)
    for counts in encode_texts([*predictions, *references]).iterate_ngram_counts(MAX_BLEU_ORDER):
        yield counts.select_texts(0, row_count), counts.select_texts(row_count, 2 * row_count)


def _intersect_ngrams(predicted: NgramCounts, expected: NgramCounts) -> tuple[NgramCounts, IntArray]:
    """Return the clipped counts and the reference counts of the n-grams that a row has on both sides."""
    _, predicted_indices, expected_indices = np.intersect1d(
        predicted.pair_keys, expected.pair_keys, assume_unique=True, return_indices=True
    )
    shared, reference_counts = predicted.select(predicted_indices), expected.count[expected_indices]
    clipped_counts = np.minimum(shared.count, reference_counts)
    return NgramCounts(shared.text_index, shared.ngram_id, clipped_counts, shared.id_limit), reference_counts


def _compute_cider_cosines(
    predicted: NgramCounts,
    expected: NgramCounts,
    clipped: NgramCounts,
    reference_counts: IntArray,
    row_count: int,
) -> FloatArray:
    """Return each row's clipped cosine similarity of the TF-IDF vectors of one n-gram order."""
    document_frequency = np.bincount(expected.ngram_id, minlength=expected.id_limit)
    squared_idf = np.log(row_count / np.maximum(document_frequency, 1)) ** 2
    products = clipped.count * reference_counts * squared_idf[clipped.ngram_id]
    dot_product = np.bincount(clipped.text_index, products, row_count)
    predicted_norm, expected_norm = (
        np.sqrt(np.bincount(counts.text_index, counts.count**2 * squared_idf[counts.ngram_id], row_count))
        for counts in (predicted, expected)
    )
    cosines = np.zeros(row_count)
    np.divide(dot_product, predicted_norm * expected_norm, out=cosines, where=dot_product > 0)
    return cosines


def _count_tokens(texts: TokenizedTexts) -> FloatArray:
    return np.array([len(tokens) for tokens in texts], np.float64)


def _compute_rouge_l(prediction: Sequence[str], reference: Sequence[str]) -> float:
    # Bit-parallel longest common subsequence: one integer holds a whole row of the dynamic programming table.
    position_masks: dict[str, int] = {}
    for index, token in enumerate(reference):
        position_masks[token] = position_masks.get(token, 0) | (1 << index)
    full_mask = (1 << len(reference)) - 1
    unmatched = full_mask
    for token in prediction:
        matched = unmatched & position_masks.get(token, 0)
        unmatched = ((unmatched + matched) | (unmatched - matched)) & full_mask
    common_length = len(reference) - unmatched.bit_count()
    if not common_length:
        return 0.0
    recall_weight = ROUGE_BETA**2
    return (1 + recall_weight) * common_length / (len(prediction) + recall_weight * len(reference))
