"""Draw a reading on its image: heat maps, labeled outlines and the lines of the cardiothoracic ratio."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import cycle

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageDraw, ImageFont

from wetread.formats.readings import format_qualifiers
from wetread.observations import SUBTYPES, State
from wetread.records.chest import Finding, Reading
from wetread.records.heatmaps import HeatMap, resize_grid

# Each row is a heat value, then red, green, blue and alpha. Low values are transparent.
_COLOR_MAP = np.array(
    [(0.1, 200, 30, 60, 0), (0.4, 230, 50, 40, 80), (0.7, 255, 140, 0, 115), (1.0, 255, 235, 60, 140)]
)
_OUTLINE_COLORS = ("#ffd54a", "#ff8a65", "#7ee787", "#f48fb1", "#b39dff", "#fff59d")
_RATIO_COLOR = "#4dd8ff"
_FONT_SIZE_FRACTION = 1 / 42  # of the image's longer side
_MIN_FONT_SIZE = 10

_Rectangle = tuple[float, float, float, float]  # left, top, right and bottom, in pixels


def heat_layer(heatmap: HeatMap, rows: int, columns: int) -> PIL.Image.Image:
    """Color a heat map, for compositing over its image.

    Args:
        heatmap: One of a reading's `heatmaps`.
        rows: The height of the result, in pixels.
        columns: The width of the result, in pixels.

    Returns:
        An RGBA image that is transparent where the heat is low.
    """
    heat = heatmap.over(rows, columns)
    channels = [np.interp(heat, _COLOR_MAP[:, 0], channel) for channel in _COLOR_MAP.T[1:]]
    return PIL.Image.fromarray(np.dstack(channels).astype(np.uint8))


def overlay(heatmap: HeatMap, pixels: NDArray[np.float32]) -> PIL.Image.Image:
    """Composite a heat map over its image.

    Args:
        heatmap: One of a reading's `heatmaps`.
        pixels: The pixels of `heatmap.image`, as `load_image` returns them.

    Returns:
        An RGB image of the same size as `pixels`.
    """
    background = _convert_to_image(pixels).convert("RGBA")
    return PIL.Image.alpha_composite(background, heat_layer(heatmap, *pixels.shape)).convert("RGB")


def draw_annotations(
    reading: Reading,
    image_name: str,
    pixels: NDArray[np.float32],
    findings: Collection[str] | None = None,
    label_scale: float = 1.0,
) -> PIL.Image.Image:
    """Draw a reading's labeled outlines and the two lines of its cardiothoracic ratio on one of its images.

    Args:
        reading: The reading, with its `heatmaps` and `ratio_lines`.
        image_name: One of `reading.images`.
        pixels: That image's pixels, as `load_image` returns them, at any resolution.
        findings: The names of the findings that may be outlined. By default, all of them.
        label_scale: A factor for the size of the labels and the width of the lines.

    Returns:
        An RGB image of the same size as `pixels`.
    """
    canvas = _AnnotationCanvas(_convert_to_image(pixels).convert("RGB"), label_scale)
    ratio, lines = reading.measurements.cardiothoracic_ratio, reading.ratio_lines
    if ratio is not None and lines and lines.image == image_name:
        canvas.draw_line(lines.thorax, _RATIO_COLOR)
        canvas.draw_line(lines.heart, _RATIO_COLOR)
        canvas.add_label(f"CTR {ratio:.2f}", np.mean(lines.heart, axis=0), _RATIO_COLOR)
    candidates = (
        heatmap
        for heatmap in reading.heatmaps
        if heatmap.image == image_name and (findings is None or heatmap.finding in findings)
    )
    heatmaps = select_outlined_heatmaps(candidates, reading.all_findings)
    for heatmap, color in zip(heatmaps, cycle(_OUTLINE_COLORS)):
        canvas.draw_outlines(heatmap, reading.all_findings[heatmap.finding], color)
    return canvas.render()


def draw_finding(heatmap: HeatMap, finding: Finding, pixels: NDArray[np.float32]) -> PIL.Image.Image:
    """Return `overlay(heatmap, pixels)` with the outlines and label of `finding` drawn on it."""
    canvas = _AnnotationCanvas(overlay(heatmap, pixels))
    canvas.draw_outlines(heatmap, finding, _OUTLINE_COLORS[0])
    return canvas.render()


def select_outlined_heatmaps(heatmaps: Iterable[HeatMap], findings: Mapping[str, Finding]) -> list[HeatMap]:
    """Select the heat maps to outline together, so that one opacity is not outlined under several names.

    Args:
        heatmaps: The candidates.
        findings: The findings by name.

    Returns:
        The maps of present and uncertain findings. A map is omitted if its peak lies within the outline of a
        more specific finding that is at least as certain, such as Lung Lesion within Mass.
    """
    positive = [
        heatmap
        for heatmap in heatmaps
        if heatmap.finding in findings and findings[heatmap.finding].state.positive
    ]

    def is_explained_by(general: HeatMap, specific: HeatMap) -> bool:
        if specific.image != general.image or specific.finding not in SUBTYPES.get(general.finding, ()):
            return False
        if findings[specific.finding].state not in (State.PRESENT, findings[general.finding].state):
            return False
        x, y = general.peak
        return any(
            (polygon.min(0) <= (x, y)).all() and (polygon.max(0) >= (x, y)).all()
            for polygon in specific.outlines
        )

    return [heatmap for heatmap in positive if not any(is_explained_by(heatmap, other) for other in positive)]


def format_finding_label(name: str, finding: Finding) -> str:
    """Return the label of a finding's outline, such as "Possible Pneumothorax, left upper zone"."""
    title = f"Possible {name}" if finding.state is State.UNCERTAIN else name
    qualifiers = format_qualifiers(finding)
    return f"{title}, {qualifiers}" if qualifiers else title


def resize_pixels(pixels: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """Return `pixels` scaled to `size` on the longer side. Labels are illegible on a small image."""
    row_count, column_count = (max(1, round(length * size / max(pixels.shape))) for length in pixels.shape)
    return resize_grid(pixels, row_count, column_count).clip(0, 1)


def _convert_to_image(pixels: NDArray[np.float32]) -> PIL.Image.Image:
    return PIL.Image.fromarray((255 * pixels).round().astype(np.uint8))


class _AnnotationCanvas:
    """Draws on an RGB image, in coordinates that are fractions of its size. Labels are drawn last."""

    def __init__(self, image: PIL.Image.Image, label_scale: float = 1.0) -> None:
        self._image = image
        self._draw = ImageDraw.Draw(image, "RGBA")
        font_size = max(_MIN_FONT_SIZE, round(max(image.size) * _FONT_SIZE_FRACTION * label_scale))
        self._font = ImageFont.load_default(font_size)
        self._line_width = max(1, round(font_size / 7))
        self._padding = font_size / 4
        self._label_height = font_size + 2 * self._padding
        self._labels: list[tuple[str, str, _Rectangle]] = []

    def draw_line(self, points: Sequence[Sequence[float]] | NDArray[np.float64], color: str) -> None:
        coordinates = np.multiply(points, self._image.size).ravel().tolist()
        # The dark edge keeps the line visible on white.
        self._draw.line(coordinates, "#00000090", self._line_width + 2, joint="curve")
        self._draw.line(coordinates, color, self._line_width, joint="curve")

    def draw_outlines(self, heatmap: HeatMap, finding: Finding, color: str) -> None:
        polygons = heatmap.outlines
        for polygon in polygons:
            self.draw_line(polygon, color)
        if polygons:
            top_vertex = polygons[0][polygons[0][:, 1].argmin()]
            self.add_label(format_finding_label(heatmap.finding, finding), top_vertex, color)

    def add_label(self, text: str, anchor: NDArray[np.float64], color: str) -> None:
        """Center a label above `anchor`, and move it up, or down from the top edge, past any other label."""
        text = " ".join(text.split())
        x, y = (anchor * self._image.size).tolist()
        width = self._font.getlength(text) + 2 * self._padding
        left = max(0, min(x - width / 2, self._image.width - width))
        height = self._label_height
        other_tops = [box[1] for _, _, box in self._labels if left < box[2] and box[0] < left + width]
        preferred_top = round(y - height - self._padding)
        for top in (*range(preferred_top, -1, -1), *range(self._image.height)):
            if all(abs(top - other_top) >= height for other_top in other_tops):
                self._labels.append((text, color, (left, top, left + width, top + height)))
                return

    def render(self) -> PIL.Image.Image:
        for text, color, (left, top, right, bottom) in self._labels:
            self._draw.rectangle((left, top, right, bottom), "#000000bb")
            self._draw.text((left + self._padding, (top + bottom) / 2), text, color, self._font, "lm")
        return self._image
