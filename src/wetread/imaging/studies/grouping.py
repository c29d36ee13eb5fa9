"""Group image files into studies by their Study Instance UID."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wetread.errors import InputError, WetreadError
from wetread.imaging.codecs.warning_filter import suppress_decoder_warnings
from wetread.imaging.dicom.patient import PatientIdentity
from wetread.imaging.loader import ImageSource, get_source_name, read_metadata
from wetread.imaging.studies.directory_walk import walk_directory

if TYPE_CHECKING:
    from wetread.imaging.dicom.metadata import DicomMetadata

_PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Study:
    """The images that are read together.

    Attributes:
        id: The Study Instance UID, a manifest's `id`, or the path of a single image.
        images: Anything that `load_image` takes.
        age: The patient's age in years, if it is known from outside the images, as from a manifest.
    """

    id: str
    images: tuple[ImageSource, ...]
    age: float | None = None


class FileScan(NamedTuple):
    """What a file's header says.

    Attributes:
        uid: The Study Instance UID of a DICOM image, or else an empty string.
        is_image: False for a DICOM object that is not an image. True for an unreadable file, so that it is
            reported.
    """

    uid: str = ""
    is_image: bool = True


def scan_file(path: str) -> FileScan:
    """Read a file's header. This never raises: `load_image` reports an unreadable file."""
    metadata = read_metadata(path)
    if metadata is None:
        return FileScan()
    if metadata.non_image_kind:
        return FileScan(is_image=False)
    # In a file that is truncated before Rows, the UID may be cut off too.
    return FileScan(metadata.study_uid if metadata.has_pixels or "Rows" in metadata.dataset else "")


def find_studies(
    paths: _PathLike | Iterable[_PathLike], scan: Callable[[str], FileScan] = scan_file
) -> Iterator[Study]:
    """Find the studies in files and directories.

    Args:
        paths: Files, and directories to search at any depth.
        scan: Reads a file's header.

    Returns:
        First each file without a Study Instance UID, as soon as it is found, and then one study for each
        UID. An unreadable path is a study of its own, so that `load_image` reports it.
    """
    return group_studies(find_images([paths] if isinstance(paths, str | os.PathLike) else paths, scan))


def group_studies(images: Iterable[tuple[str, str]]) -> Iterator[Study]:
    """Yield the studies of `images`, each a path and a Study Instance UID that may be empty."""
    paths_by_uid: dict[str, list[str]] = defaultdict(list)
    for path, uid in images:
        if uid:
            paths_by_uid[uid].append(path)
        else:
            yield Study(path, (path,))
    for uid, paths in paths_by_uid.items():
        yield Study(uid, tuple(paths))


def find_images(paths: Iterable[_PathLike], scan: Callable[[str], FileScan]) -> Iterator[tuple[str, str]]:
    """Yield the path and the Study Instance UID of each file under `paths` that may be an image, once.

    A given directory that holds no image is yielded itself, so that `load_image` reports it.
    """
    visited_directories: set[str] = set()
    yielded_paths: set[str] = set()
    for source in paths:
        given_path = os.fspath(source)
        is_directory = os.path.isdir(given_path)  # noqa: PTH112 (never raises)
        given_real_path = os.path.realpath(given_path)
        files = (
            walk_directory(given_path, visited_directories)
            if is_directory
            else [(given_path, given_real_path)]
        )
        has_image = False
        for path, real_path in files:
            if real_path not in yielded_paths:
                uid, is_image = scan(path)
                if is_directory and not is_image:
                    continue
                yielded_paths.add(real_path)
                yield path, uid
            has_image = True
        if has_image or given_real_path in yielded_paths:
            continue
        # The walk also finds nothing in a directory that an earlier path included.
        if yielded_paths.isdisjoint(real_path for _, real_path in walk_directory(given_path, set())):
            yielded_paths.add(given_real_path)
            yield given_path, ""


def is_remote_path(path: str) -> bool:
    """Return whether `path` is a URL such as `s3://bucket/key`."""
    return re.match(r"[a-z][a-z0-9]+://", path) is not None


def resolve_study(source: ImageSource | Sequence[ImageSource] | Study) -> Study:
    """Return the one study that a caller means by an image, a directory or a list of these.

    Raises:
        WetreadError: If the list is empty.
        InputError: If the images have different Study Instance UIDs, or a directory holds several studies.
    """
    if isinstance(source, Study):
        return source
    sources: list[ImageSource] = list(source) if isinstance(source, list | tuple) else [source]  # type: ignore[list-item]
    if not sources:
        raise WetreadError("a study needs at least one image")
    paths = [item for item in sources if isinstance(item, str | os.PathLike)]
    in_memory = [item for item in sources if not isinstance(item, str | os.PathLike)]
    studies = list(find_studies(paths))
    uids = [study.id for study in studies if study.id not in study.images]
    uids += [header.study_uid for header in map(read_metadata, in_memory) if header and header.study_uid]
    # A list declares that its images belong together. A directory does not.
    if len(set(uids)) > 1 or (len(studies) > 1 and any(Path(path).is_dir() for path in paths)):
        raise InputError(
            get_source_name(sources[0]),
            "holds more than one study. Use read_all() for many studies, or list one study's files",
        )
    images = (*(image for study in studies for image in study.images), *in_memory)
    return Study(uids[0] if uids else get_source_name(images[0]), images)


def check_single_study(study: Study) -> None:
    """Check that the headers of a study's images name one study and one patient.

    Raises:
        InputError: If two images have different Study Instance UIDs or are of different patients.
    """
    if len(study.images) > 1:
        check_consistent_headers((get_source_name(source), read_metadata(source)) for source in study.images)


def check_consistent_headers(named_headers: Iterable[tuple[str, "DicomMetadata | None"]]) -> None:
    """Do `check_single_study` on headers that are already read, each with the name of its image.

    Raises:
        InputError: As `check_single_study` does. The message names tags, but not their values.
    """
    names_by_uid: dict[str, str] = {}
    names_by_patient: dict[PatientIdentity, str] = {}
    for name, header in named_headers:
        if header is None or not header.has_pixels or header.non_image_kind:
            continue
        if header.study_uid:
            names_by_uid.setdefault(header.study_uid, name)
        if len(names_by_uid) > 1:
            first_name = next(iter(names_by_uid.values()))
            raise InputError(
                name,
                f"has another Study Instance UID than {first_name}, so they are not one study; "
                "give each an id",
            )
        patient = header.patient
        for other_patient, other_name in names_by_patient.items():
            if conflicts := patient.find_conflicts(other_patient):
                raise InputError(
                    name,
                    f"is of another patient than {other_name} (they differ in {', '.join(conflicts)}), "
                    "so they are not read as one study",
                )
        names_by_patient.setdefault(patient, name)


def key_image(study: Study) -> ImageSource:
    """Select the image that represents a study, from the headers alone.

    Args:
        study: A study of any modality.

    Returns:
        The middle slice of the largest series that is not a localizer. It may have several frames, so load
        it with `frame="middle"`.

    Raises:
        InputError: As `check_single_study` does.
    """
    if len(study.images) == 1:
        return study.images[0]
    check_single_study(study)

    from wetread.imaging.dicom.slices import find_key_image_index  # pydicom is slow to import

    with suppress_decoder_warnings():
        return study.images[find_key_image_index(study.images)]
