"""Routes that return files: images, heat maps, drawings, documents and exports."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import PIL.Image
from fastapi import Query, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from wetread.errors import InputError, WetreadError
from wetread.formats.fhir import diagnostic_report
from wetread.formats.heatmaps import format_finding_label, heat_layer, select_outlined_heatmaps
from wetread.formats.page import report_page
from wetread.formats.sr import structured_report
from wetread.imaging import load_image
from wetread.records.base import replace_names
from wetread.records.chest import Line, Point, Reading
from wetread.service.api.access import AuditDependency, RequestAudit, create_router, set_route_policy
from wetread.service.api.state import AppStateDependency, StudyDependency
from wetread.service.auth.roles import Permission
from wetread.service.errors import NotFoundError
from wetread.service.operations.export import StudyCallback, export_archive, export_table
from wetread.service.storage.audit import AuditAction
from wetread.service.storage.store import Store
from wetread.service.storage.studies.serialization import deserialize_reading
from wetread.service.storage.study import StoredStudy, StudyKind

_HEATMAP_SIDE = 384
_MAX_SHORT_SIDE = 2048  # an image is reduced only if its short side is at least twice this

router = create_router("/api", tags=["Files"])


class OutlineBody(BaseModel):
    """The outline of one finding, on the image with the index `image`."""

    finding: str
    label: str
    is_redundant: bool = Field(description="A more specific finding has an outline in the same region.")
    image: int
    polygons: list[list[Point]]


class RatioBody(BaseModel):
    """The lines of the cardiothoracic ratio."""

    image: int
    heart: Line
    thorax: Line


class DrawingsBody(BaseModel):
    """What the latest reading marks. A point is x and y, as fractions of the image."""

    outlines: list[OutlineBody]
    ratio: RatioBody | None


def describe_response(media_type: str) -> dict[str, Any]:
    """Return the route arguments that document a response of `media_type`."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def build_attachment_header(file_name: str) -> dict[str, str]:
    """Return the header that makes a browser save the response as `file_name`."""
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}


@router.get("/studies/{study_id}/images/{number}", **describe_response("image/png"))
@set_route_policy(Permission.VIEW, AuditAction.VIEW)
def get_image(
    study: StudyDependency, number: int, side: Annotated[int, Query(ge=16, le=4096)] = 4096
) -> Response:
    """Get an image, counted from 0, in 8-bit grayscale with no side longer than `side`."""
    with _hide_stored_paths(study):
        image = load_image(
            study.get_image(number).path, "middle", side=min(side, _MAX_SHORT_SIDE)
        ).to_pillow()
    image.thumbnail((side, side))
    return _create_png_response(image)


@router.get("/studies/{study_id}/heatmaps/{finding:path}", **describe_response("image/png"))
@set_route_policy(Permission.VIEW, AuditAction.VIEW)
def get_heatmap(study: StudyDependency, finding: str) -> Response:
    """Get a transparent square, to be stretched over the image that the study's `heatmaps` names."""
    reading = _load_latest_reading(study)
    for heatmap in reading.heatmaps if reading else ():
        if heatmap.finding == finding:
            return _create_png_response(heat_layer(heatmap, _HEATMAP_SIDE, _HEATMAP_SIDE))
    raise NotFoundError("the study has no heat map of that finding")


@router.get("/studies/{study_id}/drawings")
@set_route_policy(Permission.VIEW, AuditAction.VIEW)
def get_drawings(study: StudyDependency) -> DrawingsBody:
    """Get the findings' outlines and the lines of the cardiothoracic ratio."""
    if (reading := _load_latest_reading(study)) is None:
        return DrawingsBody(outlines=[], ratio=None)
    distinct_heatmaps = select_outlined_heatmaps(reading.heatmaps, reading.all_findings)
    outlines = [
        OutlineBody(
            finding=heatmap.finding,
            label=format_finding_label(heatmap.finding, reading.all_findings[heatmap.finding]),
            is_redundant=heatmap not in distinct_heatmaps,
            image=reading.images.index(heatmap.image),
            polygons=[polygon.round(4).tolist() for polygon in heatmap.outlines],
        )
        for heatmap in reading.heatmaps
    ]
    ratio = None
    if lines := reading.ratio_lines:
        ratio = RatioBody(image=reading.images.index(lines.image), heart=lines.heart, thorax=lines.thorax)
    return DrawingsBody(outlines=outlines, ratio=ratio)


@router.get("/studies/{study_id}/sr", **describe_response("application/dicom"))
@set_route_policy(Permission.VIEW, AuditAction.DOWNLOAD)
def get_structured_report(study: StudyDependency) -> Response:
    """Get the DICOM SR, which is preliminary and unverified until the study is signed."""
    stream = io.BytesIO()
    with _hide_stored_paths(study):
        structured_report(*study.get_document_inputs()).save_as(stream, enforce_file_format=True)
    headers = build_attachment_header(f"{study.id}.dcm")
    return Response(stream.getvalue(), headers=headers, media_type="application/dicom")


@router.get("/studies/{study_id}/fhir", **describe_response("application/fhir+json"))
@set_route_policy(Permission.VIEW, AuditAction.DOWNLOAD)
def get_fhir_report(study: StudyDependency) -> Response:
    """Get the FHIR DiagnosticReport."""
    with _hide_stored_paths(study):
        return JSONResponse(
            diagnostic_report(*study.get_document_inputs()), media_type="application/fhir+json"
        )


@router.get("/studies/{study_id}/html", **describe_response("text/html"))
@set_route_policy(Permission.VIEW, AuditAction.DOWNLOAD)
def get_printable_report(study: StudyDependency) -> Response:
    """Get the report as one self-contained page."""
    with _hide_stored_paths(study):
        return Response(report_page(*study.get_document_inputs()), media_type="text/html")


@router.get("/export.csv", **describe_response("text/csv"))
@set_route_policy(Permission.EXPORT, AuditAction.EXPORT)
def export_reviewed_table(
    state: AppStateDependency, audit: AuditDependency, kind: StudyKind = StudyKind.CHEST
) -> Response:
    """Export the reviewed studies, for `wetread train` and `calibrate` on the service's own machine."""
    audit.detail = "export.csv"
    lines = export_table(state.store, kind, _create_export_auditor(state.store, audit))
    return StreamingResponse(lines, headers=build_attachment_header("reviewed.csv"), media_type="text/csv")


@router.get("/export.zip", **describe_response("application/zip"))
@set_route_policy(Permission.EXPORT, AuditAction.EXPORT)
def export_reviewed_archive(
    state: AppStateDependency, audit: AuditDependency, kind: StudyKind = StudyKind.CHEST
) -> Response:
    """Export the same table with its images, de-identified by the basic profile of DICOM PS3.15."""
    audit.detail = "export.zip"
    chunks = export_archive(state.store, kind, _create_export_auditor(state.store, audit))
    return StreamingResponse(
        chunks, headers=build_attachment_header("reviewed.zip"), media_type="application/zip"
    )


def _create_export_auditor(store: Store, audit: RequestAudit) -> StudyCallback:
    return lambda study: store.audit.record_events([audit.build_event(study.id)])


def _load_latest_reading(study: StoredStudy) -> Reading | None:
    if study.kind is not StudyKind.CHEST or not study.record:
        return None
    file_names = {image.path.name: image.path.name for image in study.images}
    return deserialize_reading(study.record, study.readings[-1].drawings, file_names)


@contextmanager
def _hide_stored_paths(study: StoredStudy) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        names = {str(path): name for path, name in study.image_names.items()}
        raise WetreadError(replace_names(str(error), names)) from None


def _create_png_response(image: PIL.Image.Image) -> Response:
    stream = io.BytesIO()
    image.save(stream, "PNG", compress_level=1)
    return Response(stream.getvalue(), media_type="image/png")
