"""The text that a figure model trains on: captions, and the names and definitions of concepts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wetread.datasets import Dataset, Example, read_caption_texts
from wetread.errors import InputError
from wetread.language.captions.concepts import MODALITIES
from wetread.language.captions.text import extract_observable_caption
from wetread.language.vocabulary import split_words
from wetread.recipes.recipe import Recipe
from wetread.tables import read_table


@dataclass(frozen=True)
class Glossary:
    """The names and definitions of concepts, by CUI."""

    names: dict[str, str]
    definitions: dict[str, str] = field(default_factory=dict)


def read_glossary(recipe: Recipe, datasets: Sequence[Dataset]) -> Glossary:
    """Merge the data sets' concept names with `concepts.glossary`, which takes precedence.

    Args:
        recipe: A figure recipe.
        datasets: The data sets.

    Returns:
        The glossary.

    Raises:
        InputError: If the table cannot be read or lacks a required column.
    """
    glossary = Glossary({cui: modality.name for cui, modality in MODALITIES.items()})
    for dataset in datasets:
        glossary.names.update(dataset.concept_names)
    if path := recipe.concepts.glossary:
        rows = list(read_table(path, ("cui",)))
        names = {row["cui"]: name for row in rows if (name := row.get("name"))}
        definitions = {row["cui"]: definition for row in rows if (definition := row.get("definition"))}
        if not (names or definitions):
            raise InputError(path, 'has no value in a column "name" or "definition"')
        if recipe.captions.conditioned == "definitions" and not definitions:
            raise InputError(
                path, 'has no value in a column "definition", which captions.conditioned requires'
            )
        glossary.names.update(names)
        glossary.definitions.update(definitions)
    return glossary


def load_extra_captions(recipe: Recipe, datasets: Sequence[Dataset]) -> list[Example]:
    """Load `captions.extra_text`, except captions that the data sets have, so that no test caption leaks.

    Args:
        recipe: A figure recipe.
        datasets: The data sets.

    Returns:
        Examples without images.

    Raises:
        InputError: If the captions cannot be read.
    """
    if not recipe.captions.extra_text or recipe.captions.decoder == "none":
        return []
    known_hashes = {
        _hash_caption(example) for dataset in datasets for example in (*dataset.examples, *dataset.missing)
    }
    examples = read_caption_texts(recipe.captions.extra_text)
    return [example for example in examples if _hash_caption(example) not in known_hashes]


def get_target_caption(example: Example, recipe: Recipe) -> str:
    """Return the text that the decoder learns to write.

    Args:
        example: A figure.
        recipe: A figure recipe.

    Returns:
        Its caption, or under `writer.rules` the part of it that pixels can show, which may be empty.
    """
    caption = example.caption or ""
    return (
        extract_observable_caption(caption, recipe.writer.max_tokens - 1) if recipe.writer.rules else caption
    )


def compute_max_caption_length(captions: Sequence[str], recipe: Recipe) -> int:
    """Compute the length at which target captions are truncated.

    Args:
        captions: The training captions.
        recipe: A figure recipe.

    Returns:
        A number of tokens.
    """
    lengths = [len(split_words(caption)) for caption in captions]
    quantile = np.quantile(lengths, recipe.captions.length_quantile, method="higher")
    return min(int(quantile), recipe.writer.max_tokens - 1)


def _hash_caption(example: Example) -> int:
    return hash(tuple(split_words((example.caption or "").lower())))
