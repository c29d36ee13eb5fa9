"""The n-gram counts of many texts at once, as sparse arrays."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]


@dataclass(frozen=True)
class NgramCounts:
    """A sparse matrix in coordinate format, sorted by text.

    Text `text_index[i]` contains n-gram `ngram_id[i]` exactly `count[i]` times. All ids are below `id_limit`.
    """

    text_index: IntArray
    ngram_id: IntArray
    count: IntArray
    id_limit: int

    @property
    def pair_keys(self) -> IntArray:
        """A unique integer for each pair of text and n-gram."""
        return self.text_index * self.id_limit + self.ngram_id

    def select(self, entries: NDArray[np.bool_] | IntArray | slice) -> "NgramCounts":
        """Return the entries that a mask, an index array or a slice selects."""
        return NgramCounts(
            self.text_index[entries], self.ngram_id[entries], self.count[entries], self.id_limit
        )

    def select_texts(self, start: int, stop: int) -> "NgramCounts":
        """Return the counts of the texts from `start` up to `stop`, renumbered from 0."""
        selected = self.select(slice(*np.searchsorted(self.text_index, (start, stop))))
        return NgramCounts(selected.text_index - start, selected.ngram_id, selected.count, self.id_limit)


@dataclass(frozen=True)
class EncodedTexts:
    """The concatenated token ids of many texts, and each text's length."""

    token_ids: IntArray
    lengths: IntArray

    def iterate_ngram_counts(self, max_order: int) -> Iterator[NgramCounts]:
        """Yield the counts for n = 1 to `max_order`."""
        text_index = np.repeat(np.arange(len(self.lengths)), self.lengths)
        text_ends = np.cumsum(self.lengths)
        starts, ngram_id = np.arange(len(self.token_ids)), self.token_ids
        vocabulary_size = id_limit = int(self.token_ids.max(initial=0)) + 1
        for offset in range(max_order):
            if offset:
                # An n-gram is identified by the id of its first n - 1 tokens and by its last token.
                fits = starts + offset < text_ends[text_index]
                starts, text_index = starts[fits], text_index[fits]
                keys = ngram_id[fits] * vocabulary_size + self.token_ids[starts + offset]
                distinct_keys, ngram_id = np.unique(keys, return_inverse=True)
                id_limit = len(distinct_keys) + 1
            pair_keys, count = np.unique(text_index * id_limit + ngram_id, return_counts=True)
            yield NgramCounts(*np.divmod(pair_keys, id_limit), count, id_limit)


def encode_texts(texts: Iterable[Sequence[str]]) -> EncodedTexts:
    """Replace tokens by ids. `texts` is consumed lazily, since a large corpus's tokens take gigabytes."""
    ids_by_token = defaultdict[str, int](itertools.count().__next__)
    token_ids, lengths = array("q"), array("q")
    for tokens in texts:
        token_ids.fromlist(list(map(ids_by_token.__getitem__, tokens)))
        lengths.append(len(tokens))
    return EncodedTexts(np.asarray(token_ids), np.asarray(lengths))
