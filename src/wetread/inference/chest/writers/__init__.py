"""Writers add the draft report to a batch of readings. A recipe's `writer.kind` selects one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.inference.backends.onnx_runtime import Graph
from wetread.inference.chest.config import ChestConfig
from wetread.inference.chest.writers.neighbors import NeighborArchive
from wetread.inference.chest.writers.template import write_from_templates
from wetread.inference.chest.writers.transformer import TransformerWriter
from wetread.inference.model_directory import CONTEXT_FILE, DECODER_FILE
from wetread.language.reports.composer import Composer
from wetread.language.reports.wording import load_wording
from wetread.language.vocabulary import Vocabulary
from wetread.records.chest import Reading

# Takes each study's image features and its reading, and returns the readings with their reports.
ReportWriter = Callable[[Sequence[NDArray[np.float32]], Sequence[Reading]], list[Reading]]


def load_writer(
    model_directory: Path, config: ChestConfig, graphs: Mapping[str, Graph], wording: str | Path | None = None
) -> ReportWriter:
    """Load a model's writer.

    Args:
        model_directory: The model's directory.
        config: The model's configuration.
        graphs: The model's open graphs, by file name.
        wording: A TOML file that overrides the default wording.

    Returns:
        The writer.

    Raises:
        InputError: The wording file or the neighbor archive is invalid.
    """
    settings = config.recipe.writer
    composer = Composer(load_wording(wording))
    if settings.kind == "composer":
        return lambda _, readings: [replace(each, report=composer.compose(each)) for each in readings]
    if settings.kind == "template":
        return lambda _, readings: [write_from_templates(each, settings, composer) for each in readings]
    if settings.kind == "neighbours":
        return partial(NeighborArchive.load(model_directory).write, count=config.neighbours)
    vocabulary = Vocabulary(config.vocabulary)
    return TransformerWriter(graphs[CONTEXT_FILE], graphs[DECODER_FILE], settings, vocabulary, composer).write
