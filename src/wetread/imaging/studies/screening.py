"""Decide from the headers alone which of a study's images a chest model may read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from wetread.imaging.dicom.scope import HeaderRefusal, RefusalKind, check_chest_header
from wetread.imaging.loader import ImageSource, get_source_name, read_metadata
from wetread.imaging.studies.grouping import Study, check_consistent_headers

if TYPE_CHECKING:
    from wetread.imaging.dicom.metadata import DicomMetadata


@dataclass(frozen=True)
class ScreenedStudy:
    """The result of `screen_chest_study`.

    Attributes:
        sources: The images to decode. They include those whose header is unreadable.
        refusals: The name of each image that its header rules out, and why.
        age: The lowest age in years that the study or any header gives.
    """

    sources: tuple[ImageSource, ...]
    refusals: tuple[tuple[str, HeaderRefusal], ...]
    age: float | None


def screen_chest_study(study: Study) -> ScreenedStudy:
    """Check the headers of a study's images, without decoding any.

    Two kinds of object are dropped without a refusal, because no image goes unread with them: an object that
    is not an image, if the study has an image, and a raw image whose processed version is in the study.

    Args:
        study: The study.

    Returns:
        The images to decode, and the refusals of the others.

    Raises:
        InputError: If two images have different Study Instance UIDs or are of different patients.
    """
    headers = [read_metadata(source) for source in study.images]
    names = [get_source_name(source) for source in study.images]
    check_consistent_headers(zip(names, headers, strict=True))

    sources: list[ImageSource] = []
    processed_headers: list[DicomMetadata] = []
    refused: list[tuple[str, DicomMetadata, HeaderRefusal]] = []
    for source, name, header in zip(study.images, names, headers, strict=True):
        if header and (refusal := check_chest_header(header)):
            refused.append((name, header, refusal))
            continue
        sources.append(source)
        if header:
            processed_headers.append(header)

    has_image = bool(sources) or any(refusal.kind is not RefusalKind.NOT_AN_IMAGE for *_, refusal in refused)
    refusals = []
    for name, header, refusal in refused:
        if refusal.kind is RefusalKind.NOT_AN_IMAGE and has_image:
            continue
        if refusal.kind is RefusalKind.FOR_PROCESSING and _pop_processed_version(header, processed_headers):
            continue
        refusals.append((name, refusal))
    ages = [age for age in (study.age, *(header.age for header in headers if header)) if age is not None]
    return ScreenedStudy(tuple(sources), tuple(refusals), min(ages, default=None))


def _pop_processed_version(raw: "DicomMetadata", candidates: "list[DicomMetadata]") -> "DicomMetadata | None":
    """Remove and return the candidate that was derived from `raw`, or else one that may have been."""
    raw_uid = raw.get_text("SOPInstanceUID")
    matches = [candidate for candidate in candidates if raw_uid in _list_source_uids(candidate)]
    matches += [
        candidate
        for candidate in candidates
        if not _list_source_uids(candidate) and _may_be_same_exposure(raw, candidate)
    ]
    if not matches:
        return None
    candidates.remove(matches[0])
    return matches[0]


def _list_source_uids(header: "DicomMetadata") -> list[str]:
    return [item.get_text("ReferencedSOPInstanceUID") for item in header.get_items("SourceImageSequence")]


def _may_be_same_exposure(first: "DicomMetadata", second: "DicomMetadata") -> bool:
    return all(
        len({first.get_code(keyword), second.get_code(keyword)} - {""}) <= 1
        for keyword in ("IrradiationEventUID", "ViewPosition")
    )
