"""Routes that respond at once and store nothing: read, caption and label."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from wetread.errors import RefusedError, WetreadError
from wetread.imaging import Study
from wetread.language.labeler import Label, label
from wetread.service.api.access import create_router, set_route_policy
from wetread.service.api.schemas import MAX_TEXT_LENGTH, CaptionRecord, ReadingRecord
from wetread.service.api.state import AppState, AppStateDependency, UploadedFiles
from wetread.service.auth.roles import Permission
from wetread.service.errors import BusyError
from wetread.service.storage.audit import AuditAction
from wetread.service.storage.studies.headers import read_image_header, sanitize_line
from wetread.service.storage.studies.serialization import build_public_record
from wetread.service.storage.study import StudyKind

MAX_WAITING_REQUESTS = 256

router = create_router("/api", tags=["Read without storing"])


class LabelRequest(BaseModel):
    """A report to label."""

    text: str = Field(max_length=MAX_TEXT_LENGTH, examples=["No pneumothorax. Small left effusion."])


class LabelsBody(BaseModel):
    """The label of each observation that a report mentions."""

    labels: dict[str, Label]


@router.post("/read", response_model=ReadingRecord)
@set_route_policy(Permission.UPLOAD, AuditAction.READ, large_body=True)
async def read_study(files: UploadedFiles, state: AppStateDependency) -> JSONResponse:
    """Get findings, a draft and a priority for one chest study, or the reason why it was not read."""
    return await _read_files(state, StudyKind.CHEST, files)


@router.post("/caption", response_model=CaptionRecord)
@set_route_policy(Permission.UPLOAD, AuditAction.READ, large_body=True)
async def caption_figure(files: UploadedFiles, state: AppStateDependency) -> JSONResponse:
    """Get concepts and a caption for one figure, or for the middle slice of one series."""
    return await _read_files(state, StudyKind.FIGURE, files)


@router.post("/label")
@set_route_policy(Permission.UPLOAD, AuditAction.READ)
def label_text(request: LabelRequest) -> LabelsBody:
    """Get the observations that a report mentions, with the character spans of the evidence."""
    return LabelsBody(labels=label(request.text))


async def _read_files(state: AppState, kind: StudyKind, files: list[tuple[str, BinaryIO]]) -> JSONResponse:
    batcher = state.worker.batchers[kind]
    if batcher.queue_length >= MAX_WAITING_REQUESTS:
        raise BusyError(f"{MAX_WAITING_REQUESTS} requests are waiting for the model; try again later")
    names: dict[Path, str] = {}

    def receive_study() -> Study:
        study_uids = {}
        for name, stream in files:
            path, _ = state.store.files.receive_file(stream, durable=False)
            names[path] = sanitize_line(name)
            with suppress(RefusedError):  # not an image, such as the study's SR
                study_uids[path] = read_image_header(path, name).study_uid
        distinct_uids = set(study_uids.values()) - {""}
        if len(distinct_uids) > 1:
            raise WetreadError(f"the files belong to {len(distinct_uids)} studies; send them to /api/studies")
        paths = tuple(study_uids or names)
        return Study(distinct_uids.pop() if distinct_uids else names[paths[0]], paths)

    try:
        (future,) = batcher.submit_studies([await run_in_threadpool(receive_study)])
        reading = await asyncio.wrap_future(future)
    finally:
        for path in names:
            path.unlink(missing_ok=True)
    return JSONResponse(build_public_record(reading, names))
