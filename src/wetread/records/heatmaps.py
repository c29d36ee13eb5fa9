"""A coarse map over an image: the evidence for a finding, or an organ's mask."""

from dataclasses import dataclass

import numpy as np
import PIL.Image
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of an image
Polygon = NDArray[np.float64]  # [vertices, 2] of x and y; the last vertex equals the first

OUTLINE_LEVEL = 0.4  # outlines enclose the values above this fraction of a map's maximum

_PEAK_UPSAMPLING = 16
_OUTLINE_RESOLUTION = 96


@dataclass(frozen=True, eq=False)
class HeatMap:
    """A grid of values from 0 to 1 over part of an image.

    Coordinates are fractions of the width and height of the image as `load_image` returns it.

    Attributes:
        finding: The name of the finding or organ.
        image: The name of the image, one of the reading's `images`.
        grid: The values. A finding's map has a maximum of 1.
        box: The part of the image that `grid` covers. It may extend beyond the image.
    """

    finding: str
    image: str
    grid: NDArray[np.float32]
    box: Box = (0, 0, 1, 1)

    @property
    def peak(self) -> tuple[float, float]:
        """The x and y of the maximum."""
        row_count, column_count = np.multiply(self.grid.shape, _PEAK_UPSAMPLING)
        values = resize_grid(self.grid, row_count, column_count)
        row, column = np.unravel_index(values.argmax(), values.shape)
        x, y = self._map_to_image(np.array([(column + 0.5) / column_count, (row + 0.5) / row_count]))
        return float(x), float(y)

    @property
    def outlines(self) -> tuple[Polygon, ...]:
        """A closed polygon around each region above `OUTLINE_LEVEL`, the largest region first."""
        return tuple(self._map_to_image(polygon) for polygon in trace_outlines(self.grid))

    def over(self, rows: int, columns: int) -> NDArray[np.float32]:
        """Resample the map onto the whole image.

        Args:
            rows: The height of the result, in pixels.
            columns: The width of the result, in pixels.

        Returns:
            An array [rows, columns] from 0 to 1, which is 0 outside `box`.
        """
        left, top, right, bottom = np.multiply(self.box, (columns, rows) * 2).round().astype(int).tolist()
        canvas = PIL.Image.new("F", (columns, rows))
        if right > left and bottom > top:
            canvas.paste(PIL.Image.fromarray(resize_grid(self.grid, bottom - top, right - left)), (left, top))
        return np.asarray(canvas).clip(0, 1)

    def _map_to_image(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert points [..., 2] from fractions of `grid` to fractions of the image."""
        left, top, right, bottom = self.box
        return np.clip(points * (right - left, bottom - top) + (left, top), 0, 1)


def resize_grid(grid: NDArray[np.float32], row_count: int, column_count: int) -> NDArray[np.float32]:
    """Return `grid` resized to [row_count, column_count] by bicubic interpolation."""
    image = PIL.Image.fromarray(np.ascontiguousarray(grid, np.float32))
    return np.asarray(image.resize((column_count, row_count), PIL.Image.Resampling.BICUBIC))


def trace_outlines(grid: NDArray[np.float32]) -> list[Polygon]:
    """Trace the outer boundary of each region above `OUTLINE_LEVEL` of a map's maximum.

    Args:
        grid: The map.

    Returns:
        Closed polygons in fractions of the grid, the largest first.
    """
    values = resize_grid(grid, _OUTLINE_RESOLUTION, _OUTLINE_RESOLUTION)
    return trace_contours(values, OUTLINE_LEVEL * float(values.max())) if values.max() > 0 else []


def trace_contours(values: NDArray[np.float32], level: float) -> list[Polygon]:
    """Return the outer boundary of each region of `values` above a positive `level`, the largest first."""
    import contourpy  # keeps a reading without locations from importing it

    # The zero padding closes the regions that touch an edge.
    generator = contourpy.contour_generator(z=np.pad(values, 1), fill_type="OuterOffset")
    regions = zip(*generator.filled(level, np.inf), strict=True)
    polygons = [
        np.clip((points[: offsets[1]] - 0.5) / values.shape[::-1], 0, 1) for points, offsets in regions
    ]
    return sorted(polygons, key=compute_polygon_area, reverse=True)


def compute_polygon_area(polygon: Polygon) -> float:
    """Return the area of a closed polygon, by the shoelace formula."""
    x, y = polygon.T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2
