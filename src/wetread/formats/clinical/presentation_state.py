"""A draft's marks as Grayscale Softcopy Presentation States, which a viewer draws on the original images."""

import copy
from collections.abc import Sequence

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from wetread.errors import require_extra
from wetread.formats.clinical.annotations import Annotation
from wetread.formats.clinical.content import DocumentContent
from wetread.formats.clinical.dicom_objects import (
    create_reference,
    finalize_dataset,
    format_series_description,
    get_equipment_arguments,
)
from wetread.formats.clinical.identifiers import derive_uid
from wetread.formats.clinical.text import to_long_string
from wetread.formats.heatmaps import format_finding_label, select_outlined_heatmaps
from wetread.imaging import ImageSource
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.loader import read_metadata
from wetread.records.chest import Reading

with require_extra("A presentation state", "sr"):
    from highdicom import PresentationLUTTransformation, pr
    from highdicom.color import CIELabColor

_SERIES_NUMBER = 9003
_LAYER_NAME = "WETREAD"
_LAYER_COLOR = (85.0, 5.0, 80.0)  # Yellow, in CIELAB.
_TITLE_BOX = (0.02, 0.02, 0.98, 0.08)  # In fractions of the displayed area.
_VOI_FUNCTIONS = ("LINEAR", "LINEAR_EXACT", "SIGMOID")


def create_presentation_states(
    content: DocumentContent, reading: Reading, images: Sequence[ImageSource]
) -> list[Dataset]:
    """Create the presentation states of a document.

    Args:
        content: The document. Only a draft has annotations.
        reading: The reading that it was built from.
        images: The reading's images, in the order of `reading.images`.

    Returns:
        One object for each grayscale image of the study that has annotations.
    """
    outlined_heatmaps = select_outlined_heatmaps(reading.heatmaps, reading.all_findings)
    redundant_findings = {heatmap.finding for heatmap in reading.heatmaps if heatmap not in outlined_heatmaps}
    annotations_by_image: dict[int, list[Annotation]] = {}
    for annotation in content.annotations:
        if annotation.finding not in redundant_findings:
            annotations_by_image.setdefault(annotation.image_index, []).append(annotation)
    datasets: list[Dataset] = []
    for image_index, annotations in annotations_by_image.items():
        header = read_metadata(images[image_index])
        if header and header.get_code("PhotometricInterpretation") in ("MONOCHROME1", "MONOCHROME2"):
            datasets.append(_create_presentation_state(content, annotations, header, len(datasets) + 1))
    return datasets


def _create_presentation_state(
    content: DocumentContent, annotations: Sequence[Annotation], header: DicomMetadata, instance_number: int
) -> Dataset:
    image = create_reference(annotations[0].instance)  # highdicom would fail on a header's invalid values.
    image.Columns, image.Rows = header.size
    image.SamplesPerPixel = 1
    layer = pr.GraphicLayer(_LAYER_NAME, 1, "Unreviewed draft", CIELabColor(*_LAYER_COLOR))
    title = "wetread draft, not reviewed. Research software."
    if content.priority:
        title = f"{content.priority.level.upper()}: {title}"
    graphics = [
        pr.GraphicObject("POLYLINE", polyline, "PIXEL")
        for annotation in annotations
        for polyline in annotation.polylines
    ]
    texts = [pr.TextObject(title, "DISPLAY", _TITLE_BOX), *_create_labels(content, annotations, image.Rows)]
    is_inverted = header.get_code("PhotometricInterpretation") == "MONOCHROME1"
    dataset = pr.GrayscaleSoftcopyPresentationState(
        referenced_images=[image],
        series_instance_uid=derive_uid("presentation state series", content.uid),
        series_number=_SERIES_NUMBER,
        series_description=format_series_description(content, "draft outlines"),
        sop_instance_uid=derive_uid("presentation state", content.uid, instance_number),
        instance_number=instance_number,
        device_serial_number=content.model.version[:64] or "0",
        content_label="WETREAD_DRAFT",
        content_description="Findings of an unreviewed draft",
        graphic_layers=[layer],
        graphic_annotations=[
            pr.GraphicAnnotation([image], layer, graphic_objects=graphics, text_objects=texts)
        ],
        presentation_lut_transformation=PresentationLUTTransformation(
            "INVERSE" if is_inverted else "IDENTITY"
        ),
        **get_equipment_arguments(content),
    )
    dataset.BodyPartExamined = "CHEST"
    _copy_modality_lut(header, dataset)
    _copy_voi_lut(header, dataset)
    finalize_dataset(dataset, content)
    return dataset


def _create_labels(
    content: DocumentContent, annotations: Sequence[Annotation], row_count: int
) -> list[pr.TextObject]:
    """A label is anchored at its outline's top, and moved down while an earlier label is too close."""
    line_height = row_count / 25
    labels, anchors = [], np.empty((0, 2))
    for annotation in annotations:
        if annotation.finding is None:
            text = content.ratio_text
        else:
            text = format_finding_label(annotation.finding, content.coded_findings[annotation.finding])
        vertices = annotation.polylines[0]
        x, y = map(float, vertices[vertices[:, 1].argmin()])
        while y + line_height < row_count and (np.abs(anchors[:, 1] - y) < line_height * 0.99).any():
            y += line_height
        anchors = np.vstack([anchors, (x, y)])
        labels.append(
            pr.TextObject(to_long_string(text), "PIXEL", anchor_point=(x, y), anchor_point_visible=False)
        )
    return labels


def _copy_modality_lut(header: DicomMetadata, dataset: Dataset) -> None:
    """A viewer ignores an image's own lookup tables while it applies a presentation state."""
    slope, intercept = header.get_number("RescaleSlope"), header.get_number("RescaleIntercept")
    if tables := header.get_items("ModalityLUTSequence"):
        dataset.ModalityLUTSequence = [copy.deepcopy(tables[0].dataset)]
    elif slope:
        dataset.RescaleSlope = format_number_as_ds(slope)
        dataset.RescaleIntercept = format_number_as_ds(intercept or 0.0)
        dataset.RescaleType = "US"  # Unspecified.


def _copy_voi_lut(header: DicomMetadata, dataset: Dataset) -> None:
    item = Dataset()
    center, width = header.get_number("WindowCenter"), header.get_number("WindowWidth")
    if tables := header.get_items("VOILUTSequence"):
        item.VOILUTSequence = [copy.deepcopy(tables[0].dataset)]
    elif center is not None and width is not None and width >= 1:
        item.WindowCenter = format_number_as_ds(center)
        item.WindowWidth = format_number_as_ds(width)
        if header.get_code("VOILUTFunction") in _VOI_FUNCTIONS:
            item.VOILUTFunction = header.get_code("VOILUTFunction")
    if item:
        dataset.SoftcopyVOILUTSequence = [item]
