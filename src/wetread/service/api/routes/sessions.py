"""Routes that sign users in and out, by password or by OpenID Connect."""

from urllib.parse import quote

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ConfigDict, Field

from wetread.errors import WetreadError
from wetread.service.api.access import (
    Access,
    AuditDependency,
    PrincipalDependency,
    create_router,
    get_bearer_token,
    set_route_policy,
)
from wetread.service.api.state import AppState, AppStateDependency
from wetread.service.auth.authenticator import AuthenticationMode, create_principal
from wetread.service.auth.oidc import OidcClient
from wetread.service.auth.roles import Permission, Principal, Role
from wetread.service.errors import AuthenticationError, NotFoundError
from wetread.service.storage.accounts import MAX_PASSWORD_LENGTH
from wetread.service.storage.audit import AuditAction, AuditOutcome

router = create_router("/api", tags=["Sessions"])


class SignInOptionsBody(BaseModel):
    """How a user can sign in."""

    mode: AuthenticationMode
    oidc: bool


class SignInRequest(BaseModel):
    """Either `name` and `password`, or the `ticket` that single sign-on gave the page."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("", max_length=256)
    password: str = Field("", max_length=MAX_PASSWORD_LENGTH)
    ticket: str = Field("", max_length=256)


class PasswordChangeRequest(BaseModel):
    """The caller's current and new password."""

    current_password: str = Field(max_length=MAX_PASSWORD_LENGTH)
    new_password: str = Field(max_length=MAX_PASSWORD_LENGTH)


class SessionBody(BaseModel):
    """The caller. `name` is null without an account."""

    name: str | None
    role: Role | None
    permissions: list[Permission]
    idle_timeout: float | None = Field(description="Seconds without activity after which a session ends.")


class NewSessionBody(SessionBody):
    """A new session. Send `token` as `Authorization: Bearer TOKEN`."""

    token: str


@router.get("/sign-in")
@set_route_policy(Access.PUBLIC, None)
def get_sign_in_options(state: AppStateDependency) -> SignInOptionsBody:
    """Get what the service requires: nothing, the shared token, or an account."""
    return SignInOptionsBody(mode=state.authenticator.get_mode(), oidc=state.oidc is not None)


@router.post("/session", status_code=201)
@set_route_policy(Access.PUBLIC, AuditAction.SIGN_IN)
def sign_in(request: SignInRequest, state: AppStateDependency, audit: AuditDependency) -> NewSessionBody:
    """Start a session. After five failures for an account, it responds with 429 for up to five minutes."""
    if request.ticket:
        audit.detail = "single sign-on ticket"
        user = state.authenticator.redeem_ticket(request.ticket)
    else:
        # An unknown name is not recorded, because it may be a password typed into the wrong field.
        if claimed_user := state.store.accounts.find_user(request.name):
            audit.principal = create_principal(claimed_user)
        audit.detail = "password" if claimed_user else "unknown account"
        user = state.authenticator.verify_password(request.name, request.password, audit.address)
    audit.principal = create_principal(user)
    session = get_session(state, audit.principal)
    return NewSessionBody(**session.model_dump(), token=state.authenticator.start_session(user))


@router.get("/session")
@set_route_policy(Access.ANY_ROLE, None)
def get_session(state: AppStateDependency, principal: PrincipalDependency) -> SessionBody:
    """Get the caller's name, role and permissions."""
    return SessionBody(
        name=principal.name if principal.has_account else None,
        role=principal.role,
        permissions=[permission for permission in Permission if permission in principal.permissions],
        idle_timeout=state.authenticator.idle_seconds if principal.has_account else None,
    )


@router.delete("/session", status_code=204)
@set_route_policy(Access.ANY_ROLE, AuditAction.SIGN_OUT)
def sign_out(request: Request, state: AppStateDependency) -> None:
    """End the caller's session."""
    state.authenticator.end_session(get_bearer_token(request))


@router.post("/session/password", status_code=204)
@set_route_policy(Access.ANY_ROLE, AuditAction.CHANGE_USER)
def change_password(
    request: PasswordChangeRequest,
    state: AppStateDependency,
    principal: PrincipalDependency,
    audit: AuditDependency,
) -> None:
    """Change the caller's password, which ends all the account's sessions."""
    audit.detail = f"{principal.name}: changed password"
    try:
        state.authenticator.verify_password(principal.name, request.current_password, audit.address)
    except AuthenticationError:
        raise WetreadError("current_password is wrong") from None
    state.store.accounts.update_user(principal.name, password=request.new_password)


@router.get("/oidc/login", status_code=302, response_class=RedirectResponse)
@set_route_policy(Access.PUBLIC, None)
async def start_single_sign_on(request: Request, state: AppStateDependency) -> Response:
    """Redirect the browser to the OpenID Connect provider."""
    try:
        return await _get_oidc_client(state).start_sign_in(
            request, str(request.url_for("finish_single_sign_on"))
        )
    except AuthenticationError as error:
        return _redirect_to_page("error", str(error))


@router.get("/oidc/callback", status_code=302, response_class=RedirectResponse)
@set_route_policy(Access.PUBLIC, AuditAction.SIGN_IN)
async def finish_single_sign_on(
    request: Request, state: AppStateDependency, audit: AuditDependency
) -> Response:
    """Redirect the browser to the page, with a ticket or an error in the URL's fragment."""
    client = _get_oidc_client(state)
    try:
        identity = await client.finish_sign_in(request)
        audit.principal = Principal(identity.name, identity.role)
        user = await run_in_threadpool(
            state.store.accounts.synchronize_user, identity.subject, identity.name, identity.role
        )
    except WetreadError as error:
        audit.outcome, audit.detail = AuditOutcome.DENIED, str(error)
        return _redirect_to_page("error", str(error))
    audit.principal, audit.detail = create_principal(user), "single sign-on"
    return _redirect_to_page("ticket", state.authenticator.create_ticket(user))


def _get_oidc_client(state: AppState) -> OidcClient:
    if state.oidc is None:
        raise NotFoundError("single sign-on is not configured")
    return state.oidc


def _redirect_to_page(name: str, value: str) -> Response:
    """Use a relative URL, which also works behind a reverse proxy with a path prefix."""
    return RedirectResponse(f"../../#{name}={quote(value, safe='')}", 302)
