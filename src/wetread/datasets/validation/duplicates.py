"""Find the images of which another split has a copy."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.datasets.example import Split
from wetread.errors import InputError
from wetread.imaging import load_image
from wetread.utils.parallel import map_in_threads
from wetread.utils.progress import ProgressReporter

_THUMBNAIL_SIZE = 32
# Resized or recompressed copies correlate above this, and two X-rays of one patient well below.
_MIN_CORRELATION = 0.999
_BATCH_SIZE = 256
_SPLIT_ORDER: tuple[Split, ...] = ("test", "val", "train")  # the last split's thumbnails need not be kept

_PathsBySplit = Mapping[Split, Sequence[Path]]


@dataclass(frozen=True)
class Duplicate:
    """An image, and its copy in another split."""

    image: str
    split: Split
    other_image: str
    other_split: Split


def find_duplicates(
    paths_by_split: _PathsBySplit, *, decode: bool, progress: ProgressReporter
) -> tuple[list[Duplicate], list[InputError]]:
    """Compare the image files of different splits.

    Args:
        paths_by_split: The image files.
        decode: Compare the pixels, as well as the bytes.
        progress: Shows the progress.

    Returns:
        The duplicates, and an error for each file that cannot be read.
    """
    errors: dict[str, InputError] = {}
    matches = list(_find_identical_files(paths_by_split, errors, progress))
    if decode:
        matches += _find_similar_images(paths_by_split, errors, progress)
    # One file that is listed in two splits is reported as a leak instead.
    duplicates = {
        (match.image, match.split): match
        for match in matches
        if Path(match.image).resolve() != Path(match.other_image).resolve()
    }
    return list(duplicates.values()), list(errors.values())


def _find_identical_files(
    paths_by_split: _PathsBySplit, errors: dict[str, InputError], progress: ProgressReporter
) -> Iterator[Duplicate]:
    """Only the files whose size also occurs in another split are read."""
    files_by_size: dict[int, list[tuple[Path, Split]]] = defaultdict(list)
    for split in _SPLIT_ORDER:
        for path in paths_by_split.get(split, ()):
            try:
                files_by_size[path.stat().st_size].append((path, split))
            except OSError as error:
                errors[str(path)] = InputError.from_os_error(path, error)
    for path, _ in files_by_size.pop(0, ()):
        errors[str(path)] = InputError(path, "the file is empty")
    groups = (group for group in files_by_size.values() if len({split for _, split in group}) > 1)
    candidates = [file for group in groups for file in group]
    first_files: dict[bytes, tuple[Path, Split]] = {}
    with progress.track_task("comparing files", len(candidates)) as advance:
        digests = map_in_threads(_compute_digest, (path for path, _ in candidates))
        for (path, split), digest in zip(candidates, digests, strict=True):
            advance()
            if isinstance(digest, InputError):
                errors[str(path)] = digest
                continue
            first_path, first_split = first_files.setdefault(digest, (path, split))
            if first_split != split:
                yield Duplicate(str(path), split, str(first_path), first_split)


def _find_similar_images(
    paths_by_split: _PathsBySplit, errors: dict[str, InputError], progress: ProgressReporter
) -> Iterator[Duplicate]:
    kept_files: list[tuple[Path, Split]] = []
    kept_count = sum(len(paths_by_split.get(split, ())) for split in _SPLIT_ORDER[:-1])
    kept_vectors = np.empty((kept_count, _THUMBNAIL_SIZE**2), np.float32)
    with progress.track_task("comparing images", sum(map(len, paths_by_split.values()))) as advance:
        for split in _SPLIT_ORDER:
            earlier_vectors = kept_vectors[: len(kept_files)]
            paths = paths_by_split.get(split, ())
            results = zip(paths, map_in_threads(_compute_thumbnail_vector, paths), strict=True)
            while batch := list(islice(results, _BATCH_SIZE)):
                vectors = np.zeros((len(batch), _THUMBNAIL_SIZE**2), np.float32)
                for index, (path, result) in enumerate(batch):
                    advance()
                    if isinstance(result, InputError):
                        errors[str(path)] = result
                    else:
                        vectors[index] = result
                for (path, _), correlations in zip(batch, vectors @ earlier_vectors.T, strict=True):
                    if correlations.max(initial=0) > _MIN_CORRELATION:
                        other_path, other_split = kept_files[correlations.argmax()]
                        yield Duplicate(str(path), split, str(other_path), other_split)
                if split != _SPLIT_ORDER[-1]:
                    kept_vectors[len(kept_files) : len(kept_files) + len(batch)] = vectors
                    kept_files += [(path, split) for path, _ in batch]


def _compute_digest(path: Path) -> bytes | InputError:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        return InputError.from_os_error(path, error)


def _compute_thumbnail_vector(path: Path) -> NDArray[np.float32] | InputError:
    """Return a unit vector whose dot product with another is the images' correlation; zero if blank."""
    try:
        image = PIL.Image.fromarray(load_image(path).pixels)
    except InputError as error:
        return error
    thumbnail = image.resize((_THUMBNAIL_SIZE, _THUMBNAIL_SIZE), PIL.Image.Resampling.BILINEAR)
    values = np.asarray(thumbnail).ravel()
    centered: NDArray[np.float32] = values - values.mean()
    norm = float(np.linalg.norm(centered))
    return centered / norm if norm > 1e-3 else np.zeros_like(centered)
