"""Roles, their permissions, and the principal that a request acts as."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    """The role of an account."""

    VIEWER = "viewer"
    RADIOLOGIST = "radiologist"
    SERVICE = "service"
    MONITOR = "monitor"
    ADMIN = "admin"


class Permission(StrEnum):
    """What a route requires of its caller."""

    VIEW = "view"
    UPLOAD = "upload"
    SIGN = "sign"
    EXPORT = "export"
    DELETE = "delete"
    ADMINISTER = "administer"
    METRICS = "metrics"


ROLE_PERMISSIONS = {
    Role.VIEWER: frozenset({Permission.VIEW}),
    Role.RADIOLOGIST: frozenset({Permission.VIEW, Permission.UPLOAD, Permission.SIGN}),
    Role.SERVICE: frozenset({Permission.VIEW, Permission.UPLOAD, Permission.METRICS}),
    Role.MONITOR: frozenset({Permission.METRICS}),
    Role.ADMIN: frozenset(Permission) - {Permission.SIGN},
}


@dataclass(frozen=True)
class Principal:
    """An authenticated caller.

    Attributes:
        name: The account's name, or a name in parentheses, which no account can have.
        role: None in a store without accounts, where a caller has every permission.
        has_account: False for an anonymous caller and for `WETREAD_TOKEN`.
    """

    name: str
    role: Role | None
    has_account: bool = False

    @property
    def permissions(self) -> frozenset[Permission]:
        """The permissions of `role`."""
        return frozenset(Permission) if self.role is None else ROLE_PERMISSIONS[self.role]
