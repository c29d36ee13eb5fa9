"""METEOR as NLTK's `meteor_score` computes it. Its values are higher than the Java METEOR 1.5's."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from wetread.metrics.text.porter import stem_word
from wetread.metrics.text.wordnet import get_synonyms

ALPHA = 0.9  # the weight of recall in the harmonic mean
BETA = 3  # the exponent of the fragmentation penalty
GAMMA = 0.5  # the largest fragmentation penalty

IndexedWords = list[tuple[int, str]]
Alignment = dict[int, int]  # the reference index of each aligned prediction index


def compute_meteor(predictions: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> list[float]:
    """Return the score of each tokenized prediction against its tokenized reference."""
    cached_stem, cached_synonyms = cache(stem_word), cache(get_synonyms)
    scores = []
    for prediction, reference in zip(predictions, references, strict=True):
        alignment = _align_words(prediction, reference, cached_stem, cached_synonyms)
        if not alignment:
            scores.append(0.0)
            continue
        chunk_count = sum(alignment.get(source - 1) != target - 1 for source, target in alignment.items())
        harmonic_mean = len(alignment) / (ALPHA * len(reference) + (1 - ALPHA) * len(prediction))
        scores.append(harmonic_mean * (1 - GAMMA * (chunk_count / len(alignment)) ** BETA))
    return scores


def _align_words(
    prediction: Sequence[str],
    reference: Sequence[str],
    stem: Callable[[str], str],
    find_synonyms: Callable[[str], set[str]],
) -> Alignment:
    """Align equal words, then equal stems, then synonyms. Each pass runs backward through both texts."""
    alignment: Alignment = {}
    free_indices = _group_indices(enumerate(reference))
    unaligned = _align_equal_words(reversed(list(enumerate(prediction))), free_indices, alignment)

    used = set(alignment.values())
    free_indices = _group_indices(
        (index, stem(word)) for index, word in enumerate(reference) if index not in used
    )
    unaligned = _align_equal_words(
        [(index, stem(word)) for index, word in unaligned], free_indices, alignment
    )

    # As in NLTK, the stems are looked up in WordNet, not the words.
    for index, word in unaligned:
        synonyms = free_indices.keys() & find_synonyms(word)
        if candidates := [free_indices[synonym] for synonym in synonyms if free_indices[synonym]]:
            alignment[index] = max(candidates, key=lambda indices: indices[-1]).pop()
    return alignment


def _align_equal_words(
    words: Iterable[tuple[int, str]], free_indices: dict[str, list[int]], alignment: Alignment
) -> IndexedWords:
    """Move each word's last free reference index into `alignment`. Return the words that have none."""
    unaligned = []
    for index, word in words:
        if indices := free_indices.get(word):
            alignment[index] = indices.pop()
        else:
            unaligned.append((index, word))
    return unaligned


def _group_indices(words: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    indices_by_word = defaultdict(list)
    for index, word in words:
        indices_by_word[word].append(index)
    return indices_by_word
