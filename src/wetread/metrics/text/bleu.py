"""BLEU from n-gram counts, as the COCO caption scorer computes it."""

import numpy as np

from wetread.metrics.intervals import FloatArray

MAX_BLEU_ORDER = 5

# The COCO scorer's smoothing terms.
NUMERATOR_EPSILON = 1e-15
DENOMINATOR_EPSILON = 1e-9


def count_ngrams(lengths: FloatArray) -> FloatArray:
    """Return the number of n-grams [texts, orders] in texts of the given `lengths` [texts]."""
    return np.maximum(lengths[:, None] - np.arange(MAX_BLEU_ORDER), 0)


def compute_bleu(
    matches: FloatArray,
    ngram_counts: FloatArray,
    length: FloatArray | float,
    reference_length: FloatArray | float,
) -> FloatArray:
    """Compute BLEU from a corpus's totals.

    Args:
        matches: The clipped n-gram matches, with the orders along the last axis.
        ngram_counts: The numbers of predicted n-grams, in the same shape.
        length: The number of predicted tokens.
        reference_length: The number of reference tokens.

    Returns:
        BLEU-1, BLEU-2 and so on along the last axis.
    """
    precisions = (matches + NUMERATOR_EPSILON) / (ngram_counts + DENOMINATOR_EPSILON)
    orders = np.arange(1, precisions.shape[-1] + 1)
    geometric_means: FloatArray = np.cumprod(precisions, axis=-1) ** (1 / orders)
    return compute_brevity_penalty(length, reference_length) * geometric_means


def compute_brevity_penalty(length: FloatArray | float, reference_length: FloatArray | float) -> FloatArray:
    """Return BLEU's factor for predictions of total `length` that are shorter than `reference_length`."""
    length_ratio = (reference_length + DENOMINATOR_EPSILON) / (length + NUMERATOR_EPSILON)
    return np.exp(np.minimum(1 - length_ratio, 0))
