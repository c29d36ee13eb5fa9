"""What the readers of figure sets share."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example
from wetread.datasets.readers.image_index import ImageIndex
from wetread.tables.lines import read_keyed_lines


def build_figure_dataset(
    name: str,
    credit: str,
    directory: Path,
    figures: Iterable[Example],
    file_names: Mapping[str, str] | None = None,
) -> Dataset:
    """Find the figures' images, and return them as a data set.

    Args:
        name: The data set's name.
        credit: Its authors and license.
        directory: Holds the images at any depth.
        figures: Examples without images.
        file_names: By figure ID, the name of an image that is not named by that ID.

    Returns:
        The data set.
    """
    index = ImageIndex(directory)
    examples = []
    for figure in figures:
        file_name = figure.id if index.get_path(figure.id) else (file_names or {}).get(figure.id, figure.id)
        examples.append(replace(figure, images=index.find_images([(file_name, None)])))
    return Dataset(
        name,
        tuple(examples),
        index.format_notes(),
        credit=credit,
        missing_images=tuple(index.missing_names),
        by_article=True,
    )


def read_optional_list(path: Path | None) -> dict[str, str]:
    """Return `read_keyed_lines(path)`, or nothing if the release has no such file.

    Raises:
        InputError: If the file is invalid.
    """
    return read_keyed_lines(path) if path and path.exists() else {}
