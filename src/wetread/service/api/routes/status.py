"""Routes that report the service's health, metrics, quality and configuration."""

from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from wetread.observations import FINDINGS, OTHER_FINDINGS, SEVERITY, SUBTYPES
from wetread.service.api.access import Access, create_router, set_route_policy
from wetread.service.api.schemas import MAX_TEXT_LENGTH
from wetread.service.api.state import AppStateDependency
from wetread.service.auth.roles import Permission
from wetread.service.storage.studies.quality import QualityReport, compute_quality_report

router = create_router(tags=["Status"])


@router.get("/health")
@set_route_policy(Access.PUBLIC, None)
def check_health(state: AppStateDependency) -> dict[str, str]:
    """Respond with 200 while the service can store images, and with 507 once its disk is too full."""
    state.store.files.check_capacity()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
@set_route_policy(Permission.METRICS, None)
def get_metrics(state: AppStateDependency) -> Response:
    """Get the Prometheus metrics."""
    return PlainTextResponse(state.metrics.render_text(), media_type="text/plain; version=0.0.4")


@router.get("/api/quality")
@set_route_policy(Access.ANY_ROLE, None)
def get_quality(state: AppStateDependency, weeks: Annotated[int, Query(ge=1, le=520)] = 26) -> QualityReport:
    """Get the figures of the last `weeks` weeks, and their drift from the first four."""
    return compute_quality_report(state.store.database, weeks)


@router.get("/api/about")
@set_route_policy(Access.ANY_ROLE, None)
def describe_service(state: AppStateDependency) -> dict[str, Any]:
    """Get the models, the limits and the findings, the most severe first."""
    return {
        "models": {kind: batcher.model.identity for kind, batcher in state.worker.batchers.items()},
        "findings": sorted(FINDINGS, key=lambda name: -SEVERITY[name]),
        "other_findings": OTHER_FINDINGS,
        "subtypes": SUBTYPES,
        "max_upload": state.max_upload_bytes,
        "max_text": MAX_TEXT_LENGTH,
        "max_queue": state.store.max_queue,
        "retention_days": state.options.retention_days,
    }
