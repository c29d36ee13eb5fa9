"""Slices of CT, MR and other series: how to display one, and which one represents the series."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from wetread.errors import InputError
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.dicom.pixel_data import copy_pixel_tags
from wetread.imaging.dicom.scope import is_localizer
from wetread.imaging.file_type import is_dicom

_SOFT_TISSUE_CENTER, _SOFT_TISSUE_WIDTH = 40, 400  # in Hounsfield units
_PRESENTATION_LUT_GROUP = 0x2050
_DISPLAY_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
_PLANE_GROUPS = ("PlanePositionSequence", "PlaneOrientationSequence")


class _Plane(NamedTuple):
    """A slice's normal, rounded so that parallel slices share it, and its position along that normal."""

    normal: tuple[float, ...]
    offset: float


def resolve_display_tags(metadata: DicomMetadata, frame_index: int) -> DicomMetadata:
    """Return the tags that say how to display a frame. Its functional groups override the file's tags.

    CT in Hounsfield units that has no window gets a soft-tissue window.
    """
    dataset = copy_pixel_tags(metadata)
    dataset.update(metadata.dataset.group_dataset(_PRESENTATION_LUT_GROUP))
    dataset.update(_merge_functional_groups(metadata, frame_index, _DISPLAY_GROUPS).dataset)
    tags = DicomMetadata(dataset)
    has_window = tags.get_number("WindowCenter") is not None and (tags.get_number("WindowWidth") or 0) > 0
    if not has_window and _is_hounsfield(metadata, tags):
        # `add_new` replaces the elements. Assigning would modify those of the caller's data set.
        dataset.add_new("WindowCenter", "DS", _SOFT_TISSUE_CENTER)
        dataset.add_new("WindowWidth", "DS", _SOFT_TISSUE_WIDTH)
    return tags


def find_middle_frame(metadata: DicomMetadata, default_index: int) -> int:
    """Return the index of the frame in the middle of the volume, or `default_index` without positions."""
    if len(metadata.dataset.get("PerFrameFunctionalGroupsSequence") or ()) != metadata.frame_count:
        return default_index
    indices = range(metadata.frame_count)
    return _find_middle_slice(
        {index: _merge_functional_groups(metadata, index, _PLANE_GROUPS) for index in indices}
    )


def find_key_image_index(sources: Sequence[object]) -> int:
    """Return the index of the middle image of the series with the most frames. Localizers rank last."""
    series: dict[tuple[bool, str], dict[int, DicomMetadata]] = defaultdict(dict)
    for index, source in enumerate(sources):
        if (header := _read_image_header(source)) is not None:
            series[is_localizer(header), header.get_text("SeriesInstanceUID")][index] = header
    if not series:
        return 0

    def rank_series(key: tuple[bool, str]) -> tuple[bool, int, float]:
        is_localizer_series, _ = key
        headers = list(series[key].values())
        frame_count = sum(header.frame_count for header in headers)
        return is_localizer_series, -frame_count, headers[0].get_number("SeriesNumber") or 0

    return _find_middle_slice(series[min(series, key=rank_series)])


def _read_image_header(source: object) -> DicomMetadata | None:
    """Return an empty header for an image that is not DICOM, and None for a file that has no image."""
    if not isinstance(source, str | os.PathLike):
        return DicomMetadata(source if isinstance(source, Dataset) else Dataset())
    with suppress(InputError, OSError, ValueError):
        if not is_dicom(os.fspath(source)):
            return DicomMetadata(Dataset())
        header = DicomMetadata.read(source)
        return header if header.has_pixels else None
    return None


def _is_hounsfield(metadata: DicomMetadata, tags: DicomMetadata) -> bool:
    is_rescaled = tags.get_number("RescaleIntercept") is not None and tags.get_code("RescaleType") in (
        "",
        "HU",
    )
    is_windowed = (tags.get_number("BitsStored") or 0) <= 8
    return (
        metadata.get_code("Modality") == "CT"
        and is_rescaled
        and not is_windowed
        and not is_localizer(metadata)
    )


def _merge_functional_groups(
    metadata: DicomMetadata, frame_index: int, keywords: tuple[str, ...]
) -> DicomMetadata:
    """Return the tags in the shared and the frame's own functional groups `keywords` (PS3.3 C.7.6.16)."""
    shared_groups = metadata.dataset.get("SharedFunctionalGroupsSequence") or []
    per_frame_groups = metadata.dataset.get("PerFrameFunctionalGroupsSequence") or []
    merged = Dataset()
    for groups in [*shared_groups[:1], *per_frame_groups[frame_index : frame_index + 1]]:
        for keyword in keywords:
            for item in (groups.get(keyword) or [])[:1]:
                merged.update(item)
    return DicomMetadata(merged)


def _find_middle_slice(slices: Mapping[int, DicomMetadata]) -> int:
    """Order by position among the slices of the most common orientation, or else by Instance Number."""
    indices = sorted(slices, key=lambda index: slices[index].get_number("InstanceNumber") or 0)
    planes = {index: plane for index in indices if (plane := _compute_plane(slices[index]))}
    if len(planes) == len(indices):
        normal, count = Counter(plane.normal for plane in planes.values()).most_common(1)[0]
        if count > 1:
            indices = [index for index in indices if planes[index].normal == normal]
            indices.sort(key=lambda index: planes[index].offset)
    return indices[(len(indices) - 1) // 2]


def _compute_plane(tags: DicomMetadata) -> _Plane | None:
    axes, position = tags.get_numbers("ImageOrientationPatient"), tags.get_numbers("ImagePositionPatient")
    if len(axes) != 6 or len(position) != 3:
        return None
    normal = np.cross(axes[:3], axes[3:]).round(2)
    return _Plane(tuple(normal), float(np.dot(normal, position)))
