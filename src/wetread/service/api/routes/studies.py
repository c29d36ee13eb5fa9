"""Routes that add, list, fetch and delete studies."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool

from wetread.errors import WetreadError
from wetread.service.api.access import AuditDependency, create_router, set_route_policy
from wetread.service.api.schemas import (
    NextStudyBody,
    PriorStudiesBody,
    StudyBody,
    UploadBody,
    WorklistBody,
    build_study_body,
)
from wetread.service.api.state import AppState, AppStateDependency, StudyDependency, UploadedFiles
from wetread.service.auth.roles import Permission
from wetread.service.errors import NotFoundError
from wetread.service.storage.audit import AuditAction
from wetread.service.storage.store import Store
from wetread.service.storage.studies.worklist import WorklistFilters
from wetread.service.storage.study import StoredStudy, StudyKind

READING_TIMEOUT_SECONDS = 30

router = create_router("/api", tags=["Worklist"])


@router.post(
    "/studies", status_code=201, responses={202: {"model": UploadBody, "description": "Stored, not yet read"}}
)
@set_route_policy(Permission.UPLOAD, AuditAction.UPLOAD, large_body=True)
async def add_studies(
    files: UploadedFiles,
    state: AppStateDependency,
    audit: AuditDependency,
    response: Response,
    kind: StudyKind = StudyKind.CHEST,
    together: Annotated[
        bool, Query(description="The files without a Study Instance UID are one study.")
    ] = False,
    wait: Annotated[
        bool, Query(description=f"Wait up to {READING_TIMEOUT_SECONDS} s for the readings.")
    ] = True,
    settle: Annotated[float, Query(ge=0, le=600, description="Seconds to wait for further images.")] = 0,
) -> UploadBody:
    """Store files and read them. Success means that they are on disk and will be read, even after a crash."""
    result = await run_in_threadpool(state.store.add_files, files, kind, settle=settle, together=together)
    if not result.study_ids and not result.rejection_note_count:
        raise WetreadError("; ".join(result.skipped))
    audit.study_ids += result.study_ids
    if wait:
        await _wait_for_readings(state, result.study_ids)
    studies = await run_in_threadpool(_load_existing_studies, state.store, result.study_ids)
    response.status_code = 202 if any(study.is_waiting for study in studies) else 201
    return UploadBody(
        studies=list(map(build_study_body, studies)),
        stored=result.stored_count,
        duplicates=result.duplicate_count,
        skipped=list(result.skipped),
    )


async def _wait_for_readings(state: AppState, study_ids: tuple[str, ...]) -> None:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + READING_TIMEOUT_SECONDS
    for study_id in study_ids:
        while (remaining_seconds := deadline - loop.time()) > 0:
            next_save = state.worker.next_save
            if not state.store.is_waiting(study_id):
                break
            await asyncio.wait([asyncio.wrap_future(next_save)], timeout=remaining_seconds)


def _load_existing_studies(store: Store, study_ids: tuple[str, ...]) -> list[StoredStudy]:
    studies = []
    for study_id in study_ids:
        with suppress(NotFoundError):  # deleted since the upload
            studies.append(store.get_study(study_id))
    return studies


@router.get("/studies", response_model=WorklistBody)
@set_route_policy(Permission.VIEW, AuditAction.LIST)
def list_studies(filters: Annotated[WorklistFilters, Query()], state: AppStateDependency) -> Response:
    """List studies, by default the most pressing first."""

    def render_page() -> str:
        studies, total = state.store.worklist.search_studies(filters)
        counts = state.store.worklist.count_studies()
        return WorklistBody(
            studies=list(map(build_study_body, studies)), total=total, counts=counts
        ).model_dump_json()

    return Response(state.worklist_cache.get_body(filters, render_page), media_type="application/json")


@router.get("/worklist/next")
@set_route_policy(Permission.VIEW, AuditAction.VIEW)
def get_next_study(
    state: AppStateDependency,
    audit: AuditDependency,
    exclude: Annotated[list[str], Query(default_factory=list, description="Study ids to pass over.")],
    kind: StudyKind | None = None,
) -> NextStudyBody:
    """Get the most pressing open study that can be signed."""
    study = state.store.worklist.find_next_study(exclude, kind)
    if study is None:
        return NextStudyBody(study=None)
    audit.study_ids.append(study.id)
    return NextStudyBody(study=build_study_body(study))


@router.get("/studies/{study_id}")
@set_route_policy(Permission.VIEW, AuditAction.VIEW)
def get_study(study: StudyDependency) -> StudyBody:
    """Get a study with its latest reading and its reviews."""
    return build_study_body(study)


@router.get("/studies/{study_id}/priors")
@set_route_policy(Permission.VIEW, AuditAction.VIEW)
def list_prior_studies(study: StudyDependency, state: AppStateDependency) -> PriorStudiesBody:
    """List the same patient's other chest studies, the newest first."""
    return PriorStudiesBody(
        studies=list(map(build_study_body, state.store.worklist.list_prior_studies(study)))
    )


@router.post("/studies/{study_id}/delivery")
@set_route_policy(Permission.UPLOAD, AuditAction.SEND)
def retry_delivery(study_id: str, state: AppStateDependency) -> StudyBody:
    """Send the study's documents again now."""
    state.store.deliveries.retry(study_id)
    return build_study_body(state.store.get_study(study_id))


@router.delete("/studies/{study_id}", status_code=204)
@set_route_policy(Permission.DELETE, AuditAction.DELETE)
def delete_study(study_id: str, state: AppStateDependency, audit: AuditDependency) -> None:
    """Erase the study's images, drafts and reviews. Documents that were delivered are not recalled."""
    state.store.delete_study(study_id, audit.delegate_event())


@router.delete("/studies/{study_id}/images/{number}", status_code=204)
@set_route_policy(Permission.DELETE, AuditAction.DELETE)
def delete_image(
    study_id: str, number: int, version: int, state: AppStateDependency, audit: AuditDependency
) -> None:
    """Erase one image, such as another patient's. A review whose signer saw it is withdrawn."""
    audit.detail = f"image {number}"
    state.store.remove_image(study_id, number, version, audit.delegate_event())
