"""Accounts, their Argon2 password hashes and their hashed API tokens."""

import hashlib
import re
import secrets
import sqlite3
import threading
import time
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from wetread.errors import WetreadError
from wetread.service.auth.roles import Role
from wetread.service.errors import AccessDeniedError, ConflictError, NotFoundError
from wetread.service.storage.database import Database, to_datetime

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024

_NAME_PATTERN = re.compile(r"\w[\w .,@+'\u2019-]{0,63}(?<! )")
_PASSWORD_HASHER = PasswordHasher()
_HASHING_SEMAPHORE = threading.Semaphore(2)  # each hash needs 64 MiB of memory


@dataclass(frozen=True)
class ApiToken:
    """An API token's metadata. Only a digest of the token itself is stored."""

    id: int
    label: str
    created: datetime


@dataclass(frozen=True)
class User:
    """An account. Its sessions are valid only while `generation` is unchanged."""

    name: str
    role: Role
    disabled: bool
    created: datetime
    single_sign_on: bool
    has_password: bool
    tokens: tuple[ApiToken, ...]
    generation: int = field(repr=False)


@dataclass(frozen=True)
class Accounts:
    """The store's accounts. Names are case-insensitive. An account can be disabled but not deleted."""

    database: Database

    def has_users(self) -> bool:
        """Return whether any account exists, disabled or not."""
        with self.database.read() as db:
            return db.execute("SELECT 1 FROM users LIMIT 1").fetchone() is not None

    def list_users(self) -> list[User]:
        """Return all accounts, ordered by name."""
        with self.database.read() as db:
            rows = db.execute("SELECT * FROM users ORDER BY folded_name").fetchall()
            return [_load_user(db, row) for row in rows]

    def find_user(self, name: str) -> User | None:
        """Return the account `name`, or None."""
        with self.database.read() as db:
            row = _find_row(db, name)
            return _load_user(db, row) if row else None

    def add_user(self, name: str, role: Role, password: str | None = None) -> User:
        """Create an account.

        Args:
            name: The sign-in name, which also signs the account's reviews.
            role: Its role.
            password: Without one, the account can use only API tokens.

        Returns:
            The new account.

        Raises:
            ConflictError: If the name is taken.
            WetreadError: If `name` or `password` is invalid.
        """
        password_hash = None if password is None else _hash_password(password)
        with self.database.write() as db:
            _insert_user(db, name, role, password_hash, None)
            return _load_user(db, _get_row(db, name))

    def update_user(
        self,
        name: str,
        *,
        role: Role | None = None,
        disabled: bool | None = None,
        password: str | None = None,
        keep_admin: bool = False,
    ) -> User:
        """Change an account. An argument of None leaves its field unchanged.

        Args:
            name: The account.
            role: Its new role.
            disabled: Whether it is disabled. Disabling ends its sessions and suspends its tokens.
            password: Its new password, which ends its sessions.
            keep_admin: Whether to reject a change that removes the last enabled admin.

        Returns:
            The changed account.

        Raises:
            NotFoundError: If there is no such account.
            ConflictError: If `keep_admin` rejects the change.
            WetreadError: If `password` is invalid.
        """
        password_hash = None if password is None else _hash_password(password)
        ends_sessions = bool(disabled or password_hash)
        with self.database.write() as db:
            had_admin = _has_admin(db)
            db.execute(
                "UPDATE users SET role = coalesce(?, role), disabled = coalesce(?, disabled),"
                " password_hash = coalesce(?, password_hash), generation = generation + ? WHERE key = ?",
                (role, disabled, password_hash, ends_sessions, _get_row(db, name)["key"]),
            )
            if keep_admin and had_admin and not _has_admin(db):
                raise ConflictError(f"{name!r} is the last enabled admin; add another admin first")
            return _load_user(db, _get_row(db, name))

    def verify_password(self, name: str, password: str) -> User | None:
        """Return the enabled account `name` if `password` is its password, or else None."""
        with self.database.read() as db:
            row = _find_row(db, name)
            user = _load_user(db, row) if row else None
        with _HASHING_SEMAPHORE:
            if row is None or row["password_hash"] is None:
                _PASSWORD_HASHER.hash("")  # the response time must not reveal which accounts exist
                return None
            try:
                _PASSWORD_HASHER.verify(row["password_hash"], _normalize_password(password))
            except VerifyMismatchError:
                return None
        return None if row["disabled"] else user

    def synchronize_user(self, subject: str, name: str, role: Role | None) -> User:
        """Create or update the account of a single sign-on identity.

        Args:
            subject: The provider's issuer and subject, which identify the account.
            name: The name for a new account. An existing account keeps its name.
            role: The role that the provider's claims map to, or None if they map to none.

        Returns:
            The account.

        Raises:
            AccessDeniedError: If `role` is None, which also revokes the account's tokens, or it is disabled.
            ConflictError: If another account has the name.
        """
        if role is None:
            with self.database.write() as db:
                db.execute("UPDATE users SET generation = generation + 1 WHERE subject = ?", (subject,))
                db.execute(
                    "DELETE FROM tokens WHERE user = (SELECT key FROM users WHERE subject = ?)", (subject,)
                )
            raise AccessDeniedError(f"{name!r} is in no group that has a role in wetread")
        with self.database.write() as db:
            if not db.execute("UPDATE users SET role = ? WHERE subject = ?", (role, subject)).rowcount:
                _insert_user(db, name, role, None, subject)
            user = _load_user(db, db.execute("SELECT * FROM users WHERE subject = ?", (subject,)).fetchone())
            if user.disabled:
                raise AccessDeniedError(f"the account {user.name!r} is disabled")
            return user

    def create_token(self, name: str, label: str = "") -> tuple[int, str]:
        """Create an API token for the account `name`.

        Returns:
            The token's id and the token, which cannot be retrieved later.

        Raises:
            NotFoundError: If there is no such account.
        """
        token = f"wetread_{secrets.token_urlsafe(32)}"
        with self.database.write() as db:
            cursor = db.execute(
                "INSERT INTO tokens (user, digest, label, created) VALUES (?, ?, ?, ?)",
                (_get_row(db, name)["key"], hash_token(token), label, time.time()),
            )
        assert cursor.lastrowid is not None
        return cursor.lastrowid, token

    def revoke_token(self, name: str, token_id: int) -> None:
        """Delete the API token `token_id` of the account `name`.

        Raises:
            NotFoundError: If the account or the token does not exist.
        """
        with self.database.write() as db:
            user = _load_user(db, _get_row(db, name))
            if token_id not in (token.id for token in user.tokens):
                raise NotFoundError(f"the account {name!r} has no token {token_id}")
            db.execute("DELETE FROM tokens WHERE key = ?", (token_id,))

    def verify_token(self, token: str) -> User | None:
        """Return the enabled account that owns the API `token`, or None."""
        with self.database.read() as db:
            row = db.execute(
                "SELECT users.* FROM tokens JOIN users ON users.key = user WHERE digest = ? AND NOT disabled",
                (hash_token(token),),
            ).fetchone()
            return _load_user(db, row) if row else None


def hash_token(token: str) -> str:
    """Return the SHA-256 digest of `token`. A 256-bit random token needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


def fold_name(name: str) -> str:
    """Return the form in which account names are compared."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _normalize_password(password: str) -> str:
    return unicodedata.normalize("NFKC", password)


def _hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        limits = f"{MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH}"
        raise WetreadError(f"the password must have {limits} characters; got {len(password)}")
    with _HASHING_SEMAPHORE:
        return _PASSWORD_HASHER.hash(_normalize_password(password))


def _insert_user(
    db: sqlite3.Connection, name: str, role: Role, password_hash: str | None, subject: str | None
) -> None:
    name = unicodedata.normalize("NFC", name)
    if not _NAME_PATTERN.fullmatch(name):
        raise WetreadError(f"an account name has 1 to 64 letters, digits, spaces or .,@+'-; got {name!r}")
    if _find_row(db, name):
        raise ConflictError(f"an account named {name!r} already exists")
    db.execute(
        "INSERT INTO users (name, folded_name, role, password_hash, subject, created)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (name, fold_name(name), role, password_hash, subject, time.time()),
    )


def _has_admin(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM users WHERE role = ? AND NOT disabled", (Role.ADMIN,)).fetchall())


def _find_row(db: sqlite3.Connection, name: str) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute(
        "SELECT * FROM users WHERE folded_name = ?", (fold_name(name),)
    ).fetchone()
    return row


def _get_row(db: sqlite3.Connection, name: str) -> sqlite3.Row:
    if (row := _find_row(db, name)) is None:
        raise NotFoundError(f"there is no account named {name!r}")
    return row


def _load_user(db: sqlite3.Connection, row: sqlite3.Row) -> User:
    token_rows = db.execute("SELECT key, label, created FROM tokens WHERE user = ?", (row["key"],))
    return User(
        name=row["name"],
        role=Role(row["role"]),
        disabled=bool(row["disabled"]),
        created=to_datetime(row["created"]),
        single_sign_on=row["subject"] is not None,
        has_password=row["password_hash"] is not None,
        tokens=tuple(ApiToken(key, label, to_datetime(created)) for key, label, created in token_rows),
        generation=row["generation"],
    )
