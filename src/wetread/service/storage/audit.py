"""The append-only audit trail. An event names a study by its id and contains no other patient data."""

import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from wetread.service.errors import StorageError
from wetread.service.storage.database import Database, to_datetime, to_timestamp

SYSTEM_USER = "(wetread)"
COMMAND_LINE_USER = "(command line)"

_REPEAT_INTERVAL = timedelta(minutes=5)
_EXPORT_PAGE_SIZE = 1000

_logger = logging.getLogger(__name__)


class AuditAction(StrEnum):
    """What an audit event records."""

    SIGN_IN = "sign_in"
    SIGN_OUT = "sign_out"
    LIST = "list"
    VIEW = "view"
    DOWNLOAD = "download"
    UPLOAD = "upload"
    READ = "read"
    SIGN = "sign"
    WITHDRAW = "withdraw"
    SEND = "send"
    EXPORT = "export"
    DELETE = "delete"
    REMOVE_IMAGE = "remove_image"
    REREAD = "reread"
    BACKUP = "backup"
    RESTORE = "restore"
    LIST_USERS = "list_users"
    CHANGE_USER = "change_user"
    VIEW_AUDIT = "view_audit"
    EXPORT_AUDIT = "export_audit"


class AuditOutcome(StrEnum):
    """Whether the action succeeded, was not permitted, or failed for another reason."""

    OK = "ok"
    DENIED = "denied"
    FAILED = "failed"


# The page repeats these requests, so identical events are recorded once in `_REPEAT_INTERVAL`.
_POLLED_ACTIONS = {
    AuditAction.LIST,
    AuditAction.VIEW,
    AuditAction.READ,
    AuditAction.LIST_USERS,
    AuditAction.VIEW_AUDIT,
}


@dataclass(frozen=True, kw_only=True)
class AuditEvent:
    """One entry of the trail. `id` is None until it is stored. Equality ignores `id` and `time`."""

    id: int | None = field(default=None, compare=False)
    time: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)
    user: str = SYSTEM_USER
    role: str | None = None
    action: AuditAction
    study: str | None = None
    outcome: AuditOutcome = AuditOutcome.OK
    address: str = ""
    detail: str = ""


class AuditFilters(BaseModel):
    """The conditions that listed events must all meet."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    user: str | None = None
    action: AuditAction | None = None
    study: str | None = None
    outcome: AuditOutcome | None = None
    since: datetime | None = Field(None, description="Inclusive. UTC unless it names a time zone.")
    until: datetime | None = Field(None, description="Exclusive.")
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class AuditTrail:
    """Records and searches the events in `database`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._recent_events: dict[AuditEvent, datetime] = {}
        self._unsaved_events: list[AuditEvent] = []

    def is_repeat(self, event: AuditEvent) -> bool:
        """Return whether `record_events` would skip `event` as a repeat of a polled request."""
        previous_time = self._recent_events.get(event)
        return previous_time is not None and event.time - previous_time < _REPEAT_INTERVAL

    def record_events(self, events: Iterable[AuditEvent]) -> None:
        """Append `events`. If the disk is full, they are kept in memory and saved by a later call."""
        with self._lock:
            for event in events:
                if not self.is_repeat(event):
                    self._unsaved_events.append(event)
                    if event.action in _POLLED_ACTIONS:
                        self._recent_events[event] = event.time
            if not self._unsaved_events:
                return
            cutoff = datetime.now(UTC) - _REPEAT_INTERVAL
            self._recent_events = {key: time for key, time in self._recent_events.items() if time > cutoff}
            try:
                with self._database.write() as db:
                    for event in self._unsaved_events:
                        insert_event(db, event)
            except StorageError as error:
                _logger.error("%d audit events are not saved yet: %s", len(self._unsaved_events), error)
            else:
                self._unsaved_events.clear()

    def search_events(self, filters: AuditFilters) -> tuple[list[AuditEvent], int]:
        """Return one page of the events that match `filters`, newest first, and the number of matches."""
        condition, values = _build_condition(filters)
        with self._database.read() as db:
            rows = db.execute(
                f"SELECT * FROM audit_events WHERE {condition} ORDER BY key DESC LIMIT ? OFFSET ?",
                (*values, filters.limit, filters.offset),
            ).fetchall()
            total = db.execute(f"SELECT count(*) FROM audit_events WHERE {condition}", values).fetchone()[0]
        return list(map(_load_event, rows)), total

    def iterate_events(self, filters: AuditFilters) -> Iterator[AuditEvent]:
        """Yield every event that matches `filters`, oldest first, ignoring `limit` and `offset`."""
        condition, values = _build_condition(filters)
        last_key = 0
        while True:
            with self._database.read() as db:
                rows = db.execute(
                    f"SELECT * FROM audit_events WHERE {condition} AND key > ? ORDER BY key LIMIT ?",
                    (*values, last_key, _EXPORT_PAGE_SIZE),
                ).fetchall()
            if not rows:
                return
            yield from map(_load_event, rows)
            last_key = rows[-1]["key"]


def insert_event(db: sqlite3.Connection, event: AuditEvent | None) -> None:
    """Append `event`, unless it is None, within the transaction of the change that it records."""
    if event is not None:
        db.execute(
            "INSERT INTO audit_events (time, user, role, action, study, outcome, address, detail)"
            " VALUES (:time, :user, :role, :action, :study, :outcome, :address, :detail)",
            asdict(event) | {"time": event.time.timestamp()},
        )


def _build_condition(filters: AuditFilters) -> tuple[str, list[object]]:
    candidates = {
        "user = ? COLLATE NOCASE": filters.user,
        "action = ?": filters.action,
        "study = ?": filters.study,
        "outcome = ?": filters.outcome,
        "time >= ?": filters.since and to_timestamp(filters.since),
        "time < ?": filters.until and to_timestamp(filters.until),
    }
    conditions = {condition: value for condition, value in candidates.items() if value not in (None, "")}
    return " AND ".join(conditions) or "1", list(conditions.values())


def _load_event(row: sqlite3.Row) -> AuditEvent:
    return AuditEvent(
        id=row["key"],
        time=to_datetime(row["time"]),
        user=row["user"],
        role=row["role"],
        action=AuditAction(row["action"]),
        study=row["study"],
        outcome=AuditOutcome(row["outcome"]),
        address=row["address"],
        detail=row["detail"],
    )
