"""Turns credentials into a `Principal`, and manages sign-in sessions."""

import hmac
import math
import secrets
import threading
import time
from dataclasses import dataclass
from enum import StrEnum

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from wetread.service.auth.roles import Principal, Role
from wetread.service.errors import AuthenticationError, RateLimitError
from wetread.service.storage.accounts import Accounts, User, fold_name, hash_token

ANONYMOUS_NAME = "(anonymous)"
SHARED_TOKEN_NAME = "(WETREAD_TOKEN)"

MAX_SESSION_SECONDS = 12 * 3600
TICKET_SECONDS = 60

_ACCOUNT_LIMIT = RateLimitItemPerMinute(5, 5, namespace="account")  # 5 failures in 5 minutes
_ADDRESS_LIMIT = RateLimitItemPerMinute(50, 5, namespace="address")


class AuthenticationMode(StrEnum):
    """What a request needs: nothing, the shared token, or an account."""

    OPEN = "open"
    TOKEN = "token"
    ACCOUNTS = "accounts"


@dataclass
class _Session:
    user_name: str
    generation: int
    idle_deadline: float
    final_deadline: float

    def is_expired(self) -> bool:
        return time.time() >= min(self.idle_deadline, self.final_deadline)


class Authenticator:
    """Authenticates requests. Sessions are held in memory, so a restart signs everybody out.

    Args:
        accounts: The store's accounts, which another process may change at any time.
        shared_token: The value of `WETREAD_TOKEN`, if any.
        idle_seconds: How long a session lasts without user activity.
        has_single_sign_on: Whether accounts are required even before the first one exists.
    """

    def __init__(
        self, accounts: Accounts, shared_token: str | None, idle_seconds: float, has_single_sign_on: bool
    ) -> None:
        self.idle_seconds = idle_seconds
        self._accounts = accounts
        self._shared_token = shared_token
        self._requires_account = has_single_sign_on
        self._lock = threading.Lock()
        self._sessions: dict[str, _Session] = {}
        self._tickets: dict[str, _Session] = {}
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def get_mode(self) -> AuthenticationMode:
        """Return the current mode. It changes to `ACCOUNTS` when the first account is created."""
        self._requires_account = self._requires_account or self._accounts.has_users()
        if self._requires_account:
            return AuthenticationMode.ACCOUNTS
        return AuthenticationMode.OPEN if self._shared_token is None else AuthenticationMode.TOKEN

    def authenticate(self, token: str, is_user_activity: bool = True) -> Principal:
        """Identify the caller of a request.

        Args:
            token: The bearer token: a session token, an API token, the shared token, or empty.
            is_user_activity: Whether the request restarts a session's idle timeout.

        Returns:
            The caller. In a store with accounts, the shared token has the role `service`.

        Raises:
            AuthenticationError: If a token is required and `token` is not valid.
        """
        mode = self.get_mode()
        if mode is AuthenticationMode.OPEN:
            return Principal(ANONYMOUS_NAME, None)
        if self._shared_token and hmac.compare_digest(token.encode(), self._shared_token.encode()):
            return Principal(SHARED_TOKEN_NAME, Role.SERVICE if mode is AuthenticationMode.ACCOUNTS else None)
        session = self._sessions.get(hash_token(token))
        user = self._find_session_user(session) if session else self._accounts.verify_token(token)
        if user is None:
            raise AuthenticationError('sign in, or send a token in the header "Authorization: Bearer TOKEN"')
        if session and is_user_activity:
            session.idle_deadline = time.time() + self.idle_seconds
        return create_principal(user)

    def verify_password(self, name: str, password: str, address: str) -> User:
        """Check a password, limiting the rate of failures for each account and each client `address`.

        Returns:
            The account `name`.

        Raises:
            RateLimitError: If a limit is reached, even if the password is correct.
            AuthenticationError: If the name or password is wrong, or the account is disabled.
        """
        account_key = fold_name(name)
        with self._lock:
            for limit, key in ((_ADDRESS_LIMIT, address), (_ACCOUNT_LIMIT, account_key)):
                if not self._limiter.test(limit, key):
                    reset_time = self._limiter.get_window_stats(limit, key).reset_time
                    raise RateLimitError(max(1, math.ceil(reset_time - time.time())))
            # The attempt is counted first, so that concurrent guesses cannot exceed the limit.
            self._limiter.hit(_ACCOUNT_LIMIT, account_key)
        user = self._accounts.verify_password(name, password)
        if user is None:
            self._limiter.hit(_ADDRESS_LIMIT, address)
            raise AuthenticationError("the name or password is wrong")
        self._limiter.clear(_ACCOUNT_LIMIT, account_key)
        return user

    def start_session(self, user: User) -> str:
        """Return a new session token for `user`."""
        return self._add_entry(self._sessions, user, MAX_SESSION_SECONDS)

    def end_session(self, token: str) -> None:
        """Invalidate the session `token`. Any other token is ignored."""
        with self._lock:
            self._sessions.pop(hash_token(token), None)

    def create_ticket(self, user: User) -> str:
        """Return a short-lived, single-use ticket, which carries a single sign-on to the page in a URL."""
        return self._add_entry(self._tickets, user, TICKET_SECONDS)

    def redeem_ticket(self, ticket: str) -> User:
        """Invalidate `ticket` and return its account.

        Raises:
            AuthenticationError: If it is unknown, used or expired.
        """
        with self._lock:
            entry = self._tickets.pop(hash_token(ticket), None)
        user = self._find_session_user(entry) if entry else None
        if user is None:
            raise AuthenticationError("the single sign-on ticket is invalid or expired; sign in again")
        return user

    def _add_entry(self, entries: dict[str, _Session], user: User, lifetime_seconds: float) -> str:
        token, now = secrets.token_urlsafe(32), time.time()
        with self._lock:
            for digest in [digest for digest, entry in entries.items() if entry.is_expired()]:
                del entries[digest]
            entries[hash_token(token)] = _Session(
                user.name, user.generation, now + self.idle_seconds, now + lifetime_seconds
            )
        return token

    def _find_session_user(self, session: _Session) -> User | None:
        user = self._accounts.find_user(session.user_name)
        is_valid = user is not None and user.generation == session.generation and not session.is_expired()
        return user if is_valid else None


def create_principal(user: User) -> Principal:
    """Return the principal of the account `user`."""
    return Principal(user.name, user.role, has_account=True)
