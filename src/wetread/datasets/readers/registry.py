"""Recognize the layout of a public data set from its files."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wetread.datasets.example import Dataset
from wetread.datasets.readers.chest import chexpert, children, iu_xray, mask_sets, mimic, nih, rsna, siim
from wetread.datasets.readers.figures import imageclef_2018, peir, roco, roco_original
from wetread.datasets.readers.table_search import iter_matches_by_depth
from wetread.errors import InputError


class _Layout(NamedTuple):
    """A layout of a data set.

    Attributes:
        title: The name in messages.
        read: Takes the directory and the seed.
        markers: Glob patterns of files that only this layout has. One match is enough.
        columns: Columns that a marker must have, if its name is a common one.
    """

    title: str
    read: Callable[[Path, int], Dataset]
    markers: tuple[str, ...]
    columns: tuple[str, ...] = ()


# Within one directory the first match wins, because MIMIC-CXR often comes with an annotation.json.
_LAYOUTS = (
    _Layout("MIMIC-CXR", mimic.read_mimic, mimic.MARKERS),
    _Layout("CheXpert", chexpert.read_chexpert, chexpert.MARKERS, chexpert.COLUMNS),
    _Layout("NIH ChestX-ray14", nih.read_nih, nih.MARKERS),
    _Layout("SIIM-ACR Pneumothorax", siim.read_siim, siim.MARKERS),
    _Layout("RSNA Pneumonia", rsna.read_rsna, rsna.MARKERS),
    _Layout("JSRT or Wingspan masks", mask_sets.read_mask_set, mask_sets.MARKERS),
    _Layout("ROCOv2 or ImageCLEF Caption", roco.read_roco, roco.MARKERS),
    _Layout("ROCO", roco_original.read_roco_original, roco_original.MARKERS),
    _Layout("ImageCLEF Caption 2018", imageclef_2018.read_imageclef_2018, imageclef_2018.MARKERS),
    _Layout("PEIR Gross", peir.read_peir, peir.MARKERS),
    _Layout("IU X-ray", iu_xray.read_iu_xray, iu_xray.MARKERS),
    _Layout("ImageCLEF Caption", roco.read_roco, roco.UNPREFIXED_MARKERS, ("ID",)),
)


def read_dataset_directory(directory: Path, seed: int) -> Dataset:
    """Read the data set whose marker files are nearest to the top of `directory`.

    Raises:
        InputError: If `directory` holds no known layout or more than one data set, or cannot be read.
    """
    searches = [iter_matches_by_depth(directory, layout.markers, layout.columns) for layout in _LAYOUTS]
    for matches_by_layout in zip(*searches, strict=True):
        found = [
            (layout, paths[0]) for layout, paths in zip(_LAYOUTS, matches_by_layout, strict=True) if paths
        ]
        if len({marker.parent for _, marker in found}) > 1:
            titles = ", ".join(
                f"{layout.title} ({marker.relative_to(directory)})" for layout, marker in found
            )
            raise InputError(directory, f"holds more than one data set: {titles}; give the directory of one")
        if found:
            layout, _ = found[0]
            return layout.read(directory, seed)
    if directory.name == children.DIRECTORY_NAME:
        return children.read_children(directory, seed)
    markers = ", ".join(f"{layout.markers[0]} ({layout.title})" for layout in _LAYOUTS)
    raise InputError(
        directory, f'holds none of {markers}; for your own data, give a table with a "path" column instead'
    )
