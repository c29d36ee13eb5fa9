"""The invertible affine transform between a source image and an image derived from it.

Coordinates are `(x, y)` fractions of an image's width and height. `(0, 0)` is the top left corner of the
first pixel, and `(1, 1)` is the bottom right corner of the last one.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from wetread.records.heatmaps import Box

Matrix: TypeAlias = NDArray[np.floating[Any]]

_QUARTER_TURN = np.array([[0.0, -1, 1], [1, 0, 0], [0, 0, 1]])
_MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_UNIT_BOX = (0.0, 0.0, 1.0, 1.0)
_INTERPOLATION_MARGIN = 2  # pixels; the radius of the bicubic kernel


@dataclass(frozen=True)
class RotatedBox:
    """A rectangle that is rotated about its center. It may extend beyond the image.

    Attributes:
        center_x: Center, as a fraction of the image's width.
        center_y: Center, as a fraction of the image's height.
        width: Width before the rotation, as a fraction of the image's width.
        height: Height before the rotation, as a fraction of the image's height.
        angle: Counterclockwise rotation in degrees, as in `PIL.Image.rotate`. The box of a chest that was
            rotated by `image.rotate(15)` has the angle 15.
    """

    center_x: float
    center_y: float
    width: float
    height: float
    angle: float = 0.0


@dataclass(frozen=True, eq=False)
class ImageTransform:
    """Maps the coordinates of a derived image, such as a model's input, to its source image and back.

    A new transform is the identity. `crop`, `rotate_quarter_turns` and `mirror` each return the transform
    after one more step, in the order in which the steps are applied to the pixels. Resizing changes nothing.

    Attributes:
        source_size: Width and height of the source image in pixels.
        pixel_spacing: Width and height of a source pixel in millimeters, if known.
        matrix: Homogeneous 3 x 3 matrix from derived coordinates to source coordinates.
    """

    source_size: tuple[int, int]
    pixel_spacing: tuple[float, float] | None = None
    matrix: Matrix = field(default_factory=lambda: np.eye(3))

    @classmethod
    def from_shape(cls, shape: tuple[int, ...]) -> Self:
        """Return the identity transform of an array whose shape is `(rows, columns)`."""
        return cls((shape[1], shape[0]))

    @property
    def size(self) -> tuple[float, float]:
        """Width and height of the derived image, measured in source pixels."""
        width, height = np.linalg.norm(np.diag(self.source_size) @ self.matrix[:2, :2], axis=0)
        return float(width), float(height)

    @property
    def is_mirrored(self) -> bool:
        """Whether the derived image is a mirror image of the source."""
        return bool(np.linalg.det(self.matrix) < 0)

    def crop(self, box: Box | RotatedBox) -> Self:
        """Return the transform after cropping the derived image to `box`."""
        if not isinstance(box, RotatedBox):
            left, top, right, bottom = box
            return self._append(np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]]))
        cosine, sine = math.cos(math.radians(box.angle)), math.sin(math.radians(box.angle))
        aspect_ratio = self.size[0] / self.size[1]
        rotation = np.array([[cosine, sine / aspect_ratio], [-sine * aspect_ratio, cosine]])
        step = np.eye(3)
        step[:2, :2] = rotation @ np.diag((box.width, box.height))
        step[:2, 2] = (box.center_x, box.center_y) - step[:2, :2] @ (0.5, 0.5)
        return self._append(step)

    def rotate_quarter_turns(self, quarter_turns: int) -> Self:
        """Return the transform after `numpy.rot90(pixels, quarter_turns)`, which is counterclockwise."""
        return self._append(np.linalg.matrix_power(_QUARTER_TURN, quarter_turns % 4))

    def mirror(self) -> Self:
        """Return the transform after `numpy.fliplr(pixels)`."""
        return self._append(_MIRROR)

    def map_points_to_source(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return the source coordinates of derived `points`, whose shape is `(..., 2)`."""
        return _map_points(self.matrix, points)

    def map_points_from_source(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return the derived coordinates of source `points`, whose shape is `(..., 2)`."""
        return _map_points(np.linalg.inv(self.matrix), points)

    def map_box_to_source(self, box: Box = _UNIT_BOX) -> Box:
        """Return the bounding box in the source of a derived `box`, clipped to the source."""
        return _map_box(self.matrix, box)

    def map_box_from_source(self, box: Box) -> Box:
        """Return the bounding box in the derived image of a source `box`, clipped to the derived image."""
        return _map_box(np.linalg.inv(self.matrix), box)

    def map_grid_to_source(
        self, grid: NDArray[Any], shape: tuple[int, int], fill_value: float = 0
    ) -> NDArray[np.float32]:
        """Resample a map or mask that covers the derived image, so that it covers the source.

        Args:
            grid: Two-dimensional array of any resolution.
            shape: Rows and columns of the result.
            fill_value: Value of the source area that the derived image does not cover.

        Returns:
            The bilinearly interpolated array.
        """
        return warp_affine(grid, np.linalg.inv(self.matrix), shape, fill_value)

    def map_grid_from_source(
        self, grid: NDArray[Any], shape: tuple[int, int], fill_value: float = 0
    ) -> NDArray[np.float32]:
        """Resample a map or mask that covers the source, so that it covers the derived image.

        Args:
            grid: Two-dimensional array of any resolution.
            shape: Rows and columns of the result.
            fill_value: Value of the derived area that lies outside the source.

        Returns:
            The bilinearly interpolated array, antialiased where it is smaller than `grid`.
        """
        return warp_affine(grid, self.matrix, shape, fill_value)

    def measure_millimeters(self, start: ArrayLike, end: ArrayLike) -> float | None:
        """Return the distance between two derived points, or None if `pixel_spacing` is unknown."""
        if self.pixel_spacing is None:
            return None
        offset = self.map_points_to_source(end) - self.map_points_to_source(start)
        return float(np.linalg.norm(offset * self.source_size * self.pixel_spacing))

    def _append(self, step: Matrix) -> Self:
        return replace(self, matrix=self.matrix @ step)


def warp_affine(
    values: NDArray[Any],
    matrix: Matrix,
    shape: tuple[int, int],
    fill_value: float,
    resampling: PIL.Image.Resampling = PIL.Image.Resampling.BILINEAR,
) -> NDArray[np.float32]:
    """Resample an array through an affine transform, with antialiasing.

    Args:
        values: Two-dimensional input array.
        matrix: Homogeneous matrix from output coordinates to input coordinates, both as fractions.
        shape: Rows and columns of the output.
        fill_value: Output value where the input is undefined.
        resampling: Bilinear or bicubic interpolation.

    Returns:
        The output array.
    """
    image = PIL.Image.fromarray(np.ascontiguousarray(values, np.float32))
    output_size = shape[::-1]
    pixel_matrix = np.diag((*image.size, 1)) @ matrix @ np.diag((1 / shape[1], 1 / shape[0], 1))

    # `Image.transform` does not antialias, so `Image.resize` first reduces the region to the output's scale.
    scale = np.maximum(1, np.linalg.norm(pixel_matrix[:2, :2], axis=1))
    corners = _map_points(matrix, _list_corners(_UNIT_BOX)) * image.size
    start = np.maximum(0, corners.min(axis=0) - _INTERPOLATION_MARGIN * scale)
    end = np.minimum(image.size, corners.max(axis=0) + _INTERPOLATION_MARGIN * scale)
    if (end <= start).any():
        return np.full(shape, fill_value, np.float32)
    if (scale > 1).any():
        reduced_size = np.maximum(1, ((end - start) / scale).round()).astype(int)
        image = image.resize(tuple(reduced_size), resampling, (*start, *end))
        to_reduced = np.diag((*(reduced_size / (end - start)), 1))
        to_reduced[:2, 2] = -to_reduced[:2, :2] @ start
        pixel_matrix = to_reduced @ pixel_matrix

    coefficients = pixel_matrix[:2].ravel().tolist()
    affine = PIL.Image.Transform.AFFINE
    return np.array(image.transform(output_size, affine, coefficients, resampling, fillcolor=fill_value))


def _map_points(matrix: Matrix, points: ArrayLike) -> NDArray[np.float64]:
    mapped: NDArray[np.float64] = np.asarray(points, np.float64) @ matrix[:2, :2].T + matrix[:2, 2]
    return mapped


def _map_box(matrix: Matrix, box: Box) -> Box:
    corners = _map_points(matrix, _list_corners(box)).clip(0, 1)
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return left, top, right, bottom


def _list_corners(box: Box) -> list[tuple[float, float]]:
    left, top, right, bottom = box
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
