"""Interpret what a Python caller passes to a model: paths, images in memory, batches and tables."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from wetread.errors import WetreadError
from wetread.imaging import ImageSource, Study, find_studies
from wetread.imaging.loader import get_source_name
from wetread.imaging.studies.grouping import resolve_study

Inputs = ImageSource | Iterable[ImageSource | Study]

_CHANNEL_COUNTS = (1, 2, 3, 4)
_MIN_CHANNEL_CORRELATION = 0.98
_CORRELATION_STRIDE = 4


def is_path(source: object) -> bool:
    """Return whether `source` names a file or directory."""
    return isinstance(source, str | os.PathLike)


def is_image_batch(source: Any) -> bool:
    """Return whether `source` is an array or tensor that holds several images along its first axis.

    An array [3, rows, columns] or [4, rows, columns] is one image only if its first three planes show the
    same picture.
    """
    dimension_count = getattr(source, "ndim", 0)
    if dimension_count != 3:
        return bool(dimension_count > 3)
    if len(source) == 1 or source.shape[-1] in _CHANNEL_COUNTS:
        return False
    if len(source) not in (3, 4):
        return True
    planes = np.array(source[:3, ::_CORRELATION_STRIDE, ::_CORRELATION_STRIDE].tolist()).reshape(3, -1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant plane has no correlation
        return bool(np.corrcoef(planes).min() < _MIN_CHANNEL_CORRELATION)


def iterate_inputs(inputs: Any) -> Iterator[Any]:
    """Iterate over one image, a batch, a DataFrame's `path` column, or any iterable of images.

    Raises:
        WetreadError: `inputs` is none of these.
    """
    if hasattr(inputs, "columns") and hasattr(inputs, "iloc"):
        if "path" not in inputs.columns:
            raise WetreadError(f'a DataFrame of images needs a "path" column; got {list(inputs.columns)}')
        return iter(list(inputs["path"]))
    is_array_image = getattr(inputs, "ndim", 0) >= 2 and not is_image_batch(inputs)
    is_dicom_dataset = hasattr(inputs, "pixel_array_options")
    if is_path(inputs) or is_array_image or is_dicom_dataset or isinstance(inputs, PIL.Image.Image | Study):
        return iter([inputs])
    if not isinstance(inputs, Iterable):
        raise WetreadError(f"expected paths, PIL images, arrays or tensors; got {type(inputs).__name__}")
    return iter(inputs)


def iterate_studies(inputs: Inputs) -> Iterator[Study]:
    """Yield the studies in `inputs`.

    Each image in memory is one study, and so is each nested list. Directories are searched, and DICOM files
    are grouped by Study Instance UID. Without directories, the order and any repeats are kept.
    """
    for are_paths, items in groupby(enumerate(iterate_inputs(inputs)), lambda item: is_path(item[1])):
        if are_paths:
            yield from _find_studies_in_order([path for _, path in items])
            continue
        for index, source in items:
            study = resolve_study(source)
            is_unnamed = study.id.startswith("<") and not isinstance(source, Study)
            yield Study(f"{study.id}[{index}]", study.images) if is_unnamed else study


def iterate_images(inputs: Inputs) -> Iterator[ImageSource]:
    """Yield each image in `inputs`, in order. A directory or a study stands for its images."""
    for source in iterate_inputs(inputs):
        if isinstance(source, Study):
            yield from source.images
        elif is_path(source) and Path(source).is_dir():
            yield from (image for study in find_studies(source) for image in study.images)
        else:
            yield source


def _find_studies_in_order(paths: list[str]) -> Iterator[Study]:
    """Yield each study at the position of its first file, and again each time that a file of it repeats."""
    if any(map(os.path.isdir, paths)):
        yield from find_studies(paths)
        return
    study_by_file = {
        os.path.realpath(get_source_name(image)): study
        for study in find_studies(paths)
        for image in study.images
    }
    file_counts: Counter[str] = Counter()
    study_counts: Counter[str] = Counter()
    for file in map(os.path.realpath, paths):
        study = study_by_file[file]
        file_counts[file] += 1
        if file_counts[file] > study_counts[study.id]:
            study_counts[study.id] += 1
            yield study
