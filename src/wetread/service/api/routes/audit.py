"""Routes that list and export the audit trail."""

from dataclasses import asdict, fields
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from wetread.formats.tabular.rows import format_csv_lines
from wetread.service.api.access import create_router, set_route_policy
from wetread.service.api.routes.downloads import build_attachment_header, describe_response
from wetread.service.api.state import AppStateDependency
from wetread.service.auth.roles import Permission
from wetread.service.storage.audit import AuditAction, AuditEvent, AuditFilters

router = create_router("/api", tags=["Administration"])


class AuditBody(BaseModel):
    """One page of the audit trail, newest first."""

    events: list[AuditEvent]
    total: int = Field(description="How many events match.")
    actions: list[AuditAction] = list(AuditAction)


@router.get("/audit")
@set_route_policy(Permission.ADMINISTER, AuditAction.VIEW_AUDIT)
def list_events(filters: Annotated[AuditFilters, Query()], state: AppStateDependency) -> AuditBody:
    """List who did what to which study, and the sign-ins."""
    events, total = state.store.audit.search_events(filters)
    return AuditBody(events=events, total=total)


@router.get("/audit.csv", **describe_response("text/csv"))
@set_route_policy(Permission.ADMINISTER, AuditAction.EXPORT_AUDIT)
def export_events(filters: Annotated[AuditFilters, Query()], state: AppStateDependency) -> Response:
    """Export every matching event, oldest first. `limit` and `offset` are ignored."""
    rows = (
        asdict(event) | {"time": event.time.isoformat(timespec="seconds")}
        for event in state.store.audit.iterate_events(filters)
    )
    lines = format_csv_lines([column.name for column in fields(AuditEvent)], rows)
    return StreamingResponse(lines, headers=build_attachment_header("audit.csv"), media_type="text/csv")
