"""A draft as annotated pictures, which every DICOM viewer can display."""

from collections.abc import Iterator, Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from pydicom import Dataset

from wetread.errors import InputError, require_extra
from wetread.formats.clinical.content import DocumentContent, DocumentStatus
from wetread.formats.clinical.dicom_objects import (
    finalize_dataset,
    format_series_description,
    get_equipment_arguments,
)
from wetread.formats.clinical.identifiers import derive_uid
from wetread.formats.heatmaps import draw_annotations
from wetread.imaging import ImageSource, load_image
from wetread.imaging.loader import read_metadata
from wetread.records.chest import NOTICE, Level, Reading

with require_extra("A Secondary Capture", "sr"):
    from highdicom.sc import SCImage

_SERIES_NUMBER = 9002
_WIDTH = 1024
_MAX_PICTURE_HEIGHT = 1280
_MARGIN = 16
_LINE_SPACING = 1.3
_BACKGROUND_COLOR = (24, 24, 24)
_PRIORITY_COLORS = {Level.URGENT: (176, 0, 32), Level.SOON: (140, 84, 0), Level.ROUTINE: (52, 60, 72)}


def create_secondary_captures(
    content: DocumentContent, reading: Reading, images: Sequence[ImageSource]
) -> list[Dataset]:
    """Draw a draft's findings, ratio and priority on its images.

    Args:
        content: The document. Only a draft is drawn, since a signer does not confirm the outlines.
        reading: The reading that it was built from.
        images: The reading's images, in the order of `reading.images`.

    Returns:
        One object for each image that has marks, or else one for the frontal image.
    """
    if content.status is not DocumentStatus.DRAFT:
        return []
    pictures = _draw_pictures(reading, images)
    return [
        _create_dataset(content, _add_banners(picture, content), instance_number)
        for instance_number, picture in enumerate(pictures, 1)
    ]


def _draw_pictures(reading: Reading, images: Sequence[ImageSource]) -> Iterator[PIL.Image.Image]:
    marked_names = {heatmap.image for heatmap in reading.heatmaps}
    if reading.ratio_lines:
        marked_names.add(reading.ratio_lines.image)
    candidates = list(zip(reading.images, images, strict=False))
    if marked_names:
        candidates = [(name, source) for name, source in candidates if name in marked_names]
    else:
        candidates.sort(key=lambda candidate: not _is_tagged_frontal(candidate[1]))
    for name, source in candidates:
        try:
            picture = PIL.Image.fromarray(load_image(source).pixels)
        except InputError:  # The draft's warnings name an unreadable image.
            continue
        scale = min(_WIDTH / picture.width, _MAX_PICTURE_HEIGHT / picture.height)
        size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
        pixels = np.asarray(picture.resize(size, PIL.Image.Resampling.BILINEAR)).clip(0, 1)
        yield draw_annotations(reading, name, pixels)
        if not marked_names:
            return


def _is_tagged_frontal(source: ImageSource) -> bool:
    header = read_metadata(source)
    return header is not None and header.get_code("ViewPosition") in ("PA", "AP")


def _add_banners(picture: PIL.Image.Image, content: DocumentContent) -> PIL.Image.Image:
    title, color = "wetread draft, not reviewed", _BACKGROUND_COLOR
    if content.priority:
        title = f"Priority {content.priority.level.upper()} | {title}"
        color = _PRIORITY_COLORS[content.priority.level]
    lines = [content.report.impression or content.report.findings, content.ratio_text, *content.warning_lines]
    parts = [
        _draw_banner(title, 36, color),
        picture,
        _draw_banner("\n".join(filter(None, lines)), 24, _BACKGROUND_COLOR),
        _draw_banner(f"{NOTICE} This reduced picture is not for diagnosis.", 16, _BACKGROUND_COLOR),
    ]
    canvas = PIL.Image.new("RGB", (_WIDTH, sum(part.height for part in parts)))
    top = 0
    for part in parts:
        canvas.paste(part, ((_WIDTH - part.width) // 2, top))
        top += part.height
    return canvas


def _draw_banner(text: str, font_size: int, color: tuple[int, int, int]) -> PIL.Image.Image:
    font = PIL.ImageFont.load_default(font_size)
    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append("")
        for word in paragraph.split():
            extended_line = f"{lines[-1]} {word}".strip()
            if lines[-1] and font.getlength(extended_line) > _WIDTH - 2 * _MARGIN:
                lines.append(word)
            else:
                lines[-1] = extended_line
    line_height = round(font_size * _LINE_SPACING)
    banner = PIL.Image.new("RGB", (_WIDTH, len(lines) * line_height + _MARGIN), color)
    draw = PIL.ImageDraw.Draw(banner)
    for index, line in enumerate(lines):
        draw.text((_MARGIN, _MARGIN // 2 + index * line_height), line, "white", font)
    return banner


def _create_dataset(content: DocumentContent, picture: PIL.Image.Image, instance_number: int) -> Dataset:
    dataset = SCImage(
        pixel_array=np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=content.sources.study_uid,
        series_instance_uid=derive_uid("secondary capture series", content.uid),
        series_number=_SERIES_NUMBER,
        series_description=format_series_description(content, "draft findings"),
        sop_instance_uid=derive_uid("secondary capture", content.uid, instance_number),
        instance_number=instance_number,
        **get_equipment_arguments(content),
    )
    # highdicom requires an orientation. The source's may differ from that one, and a wrong side is harmful.
    dataset.PatientOrientation = []
    dataset.BodyPartExamined = "CHEST"
    dataset.BurnedInAnnotation = "YES"
    finalize_dataset(dataset, content)
    return dataset
