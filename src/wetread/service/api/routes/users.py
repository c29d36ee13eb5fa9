"""Routes that manage accounts and API tokens."""

from pydantic import BaseModel, ConfigDict, Field

from wetread.errors import WetreadError
from wetread.service.api.access import AuditDependency, create_router, set_route_policy
from wetread.service.api.state import AppStateDependency
from wetread.service.auth.roles import Permission, Role
from wetread.service.operations.users import describe_changes
from wetread.service.storage.accounts import MAX_PASSWORD_LENGTH, User
from wetread.service.storage.audit import AuditAction
from wetread.service.storage.studies.headers import sanitize_line

router = create_router("/api/users", tags=["Administration"])


class NewUserRequest(BaseModel):
    """A new account. Without a password it can use only API tokens."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=64)
    role: Role
    password: str | None = Field(None, max_length=MAX_PASSWORD_LENGTH)


class UserChangeRequest(BaseModel):
    """The fields of an account to change."""

    model_config = ConfigDict(extra="forbid")

    role: Role | None = None
    disabled: bool | None = None
    password: str | None = Field(None, max_length=MAX_PASSWORD_LENGTH)


class TokenRequest(BaseModel):
    """A new API token. `label` says what it is for."""

    label: str = Field("", max_length=100)


class UsersBody(BaseModel):
    """All accounts."""

    users: list[User]


class NewTokenBody(BaseModel):
    """A new API token. It cannot be retrieved again."""

    id: int
    token: str


@router.get("")
@set_route_policy(Permission.ADMINISTER, AuditAction.LIST_USERS)
def list_users(state: AppStateDependency) -> UsersBody:
    """List the accounts and the ids of their tokens."""
    return UsersBody(users=state.store.accounts.list_users())


@router.post("", status_code=201)
@set_route_policy(Permission.ADMINISTER, AuditAction.CHANGE_USER)
def add_user(request: NewUserRequest, state: AppStateDependency, audit: AuditDependency) -> User:
    """Create an account. Once the first exists, every request needs one."""
    audit.detail = f"{request.name}: added as {request.role}"
    if not state.store.accounts.has_users() and (request.role is not Role.ADMIN or request.password is None):
        raise WetreadError("the first account must be an admin with a password, so that it can add others")
    return state.store.accounts.add_user(request.name, request.role, request.password)


@router.patch("/{name}")
@set_route_policy(Permission.ADMINISTER, AuditAction.CHANGE_USER)
def update_user(
    name: str, request: UserChangeRequest, state: AppStateDependency, audit: AuditDependency
) -> User:
    """Change an account's role or password, or disable or enable it."""
    audit.detail = describe_changes(name, **request.model_dump())
    return state.store.accounts.update_user(name, **request.model_dump(), keep_admin=True)


@router.post("/{name}/tokens", status_code=201)
@set_route_policy(Permission.ADMINISTER, AuditAction.CHANGE_USER)
def create_token(
    name: str, state: AppStateDependency, audit: AuditDependency, request: TokenRequest | None = None
) -> NewTokenBody:
    """Create an API token that acts as the account."""
    token_id, token = state.store.accounts.create_token(name, sanitize_line(request.label) if request else "")
    audit.detail = f"{name}: created token {token_id}"
    return NewTokenBody(id=token_id, token=token)


@router.delete("/{name}/tokens/{token_id}", status_code=204)
@set_route_policy(Permission.ADMINISTER, AuditAction.CHANGE_USER)
def revoke_token(name: str, token_id: int, state: AppStateDependency, audit: AuditDependency) -> None:
    """Revoke an API token."""
    audit.detail = f"{name}: revoked token {token_id}"
    state.store.accounts.revoke_token(name, token_id)
