"""Each route's access policy: who may call it, what is audited, and how large its body may be."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.types import Message

from wetread.service.api.state import AppState, get_app_state
from wetread.service.auth.authenticator import ANONYMOUS_NAME
from wetread.service.auth.roles import Permission, Principal
from wetread.service.errors import AccessDeniedError, AuthenticationError, RateLimitError
from wetread.service.storage.audit import AuditAction, AuditEvent, AuditOutcome
from wetread.service.storage.studies.headers import sanitize_line

MAX_JSON_BYTES = 2**20
BACKGROUND_HEADER = "X-Wetread-Background"  # marks a request that is not user activity

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Any])


class Access(Enum):
    """The requirements that are not a `Permission`."""

    PUBLIC = auto()
    ANY_ROLE = auto()


@dataclass(frozen=True)
class RoutePolicy:
    """See `set_route_policy`."""

    requirement: Permission | Access
    audit_action: AuditAction | None
    large_body: bool


def set_route_policy(
    requirement: Permission | Access, audit_action: AuditAction | None, large_body: bool = False
) -> Callable[[_Endpoint], _Endpoint]:
    """Declare an endpoint's policy. A router from `create_router` rejects an endpoint without one.

    Args:
        requirement: What the caller needs.
        audit_action: What the audit trail records. None is only for routes that touch no patient data.
        large_body: Whether the body's limit is the upload limit, not `MAX_JSON_BYTES`.

    Returns:
        A decorator, to be placed below the router's.
    """

    def attach_policy(endpoint: _Endpoint) -> _Endpoint:
        endpoint.__dict__["policy"] = RoutePolicy(requirement, audit_action, large_body)
        return endpoint

    return attach_policy


@dataclass
class RequestAudit:
    """What the audit trail will record of one request. Its endpoint may add to it.

    Attributes:
        action: The route's audit action.
        address: The client's IP address.
        study_ids: One event is recorded for each; a `study_id` path parameter is the default.
        principal: The caller, or None on a public route.
        detail: Free text, which must contain no patient data.
        outcome: The outcome if the endpoint does not raise.
    """

    action: AuditAction | None
    address: str
    study_ids: list[str]
    principal: Principal | None = None
    detail: str = ""
    outcome: AuditOutcome = AuditOutcome.OK
    _is_delegated: bool = field(default=False, init=False)

    def build_event(self, study_id: str | None) -> AuditEvent:
        """Return this request's event for the study `study_id`."""
        assert self.action is not None
        return AuditEvent(
            user=sanitize_line(self.principal.name) if self.principal else ANONYMOUS_NAME,
            role=self.principal.role if self.principal else None,
            action=self.action,
            study=study_id and sanitize_line(study_id),
            outcome=self.outcome,
            address=self.address,
            detail=sanitize_line(self.detail),
        )

    def delegate_event(self) -> AuditEvent:
        """Return the event of success, which the store then records in the transaction of the change."""
        self._is_delegated = True
        return self.build_event(self.study_ids[0])

    def get_pending_events(self) -> list[AuditEvent]:
        """Return the events that the store has not recorded."""
        if self.action is None or (self._is_delegated and self.outcome is AuditOutcome.OK):
            return []
        return list(map(self.build_event, self.study_ids)) or [self.build_event(None)]


class ProtectedRoute(APIRoute):
    """A route that applies its endpoint's policy before the request body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Wrap FastAPI's handler in authentication, authorization, the size limit and auditing."""
        handler = super().get_route_handler()
        policy = getattr(self.endpoint, "policy", None)
        if not isinstance(policy, RoutePolicy):
            raise TypeError(f"the endpoint of {self.path} has no @set_route_policy")

        async def handle_request(request: Request) -> Response:
            return await _apply_policy(policy, request, handler)

        return handle_request


def create_router(prefix: str = "", *, tags: list[str | Enum]) -> APIRouter:
    """Return a router of `ProtectedRoute`s under `prefix`, listed under `tags` in the API's description."""
    return APIRouter(prefix=prefix, tags=tags, route_class=ProtectedRoute)


def get_bearer_token(request: Request) -> str:
    """Return the bearer token of `request`, or an empty string."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _apply_policy(
    policy: RoutePolicy, request: Request, handler: Callable[[Request], Awaitable[Response]]
) -> Response:
    state = await get_app_state(request)
    study_ids = [request.path_params["study_id"]] if "study_id" in request.path_params else []
    audit = RequestAudit(policy.audit_action, request.client.host if request.client else "", study_ids)
    request.state.audit = audit
    if policy.requirement is not Access.PUBLIC:
        is_user_activity = BACKGROUND_HEADER not in request.headers
        audit.principal = state.authenticator.authenticate(get_bearer_token(request), is_user_activity)
    try:
        _authorize_request(audit.principal, policy.requirement)
        return await handler(
            _limit_body(request, state.max_upload_bytes if policy.large_body else MAX_JSON_BYTES)
        )
    except Exception as error:
        is_denied = isinstance(error, AccessDeniedError | AuthenticationError | RateLimitError)
        audit.outcome = AuditOutcome.DENIED if is_denied else AuditOutcome.FAILED
        raise
    finally:
        await _record_audit(state, audit)


def _authorize_request(principal: Principal | None, requirement: Permission | Access) -> None:
    if isinstance(requirement, Permission):
        assert principal is not None
        if requirement not in principal.permissions:
            raise AccessDeniedError(
                f"the role {principal.role} does not have the permission {requirement.value!r}"
            )


def _limit_body(request: Request, max_bytes: int) -> Request:
    error = HTTPException(413, f"the request is larger than {max_bytes / 2**20:g} MiB")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise error
    received_bytes = 0

    async def receive_message() -> Message:  # a chunked request has no Content-Length
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:
            raise error
        return message

    return Request(request.scope, receive_message)


async def _record_audit(state: AppState, audit: RequestAudit) -> None:
    if events := [event for event in audit.get_pending_events() if not state.store.audit.is_repeat(event)]:
        await run_in_threadpool(state.store.audit.record_events, events)


async def _get_audit(request: Request) -> RequestAudit:
    audit: RequestAudit = request.state.audit
    return audit


AuditDependency = Annotated[RequestAudit, Depends(_get_audit)]


async def _get_principal(audit: AuditDependency) -> Principal:
    assert audit.principal is not None
    return audit.principal


PrincipalDependency = Annotated[Principal, Depends(_get_principal)]
