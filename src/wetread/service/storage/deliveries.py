"""The delivery queue. It has one entry for each study and destination, for the latest document."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from wetread.records.chest import Level
from wetread.service.errors import ConflictError
from wetread.service.storage.database import Database
from wetread.service.storage.files import FileStore
from wetread.service.storage.study import DeliveryState, StoredStudy, StudyKind, find_study, load_study

NO_DOCUMENT = "null"
"""The `last_document` of a destination that holds no current document. NULL means that this is unknown."""


class DeliveryRule(StrEnum):
    """Which studies a destination is told about."""

    ALL = "all"
    URGENT = "urgent"
    SIGNED = "signed"


class Subscription(NamedTuple):
    """A destination's name and rule, and whether it also gets studies that did not come from a PACS."""

    destination: str
    rule: DeliveryRule
    includes_uploads: bool


@dataclass(frozen=True)
class DeliveryTask:
    """An entry that is due.

    Attributes:
        study: The study in its current state.
        destination: The destination's name.
        version: The study's version when the entry was queued.
        attempt_count: The number of earlier attempts.
        last_document: JSON that describes the last document sent, as given to `record_document`.
    """

    study: StoredStudy
    destination: str
    version: int
    attempt_count: int
    last_document: str | None


@dataclass(frozen=True)
class DeliveryQueue:
    """The durable queue of a store. `notify` wakes the workers."""

    database: Database
    files: FileStore
    notify: Callable[[], None]

    def set_subscriptions(self, subscriptions: Iterable[Subscription]) -> None:
        """Replace the destinations. The entries of a removed one stay, and say why they are not delivered."""
        with self.database.write() as db:
            db.execute("DELETE FROM destinations")
            db.executemany("INSERT INTO destinations (name, rule, uploads) VALUES (?, ?, ?)", subscriptions)
            db.execute(
                "UPDATE deliveries SET error = 'the destination is no longer configured'"
                " WHERE state != 'delivered' AND destination NOT IN (SELECT name FROM destinations)"
            )

    def has_subscriptions(self) -> bool:
        """Return whether the service had any destination when it last started."""
        with self.database.read() as db:
            return db.execute("SELECT 1 FROM destinations").fetchone() is not None

    def get_due_tasks(self, destination: str, limit: int = 16) -> list[DeliveryTask]:
        """Return at most `limit` entries of `destination` to attempt now, urgent studies first."""
        with self.database.read() as db:
            rows = db.execute(
                "SELECT study, d.version, d.attempts, last_document"
                " FROM deliveries d JOIN studies s ON s.key = study"
                " WHERE destination = ? AND state != 'delivered' AND d.due <= ? AND s.due IS NULL"
                " ORDER BY s.level IS ? DESC, d.due LIMIT ?",
                (destination, time.time(), Level.URGENT, limit),
            ).fetchall()
            return [
                DeliveryTask(load_study(db, self.files, key), destination, *columns) for key, *columns in rows
            ]

    def record_document(self, task: DeliveryTask, document_json: str) -> None:
        """Save what the destination may now hold, so that it can be withdrawn later."""
        with self.database.write() as db:
            db.execute(
                "UPDATE deliveries SET last_document = ? WHERE study = ? AND destination = ?",
                (document_json, task.study.key, task.destination),
            )

    def record_attempt(
        self, task: DeliveryTask, state: DeliveryState, error: str | None = None, retry_delay: float = 0
    ) -> None:
        """Save the outcome of an attempt, unless a newer document has been queued meanwhile."""
        with self.database.write() as db:
            db.execute(
                "UPDATE deliveries SET state = ?, error = ?, due = ?, attempts = attempts + 1"
                " WHERE study = ? AND destination = ? AND version = ?",
                (state, error, time.time() + retry_delay, task.study.key, task.destination, task.version),
            )
            if not task.study.images and not task.study.reviews:  # It was kept only to be withdrawn.
                is_needed = db.execute(
                    "SELECT 1 FROM deliveries WHERE study = :key AND state != 'delivered'"
                    " UNION SELECT 1 FROM images WHERE study = :key",
                    {"key": task.study.key},
                ).fetchone()
                if not is_needed:
                    delete_empty_study(db, task.study.key)

    def retry(self, study_id: str) -> None:
        """Attempt a study's undelivered entries now. If all are delivered, send them all again.

        Raises:
            NotFoundError: There is no such study.
            ConflictError: The study has no entry.
        """
        with self.database.write() as db:
            study = find_study(db, self.files, study_id)
            if not study.deliveries:
                raise ConflictError("the study has no document to deliver")
            failed = [entry for entry in study.deliveries if entry.state is not DeliveryState.DELIVERED]
            for entry in failed or study.deliveries:
                db.execute(
                    "UPDATE deliveries SET state = ?, due = ? WHERE study = ? AND destination = ?",
                    (DeliveryState.PENDING, time.time(), study.key, entry.destination),
                )
        self.notify()


def queue_delivery(db: sqlite3.Connection, study: StoredStudy) -> None:
    """Queue a study's current document, inside the transaction that changed it.

    It goes to each destination whose rule it matches. It also goes to each that has been told about the
    study before, since that one must learn of a correction.
    """
    row = db.execute("SELECT version, deliver FROM studies WHERE key = ?", (study.key,)).fetchone()
    matched_rules = _get_matched_rules(study)
    is_upload = not row["deliver"] and not study.is_archived
    destinations = {entry.destination for entry in study.deliveries}
    for name, rule, includes_uploads in db.execute("SELECT name, rule, uploads FROM destinations"):
        if rule in matched_rules and (row["deliver"] or (is_upload and includes_uploads)):
            destinations.add(name)
    for destination in sorted(destinations):
        db.execute(
            "INSERT INTO deliveries (study, destination, version, state, due, last_document)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET version = excluded.version,"
            " state = excluded.state, due = excluded.due, attempts = 0, error = NULL",
            (study.key, destination, row["version"], DeliveryState.PENDING, time.time(), NO_DOCUMENT),
        )


def delete_empty_study(db: sqlite3.Connection, key: int) -> None:
    """Delete a study that has no image and no review, together with its statistics."""
    db.execute("DELETE FROM study_statistics WHERE study = ?", (key,))
    db.execute("DELETE FROM studies WHERE key = ?", (key,))


def _get_matched_rules(study: StoredStudy) -> set[DeliveryRule]:
    """A study with neither a draft nor a review matches no rule."""
    if study.kind is not StudyKind.CHEST or not (study.review or study.record.get("report")):
        return set()
    rules = {DeliveryRule.ALL}
    if study.level is Level.URGENT:
        rules.add(DeliveryRule.URGENT)
    if study.review:
        rules.add(DeliveryRule.SIGNED)
    return rules
