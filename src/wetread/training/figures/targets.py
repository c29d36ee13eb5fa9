"""The concept head's targets: each figure's concepts, then the frequent words of its caption."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from wetread.datasets import Example
from wetread.inference.figures.config import FigureConfig
from wetread.language.captions.concepts import MODALITIES
from wetread.language.captions.text import CaptionVocabulary
from wetread.training.figures.training_set import FigureTrainingSet

IndexLists = Sequence[Sequence[int]]

_NEIGHBOR_COUNT = 30


def build_multi_hot(index_lists: IndexLists, column_count: int) -> Tensor:
    """Convert sparse labels to a matrix.

    Args:
        index_lists: The positive columns of each row.
        column_count: The width of the matrix.

    Returns:
        A matrix of zeros and ones.
    """
    matrix = torch.zeros(len(index_lists), column_count)
    rows = [row for row, columns in enumerate(index_lists) for _ in columns]
    matrix[rows, list(chain.from_iterable(index_lists))] = 1
    return matrix


class CaptionNeighborIndex:
    """Finds similar captions by the cosine of their IDF-weighted words.

    Whether an author names what a figure shows is partly chance. The concepts of similar captions smooth
    that.

    Args:
        captions: The distinct token ids of each caption.
        concepts: The concept indices of each caption.
        vocabulary_size: The number of tokens.
        column_count: The width of the targets.
    """

    def __init__(
        self, captions: IndexLists, concepts: IndexLists, vocabulary_size: int, column_count: int
    ) -> None:
        self._concepts = concepts
        self._column_count = column_count
        self._token_ids = torch.tensor(list(chain.from_iterable(captions)), dtype=torch.int64)
        lengths = torch.tensor(list(map(len, captions)))
        self._offsets = lengths.cumsum(0) - lengths
        document_counts = self._token_ids.bincount(minlength=vocabulary_size).clamp(min=1)
        self._squared_idf = (len(captions) / document_counts).log().square()
        self._norms = self._sum_over_words(self._squared_idf[:, None]).sqrt().clamp(min=1e-6)

    def compute_concept_fractions(self, captions: IndexLists) -> Tensor:
        """Return the weighted fraction of each caption's neighbors with each concept, or NaN."""
        queries = build_multi_hot(captions, len(self._squared_idf)) * self._squared_idf
        similarities = (self._sum_over_words(queries.T.contiguous()) / self._norms).T
        nearest = similarities.topk(min(_NEIGHBOR_COUNT, similarities.shape[1]))
        concepts = [self._concepts[index] for index in nearest.indices.flatten().tolist()]
        weights = nearest.values / nearest.values.sum(1, keepdim=True)
        return torch.bmm(
            weights[:, None], build_multi_hot(concepts, self._column_count).unflatten(0, weights.shape)
        )[:, 0]

    def _sum_over_words(self, values: Tensor) -> Tensor:
        return embedding_bag(self._token_ids, values, self._offsets, mode="sum")


class ConceptTargets:
    """Sparse targets that are made dense one batch at a time.

    Args:
        training_set: The figures.
        extra_examples: Captions without images, which serve as neighbors for smoothing.
        config: The model's concepts and likely words.
        vocabulary: The caption vocabulary.

    Attributes:
        prevalences: The fraction of training figures that have each target.
    """

    def __init__(
        self,
        training_set: FigureTrainingSet,
        extra_examples: Sequence[Example],
        config: FigureConfig,
        vocabulary: CaptionVocabulary,
    ) -> None:
        cuis = [concept.cui for concept in config.concepts]
        columns = {key: column for column, key in enumerate([*cuis, *config.likely_words])}
        self._column_count = len(columns)
        examples = [*training_set.examples, *extra_examples]
        concepts = [[columns[cui] for cui in example.concepts if cui in columns] for example in examples]
        self._captions = [vocabulary.find_word_ids(example.caption or "") for example in examples]
        self._positives = [
            concept_columns + [columns[token_id] for token_id in token_ids if token_id in columns]
            for concept_columns, token_ids in zip(concepts, self._captions, strict=True)
        ]
        training_indices = training_set.training_indices.tolist()
        positives = list(chain.from_iterable(self._positives[index] for index in training_indices))
        counts = np.bincount(positives, minlength=self._column_count)
        self.prevalences = torch.tensor((counts + 0.5) / (len(training_indices) + 1)).float()

        neighbor_indices = [*training_indices, *range(len(training_set.examples), len(examples))]
        self._neighbors = CaptionNeighborIndex(
            [self._captions[index] for index in neighbor_indices],
            [concepts[index] for index in neighbor_indices],
            len(vocabulary.tokens),
            self._column_count,
        )
        smoothed_columns = [columns[cui] for cui in cuis if cui not in MODALITIES]
        self._is_smoothed = build_multi_hot([smoothed_columns], self._column_count) > 0

    def build_batch(self, indices: Tensor, smoothing: float = 0) -> Tensor:
        """Build dense targets.

        Args:
            indices: The figures.
            smoothing: The weight of the neighbors' concepts. Modalities and words are not smoothed.

        Returns:
            The targets [figures, concepts + words].
        """
        targets = build_multi_hot([self._positives[index] for index in indices.tolist()], self._column_count)
        if not smoothing:
            return targets
        fractions = self._neighbors.compute_concept_fractions(
            [self._captions[index] for index in indices.tolist()]
        )
        return targets.lerp(fractions, smoothing).where(self._is_smoothed & fractions.isfinite(), targets)
