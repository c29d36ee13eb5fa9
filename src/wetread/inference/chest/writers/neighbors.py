"""Write by retrieval (Mean@k-NN): tags and a report from the most similar training images."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError
from wetread.inference.model_directory import CASES_FILE, EMBEDDINGS_FILE
from wetread.language.vocabulary import split_words
from wetread.records.chest import Neighbor, Reading, Report


@dataclass(frozen=True)
class ArchivedStudy:
    """The study of one training image. The field names are stored in the model directory."""

    id: str
    tags: Sequence[str]
    findings: str
    impression: str


@dataclass(frozen=True)
class NeighborArchive:
    """The training images of a retrieval model.

    Attributes:
        embeddings: Unit-length vectors of shape [images, width].
        studies: The study of each row of `embeddings`.
    """

    embeddings: NDArray[np.float32]
    studies: Sequence[ArchivedStudy]

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        """Load the archive from `model_directory`.

        Raises:
            InputError: A file is missing or damaged, or the two files differ in length.
        """
        try:
            with (model_directory / CASES_FILE).open(encoding="utf-8") as lines:
                studies = [ArchivedStudy(**json.loads(line)) for line in lines]
            embeddings = np.load(model_directory / EMBEDDINGS_FILE)
        except (OSError, EOFError, ValueError, TypeError) as error:
            cause = f"{CASES_FILE} or {EMBEDDINGS_FILE} cannot be read: {error}"
            raise InputError(model_directory, cause) from None
        if len(embeddings) != len(studies):
            cause = (
                f"{CASES_FILE} and {EMBEDDINGS_FILE} differ in length: {len(studies)} and {len(embeddings)}"
            )
            raise InputError(model_directory, cause)
        return cls(embeddings, studies)

    def save(self, model_directory: Path) -> None:
        """Write the archive's two files into `model_directory`."""
        np.save(model_directory / EMBEDDINGS_FILE, self.embeddings)
        lines = "".join(json.dumps(asdict(study)) + "\n" for study in self.studies)
        (model_directory / CASES_FILE).write_text(lines, encoding="utf-8")

    def find_nearest(self, embedding: NDArray[np.float32], count: int) -> list[tuple[ArchivedStudy, float]]:
        """Return the `count` distinct studies closest to `embedding`, each with its cosine similarity."""
        similarities = self.embeddings @ embedding.ravel()
        nearest: dict[str, tuple[ArchivedStudy, float]] = {}
        for row in np.argsort(-similarities, kind="stable"):
            nearest.setdefault(self.studies[row].id, (self.studies[row], float(similarities[row])))
            if len(nearest) == count:
                break
        return list(nearest.values())

    def write(
        self, features: Sequence[NDArray[np.float32]], readings: Sequence[Reading], count: int
    ) -> list[Reading]:
        """Add a report, tags and neighbors to each reading.

        Args:
            features: The embedding of each reading's image.
            readings: The readings to complete.
            count: The number of neighbors to retrieve.

        Returns:
            The completed readings, in order.
        """
        completed = []
        for embedding, reading in zip(features, readings, strict=True):
            nearest = self.find_nearest(embedding, count)
            studies = [study for study, _ in nearest]
            neighbors = tuple(
                Neighbor(study.id, round(similarity, 4), tuple(study.tags)) for study, similarity in nearest
            )
            report, tags = select_consensus_report(studies), select_mean_tags(studies)
            completed.append(replace(reading, report=report, tags=tags, neighbours=neighbors))
        return completed


def select_mean_tags(studies: Sequence[ArchivedStudy]) -> tuple[str, ...]:
    """Return the most frequent tags of `studies`, as many as their mean tag count. Ties keep study order."""
    tag_counts = Counter(tag for study in studies for tag in study.tags)
    mean_tag_count = int(tag_counts.total() / len(studies) + 0.5)
    return tuple(tag for tag, _ in tag_counts.most_common(mean_tag_count))


def select_consensus_report(studies: Sequence[ArchivedStudy]) -> Report:
    """Return the report of `studies` whose findings have the highest total word F1 with the others."""
    word_counts = [Counter(split_words(study.findings.lower())) for study in studies]
    scores = [sum(_compute_word_f1(counts, other) for other in word_counts) for counts in word_counts]
    best = studies[scores.index(max(scores))]
    return Report(best.findings, best.impression)


def _compute_word_f1(first: Counter[str], second: Counter[str]) -> float:
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)
