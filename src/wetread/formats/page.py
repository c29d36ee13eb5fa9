"""Render a reading as one self-contained, printable HTML page without scripts."""

import base64
import io
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice

import jinja2
import PIL.Image

from wetread.errors import InputError
from wetread.formats.clinical.content import DocumentContent, DocumentStatus, build_content
from wetread.formats.heatmaps import draw_annotations, overlay, resize_pixels
from wetread.formats.readings import format_qualifiers, format_ratio
from wetread.imaging import Image, ImageSource, load_image
from wetread.imaging.dicom.metadata import format_person_name
from wetread.records.chest import NOTICE, Reading, Review
from wetread.records.heatmaps import HeatMap

_MAX_FIGURES = 3
_MAX_IMAGES_BESIDE_HEATMAPS = 2
_MAX_FIGURE_SIZE = 720  # pixels on the longer side
_LABEL_SCALE = 1.5  # a figure is printed about 55 mm high


def report_page(reading: Reading, sources: Sequence[ImageSource], review: Review | None = None) -> str:
    """Render the printable page of a draft or a signed report.

    Args:
        reading: The model's reading.
        sources: The study's images, in the order of `reading.images`.
        review: The signed report, which replaces the draft and the model's annotations.

    Returns:
        The HTML. It embeds reduced copies of the images, without their headers.

    Raises:
        InputError: The images belong to different patients.
    """
    return render_page(build_content(reading, sources, review), reading, sources)


def render_page(content: DocumentContent, reading: Reading, sources: Sequence[ImageSource]) -> str:
    """Return the HTML for `content`, with figures from `sources` and the heat maps of `reading`."""
    figures = islice(_generate_figures(content, reading, sources), _MAX_FIGURES)
    ratio = content.cardiothoracic_ratio
    return _load_template().render(
        content=content,
        figures=[(caption, encode_data_url(image)) for caption, image in figures],
        ratio_text=ratio and format_ratio(ratio, reading.view),
        format_person_name=format_person_name,
        format_qualifiers=format_qualifiers,
        notice=NOTICE,
    )


def _generate_figures(
    content: DocumentContent, reading: Reading, sources: Sequence[ImageSource]
) -> Iterator[tuple[str, PIL.Image.Image]]:
    """Yield the caption and image of each figure: the study's images, then the heat maps."""

    @cache
    def load_source(index: int) -> Image | None:
        try:
            return load_image(sources[index])
        except InputError:  # the page is also written for an unreadable study
            return None

    indices = {name: index for index, name in enumerate(reading.images[: len(sources)])}
    heatmaps = [heatmap for heatmap in _select_heatmaps(content, reading) if heatmap.image in indices]
    annotated_names = {heatmap.image for heatmap in heatmaps}
    if reading.ratio_lines:
        annotated_names.add(reading.ratio_lines.image)
    if content.status is not DocumentStatus.DRAFT:
        annotated_names.clear()
    annotated = {index: name for name, index in indices.items() if name in annotated_names}
    order = sorted(range(len(sources)), key=lambda index: index not in annotated)
    for index in order[: _MAX_IMAGES_BESIDE_HEATMAPS if heatmaps else _MAX_FIGURES]:
        if (image := load_source(index)) is None:
            continue
        caption = f"Image {index + 1} of {len(sources)}"
        if index in annotated:
            pixels = resize_pixels(image.pixels, _MAX_FIGURE_SIZE)
            figure = draw_annotations(reading, annotated[index], pixels, label_scale=_LABEL_SCALE)
            yield f"{caption}, with outlines", figure
        else:
            yield caption, image.to_pillow()
    for heatmap in heatmaps:
        if image := load_source(indices[heatmap.image]):
            yield f"{heatmap.finding}: heat map", overlay(heatmap, image.pixels)


def _select_heatmaps(content: DocumentContent, reading: Reading) -> list[HeatMap]:
    """Return the maps of the document's positive findings, the most probable first."""
    if content.has_confirmed_findings:  # the signer confirmed states, and not the model's locations
        return []
    findings = content.coded_findings
    heatmaps = [
        heatmap
        for heatmap in reading.heatmaps
        if heatmap.finding in findings and findings[heatmap.finding].state.positive
    ]
    return sorted(heatmaps, key=lambda heatmap: findings[heatmap.finding].probability or 0, reverse=True)


def encode_data_url(image: PIL.Image.Image) -> str:
    """Return `image` as a JPEG data URL, after reducing it in place if it is large."""
    image.thumbnail((_MAX_FIGURE_SIZE, _MAX_FIGURE_SIZE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
