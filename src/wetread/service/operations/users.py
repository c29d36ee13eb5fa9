"""The functions of `wetread users`. They work while the service runs, and take effect at once."""

import os
from pathlib import Path

from wetread.errors import WetreadError
from wetread.service.auth.roles import Role
from wetread.service.storage.accounts import User
from wetread.service.storage.audit import COMMAND_LINE_USER, AuditAction, AuditEvent
from wetread.service.storage.store import Store, open_existing_store


def add_user(data: str | os.PathLike[str], name: str, role: Role | str, password: str | None = None) -> User:
    """Create an account. Once a store has one, every request needs one.

    Args:
        data: The store's directory, which is created if it does not exist.
        name: The sign-in name, which also signs the account's reviews.
        role: "viewer", "radiologist", "service", "monitor" or "admin".
        password: At least 8 characters. Without one, the account can use only API tokens.

    Returns:
        The new account.

    Raises:
        WetreadError: If the name is taken, or an argument is invalid.
    """
    role = _parse_role(role)
    with Store(Path(data), exclusive=False) as store:
        user = store.accounts.add_user(name, role, password)
        _record_change(store, f"{name}: added as {role}")
    return user


def list_users(data: str | os.PathLike[str]) -> list[User]:
    """List the accounts of a store.

    Args:
        data: The store's directory.

    Returns:
        The accounts, ordered by name.

    Raises:
        InputError: If `data` is not a store.
    """
    with open_existing_store(data) as store:
        return store.accounts.list_users()


def update_user(
    data: str | os.PathLike[str],
    name: str,
    *,
    role: Role | str | None = None,
    disabled: bool | None = None,
    password: str | None = None,
) -> User:
    """Change an account. An argument of None leaves its field unchanged.

    Args:
        data: The store's directory.
        name: The account.
        role: Its new role.
        disabled: Whether it is disabled. Disabling ends its sessions and suspends its tokens.
        password: Its new password, which ends its sessions.

    Returns:
        The changed account.

    Raises:
        WetreadError: If there is no such store or account, or an argument is invalid.
    """
    role = None if role is None else _parse_role(role)
    with open_existing_store(data) as store:
        user = store.accounts.update_user(name, role=role, disabled=disabled, password=password)
        _record_change(store, describe_changes(name, role, disabled, password))
    return user


def create_token(data: str | os.PathLike[str], name: str, label: str = "") -> str:
    """Create an API token that acts as an account.

    Args:
        data: The store's directory.
        name: The account.
        label: What the token is for.

    Returns:
        The token, which cannot be retrieved again.

    Raises:
        WetreadError: If there is no such store or account.
    """
    with open_existing_store(data) as store:
        token_id, token = store.accounts.create_token(name, label)
        _record_change(store, f"{name}: created token {token_id}")
    return token


def revoke_token(data: str | os.PathLike[str], name: str, token_id: int) -> None:
    """Revoke an API token.

    Args:
        data: The store's directory.
        name: The account.
        token_id: The token's id, as `list_users` gives it.

    Raises:
        WetreadError: If there is no such store, account or token.
    """
    with open_existing_store(data) as store:
        store.accounts.revoke_token(name, token_id)
        _record_change(store, f"{name}: revoked token {token_id}")


def describe_changes(name: str, role: Role | None, disabled: bool | None, password: str | None) -> str:
    """Return the audit detail of a change to the account `name`. It does not contain the password."""
    changes = []
    if role is not None:
        changes.append(f"role set to {role}")
    if disabled is not None:
        changes.append("disabled" if disabled else "enabled")
    if password is not None:
        changes.append("changed password")
    return f"{name}: {', '.join(changes) or 'no change'}"


def _parse_role(role: str) -> Role:
    try:
        return Role(role)
    except ValueError:
        raise WetreadError(f"role must be one of {', '.join(Role)}; got {role!r}") from None


def _record_change(store: Store, detail: str) -> None:
    store.audit.record_events(
        [AuditEvent(user=COMMAND_LINE_USER, action=AuditAction.CHANGE_USER, detail=detail)]
    )
