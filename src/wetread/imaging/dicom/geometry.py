"""The tags that say how a DICOM image lies on the patient, and which part of it is displayed."""

from collections.abc import Iterator

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray

from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.image import Orientation

# By the patient's directions toward the image's right and toward its bottom (PS3.3, C.7.6.1.1.1).
_ORIENTATIONS = {
    ("L", "F"): Orientation(0, is_mirrored=False),
    ("H", "L"): Orientation(1, is_mirrored=False),
    ("R", "H"): Orientation(2, is_mirrored=False),
    ("F", "R"): Orientation(3, is_mirrored=False),
    ("R", "F"): Orientation(0, is_mirrored=True),
    ("H", "R"): Orientation(1, is_mirrored=True),
    ("L", "H"): Orientation(2, is_mirrored=True),
    ("F", "L"): Orientation(3, is_mirrored=True),
}
_RECTANGLE_KEYWORDS = (
    "ShutterLeftVerticalEdge",
    "ShutterRightVerticalEdge",
    "ShutterUpperHorizontalEdge",
    "ShutterLowerHorizontalEdge",
)
_MIN_OPEN_FRACTION = 0.01  # a shutter with a smaller opening is a placeholder, such as all zeros


def parse_orientation(metadata: DicomMetadata) -> Orientation | None:
    """Return what Patient Orientation says of a frontal image, or None if it is missing or not frontal."""
    directions = metadata.get_codes("PatientOrientation")
    if len(directions) != 2:
        return None
    rightward, downward = directions
    return _ORIENTATIONS.get((rightward[:1], downward[:1]))  # further letters refine an oblique direction


def apply_shutters(metadata: DicomMetadata, pixels: NDArray[np.float32], factor: int) -> NDArray[np.float32]:
    """Blacken what the display shutters hide (PS3.3, C.7.6.11). An invalid shutter is ignored.

    Args:
        metadata: The image's header.
        pixels: The image, possibly reduced.
        factor: How many times `pixels` is smaller than the stored image.

    Returns:
        An array of the same shape.
    """
    for is_open in _iter_shutter_openings(metadata, pixels.shape, factor):
        if is_open.mean() >= _MIN_OPEN_FRACTION:
            pixels = np.where(is_open, pixels, np.float32(0))
    return pixels


def _iter_shutter_openings(
    metadata: DicomMetadata, shape: tuple[int, ...], factor: int
) -> Iterator[NDArray[np.bool_]]:
    shapes = metadata.get_codes("ShutterShape")
    # The center of each pixel, in the shutters' coordinates, where the first stored pixel is (1, 1).
    row = (np.arange(shape[0])[:, None] + 0.5) * factor + 0.5
    column = (np.arange(shape[1])[None] + 0.5) * factor + 0.5
    if "RECTANGULAR" in shapes:
        edges = [edge for keyword in _RECTANGLE_KEYWORDS for edge in metadata.get_numbers(keyword)]
        if len(edges) == 4:
            left, right, top, bottom = edges
            yield (left <= column) & (column <= right) & (top <= row) & (row <= bottom)
    if "CIRCULAR" in shapes:
        center = metadata.get_numbers("CenterOfCircularShutter")
        radius = metadata.get_number("RadiusOfCircularShutter")
        if len(center) == 2 and radius:
            width, height = metadata.pixel_spacing or (1, 1)  # the radius is counted along a row
            yield np.hypot((row - center[0]) * height / width, column - center[1]) <= radius
    if "POLYGONAL" in shapes:
        coordinates = metadata.get_numbers("VerticesOfThePolygonalShutter")
        if len(coordinates) >= 6 and len(coordinates) % 2 == 0:
            vertices = (np.reshape(coordinates, (-1, 2))[:, ::-1] - 0.5) // factor
            opening = PIL.Image.new("1", (shape[1], shape[0]))
            PIL.ImageDraw.Draw(opening).polygon(vertices.ravel().tolist(), fill=1)
            yield np.asarray(opening)
