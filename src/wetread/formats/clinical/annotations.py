"""A draft's outlines and lines, in the pixel coordinates of the DICOM images that they belong to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wetread.formats.clinical.source_metadata import SourceInstance, SourceMetadata
from wetread.imaging import ImageSource
from wetread.imaging.loader import read_metadata
from wetread.observations import NO_FINDING
from wetread.records.chest import Reading

_MAX_VERTEX_COUNT = 64  # A coarse map has no finer detail, and viewers draw a handle for each vertex.


@dataclass(frozen=True, eq=False)
class Annotation:
    """The marks of one finding, or of the cardiothoracic ratio, on one image.

    Attributes:
        finding: The finding's name, or None for the ratio, whose polylines are the heart and the thorax.
        image_index: The image's index in the reading.
        instance: The image's UIDs.
        polylines: Arrays [vertices, 2] of column and row, where 0, 0 is the image's top left corner. An
            outline's last vertex equals its first.
    """

    finding: str | None
    image_index: int
    instance: SourceInstance
    polylines: tuple[NDArray[np.float32], ...]


def build_annotations(
    reading: Reading, images: Sequence[ImageSource], sources: SourceMetadata
) -> tuple[Annotation, ...]:
    """Convert a reading's drawings to pixel coordinates.

    Args:
        reading: The reading.
        images: Its images, in the order of `reading.images`.
        sources: Their metadata.

    Returns:
        The annotations of the single-frame images that can be referenced by UID.
    """
    instances = {instance.uid: instance for instance in sources.instances}
    if not instances:
        return ()
    indexes = {name: index for index, name in enumerate(reading.images[: len(images)])}
    annotations = []
    for finding_name, image_name, polylines in _iterate_drawings(reading):
        header = read_metadata(images[indexes[image_name]]) if image_name in indexes else None
        if not (header and polylines and header.frame_count == 1 and all(header.size)):
            continue
        if instance := instances.get(header.get_text("SOPInstanceUID")):
            pixel_polylines = tuple(_convert_to_pixels(polyline, header.size) for polyline in polylines)
            annotations.append(Annotation(finding_name, indexes[image_name], instance, pixel_polylines))
    return tuple(annotations)


def _iterate_drawings(reading: Reading) -> Iterator[tuple[str | None, str, Sequence[ArrayLike]]]:
    heatmaps = {heatmap.finding: heatmap for heatmap in reading.heatmaps}
    for name, finding in reading.all_findings.items():
        if not finding.state.positive or name == NO_FINDING:
            continue
        if heatmap := heatmaps.get(name):
            yield name, heatmap.image, heatmap.outlines
        elif finding.location and finding.location.box and len(reading.images) == 1:
            left, top, right, bottom = finding.location.box  # A reading from JSON has boxes but no maps.
            yield (
                name,
                reading.images[0],
                [[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]],
            )
    if reading.ratio_lines and reading.measurements.cardiothoracic_ratio is not None:
        yield None, reading.ratio_lines.image, [reading.ratio_lines.heart, reading.ratio_lines.thorax]


def _convert_to_pixels(polyline: ArrayLike, image_size: tuple[int, int]) -> NDArray[np.float32]:
    vertices = np.asarray(polyline, np.float64).clip(0, 1)
    indexes = np.linspace(0, len(vertices) - 1, min(len(vertices), _MAX_VERTEX_COUNT)).round().astype(int)
    return np.asarray(vertices[indexes] * image_size, np.float32)
