"""ImageCLEF Caption 2018."""

from pathlib import Path

from wetread.datasets.example import Dataset, Example
from wetread.datasets.readers.cell_parsing import parse_list
from wetread.datasets.readers.figures.common import build_figure_dataset, read_optional_list
from wetread.datasets.readers.figures.roco import IMAGECLEF
from wetread.datasets.readers.table_search import find_table
from wetread.datasets.splits import assign_seeded_split

CREDIT = "ImageCLEF Caption 2018 (García Seco de Herrera et al.), under ImageCLEF's end user agreement"
MARKERS = ("CaptionPredictionTraining2018-Captions.csv", "ConceptDetectionTraining2018-Concepts.csv")


def read_imageclef_2018(directory: Path, seed: int) -> Dataset:
    """Read the training figures under a seeded split, since the test captions are not published.

    Raises:
        InputError: If a list is invalid.
    """
    captions, concepts = (read_optional_list(find_table(directory, name)) for name in MARKERS)
    figures = (
        Example(
            id=figure_id,
            source=IMAGECLEF,
            patient=figure_id,
            split=assign_seeded_split(figure_id, seed),
            images=(),
            caption=captions.get(figure_id) or None,
            concepts=parse_list(concepts.get(figure_id, "")),
        )
        for figure_id in captions | concepts
    )
    return build_figure_dataset(IMAGECLEF, CREDIT, directory, figures)
