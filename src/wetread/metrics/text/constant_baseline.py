"""The constant baseline: the one text that scores best against a whole corpus, found in linear time."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from wetread.errors import WetreadError
from wetread.metrics.intervals import FloatArray
from wetread.metrics.text.bleu import compute_bleu, count_ngrams
from wetread.metrics.text.ngrams import EncodedTexts, NgramCounts, encode_texts
from wetread.metrics.text.protocols import PLAIN, TextProtocol


def constant_baseline(
    corpus: Sequence[str], protocol: TextProtocol = PLAIN, by: Literal["BLEU-4", "ROUGE-1"] = "BLEU-4"
) -> str:
    """Find the training text that scores best when it is the prediction for every training text.

    Args:
        corpus: The training texts. Each one is a candidate.
        protocol: How the texts are tokenized.
        by: The metric to maximize.

    Returns:
        The best text.

    Raises:
        WetreadError: If `corpus` is empty or `by` is another metric.
    """
    scorers = {"BLEU-4": _score_candidates_by_bleu_4, "ROUGE-1": _score_candidates_by_rouge_1}
    if by not in scorers:
        raise WetreadError(f'by must be "BLEU-4" or "ROUGE-1"; got "{by}"')
    if not corpus:
        raise WetreadError("the constant baseline needs training texts, but corpus is empty")
    # The first len(corpus) texts are the candidates and the last are the references. Both may be the same.
    tokenizers = [protocol.tokenize_prediction]
    if protocol.vocabulary is not None or protocol.max_reference_length is not None:
        tokenizers.append(protocol.tokenize_reference)
    texts = encode_texts(tokenize(text) for tokenize in tokenizers for text in corpus)
    return corpus[int(scorers[by](texts, len(corpus)).argmax())]


def _score_candidates_by_bleu_4(texts: EncodedTexts, row_count: int) -> FloatArray:
    max_order = 4
    matches = np.zeros((row_count, max_order))
    for index, counts in enumerate(texts.iterate_ngram_counts(max_order)):
        for candidates, references in _iterate_occurrences(counts, row_count, len(texts.lengths)):
            document_frequency = np.bincount(references.ngram_id, minlength=counts.id_limit)
            matches[:, index] += np.bincount(
                candidates.text_index, document_frequency[candidates.ngram_id], row_count
            )
    lengths = texts.lengths[:row_count].astype(np.float64)
    ngram_counts = row_count * count_ngrams(lengths)[:, :max_order]
    reference_length = texts.lengths[-row_count:].sum()
    return compute_bleu(matches, ngram_counts, row_count * lengths[:, None], reference_length)[:, -1]


def _score_candidates_by_rouge_1(texts: EncodedTexts, row_count: int) -> FloatArray:
    (counts,) = texts.iterate_ngram_counts(1)
    totals = np.zeros(row_count)
    for candidates, references in _iterate_occurrences(counts, row_count, len(texts.lengths)):
        # A match adds 2 / (sum of both lengths) to F1, so texts are grouped by length on both sides.
        keys = texts.lengths[-row_count:][references.text_index] * counts.id_limit + references.ngram_id
        keys, reference_counts = np.unique(keys, return_counts=True)
        reference_lengths, token_ids = np.divmod(keys, counts.id_limit)
        candidate_lengths = texts.lengths[candidates.text_index]
        order = np.argsort(candidate_lengths, kind="stable")
        distinct_lengths, starts = np.unique(candidate_lengths[order], return_index=True)
        for length, entries in zip(distinct_lengths, np.split(order, starts)[1:], strict=True):
            gains = np.bincount(token_ids, reference_counts / (length + reference_lengths), counts.id_limit)
            np.add.at(totals, candidates.text_index[entries], gains[candidates.ngram_id[entries]])
    return 2 * totals / row_count


def _iterate_occurrences(
    counts: NgramCounts, row_count: int, text_count: int
) -> Iterator[tuple[NgramCounts, NgramCounts]]:
    """For k = 1, 2, ..., yield the candidates' and the references' entries with a count of at least k.

    A candidate's k-th occurrence of an n-gram matches in every reference that has it at least k times.
    """
    for occurrence in range(1, counts.count.max(initial=0) + 1):
        yield counts.select_texts(0, row_count), counts.select_texts(text_count - row_count, text_count)
        counts = counts.select(counts.count > occurrence)
