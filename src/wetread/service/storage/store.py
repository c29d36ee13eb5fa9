"""The store: studies, readings, reviews, accounts and the audit trail in one crash-safe directory."""

import hashlib
import io
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self

from wetread.errors import InputError, RefusedError
from wetread.formats.clinical.rejection_notes import read_rejected_uids
from wetread.service.errors import ConflictError, StorageError
from wetread.service.storage.accounts import Accounts
from wetread.service.storage.audit import AuditAction, AuditEvent, AuditTrail, insert_event
from wetread.service.storage.database import DATABASE_FILE_NAME, Database
from wetread.service.storage.deliveries import DeliveryQueue, queue_delivery
from wetread.service.storage.files import FileStore
from wetread.service.storage.migrations.data import migrate_data
from wetread.service.storage.studies import reviews
from wetread.service.storage.studies.changes import record_change
from wetread.service.storage.studies.headers import read_image_header, read_study_uid, sanitize_line
from wetread.service.storage.studies.intake import Intake, ReceivedImage
from wetread.service.storage.studies.triage import WorklistRank
from wetread.service.storage.studies.worklist import Worklist, count_waiting_studies
from wetread.service.storage.study import StoredStudy, StudyKind, find_study, load_studies

MAX_QUEUE = 10_000

_ISOLATION_ATTEMPTS = 2  # a study whose reading was interrupted this often is read alone
_RETENTION_BATCH_SIZE = 100


@dataclass(frozen=True)
class AddResult:
    """The outcome of `Store.add_files`.

    Attributes:
        study_ids: The studies that the images belong to.
        stored_count: The number of new images.
        duplicate_count: The number of images that were already stored.
        skipped: One line for each file that is not an image, or that a rejection note has named.
        rejection_note_count: How many of the skipped files were rejection notes, which were applied.
    """

    study_ids: tuple[str, ...]
    stored_count: int
    duplicate_count: int
    skipped: tuple[str, ...]
    rejection_note_count: int


@dataclass
class _Upload:
    """The files of one call of `Store.add_files`, after they were written to `incoming/`."""

    images: list[ReceivedImage] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    rejection_notes: list[tuple[str, frozenset[str]]] = field(default_factory=list)  # study and instance UIDs


class Store:
    """A thread-safe store. Every change is durable when the method that made it returns.

    Args:
        directory: The store's directory, which is created or migrated if necessary.
        max_queue: The maximum number of studies that wait to be read.
        exclusive: True for the one process that reads the waiting studies. False opens the store beside it.

    Raises:
        StoreInUseError: If `exclusive` is true and another process has opened the store exclusively.
        InputError: If the database is damaged or has a newer schema.
    """

    def __init__(self, directory: Path, max_queue: int = MAX_QUEUE, exclusive: bool = True) -> None:
        self.directory = directory.expanduser().resolve()
        self.max_queue = max_queue
        self.files = FileStore(self.directory)
        self._subscribers: list[threading.Event] = []
        with self.files.release_reserved_space():
            self.database = Database(self.directory, exclusive, partial(migrate_data, files=self.files))
            with self.database.lock_writes():
                self.secret_key = self.files.load_secret_key()
                if exclusive:
                    self._finalize_files(self.files.list_incoming_files())
                    with self.database.write() as db:
                        db.execute("UPDATE studies SET claimed = 0 WHERE claimed")
        self.accounts = Accounts(self.database)
        self.audit = AuditTrail(self.database)
        self.worklist = Worklist(self.database, self.files)
        self.deliveries = DeliveryQueue(self.database, self.files, self._notify_subscribers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.audit.record_events(())  # saves the events that a full disk delayed
        self.database.close()

    def subscribe(self) -> threading.Event:
        """Return an event that is set whenever this process may have added something to read or deliver."""
        self._subscribers.append(event := threading.Event())
        return event

    def get_study(self, study_id: str) -> StoredStudy:
        """Return the study `study_id`.

        Raises:
            NotFoundError: If there is none.
        """
        with self.database.read() as db:
            return find_study(db, self.files, study_id)

    def count_waiting(self) -> int:
        """Return the number of studies that wait to be read."""
        with self.database.read() as db:
            return count_waiting_studies(db)

    def is_waiting(self, study_id: str) -> bool:
        """Return whether the study `study_id` exists and waits to be read."""
        with self.database.read() as db:
            return bool(db.execute("SELECT 1 FROM studies WHERE id = ? AND due", (study_id,)).fetchall())

    def add_files(
        self,
        files: Iterable[tuple[str, bytes | BinaryIO]],
        kind: StudyKind = StudyKind.CHEST,
        *,
        settle: float = 0,
        together: bool = False,
        deliver: bool = False,
        archived: bool = False,
    ) -> AddResult:
        """Store all of `files` or none, and apply the rejection notes among them.

        Args:
            files: Each file's name and content. DICOM images are grouped by Study Instance UID.
            kind: Which model reads them.
            settle: Seconds to wait for further images before a study is read.
            together: Whether the images without a Study Instance UID form one study, or one each.
            deliver: Whether the studies' documents are queued for delivery.
            archived: Whether new studies keep their own date and stay off the live list.

        Returns:
            What was stored.

        Raises:
            BusyError: If too many studies wait to be read.
            StorageError: If the disk is full.
        """
        staged_files: list[str] = []
        try:
            upload = self._receive_files(files, together, staged_files)
        except BaseException:
            self._finalize_files(staged_files)
            raise
        groups: dict[str, list[ReceivedImage]] = defaultdict(list)
        with self._change_images(staged_files, settle) as intake:
            for study_uid, instance_uids in upload.rejection_notes:
                intake.reject_instances(study_uid, instance_uids)
            for image in upload.images:
                if not image.path.exists():
                    raise StorageError("a service that was starting removed the file; send it again")
                if intake.is_rejected(image):
                    upload.skipped.append(f"{image.name}: a rejection note has withdrawn this image")
                else:
                    groups[image.grouping].append(image)
            stored_counts = dict(
                intake.add_images(images, kind, self.max_queue, deliver, archived)
                for images in groups.values()
            )
        stored_count = sum(stored_counts.values())
        duplicate_count = sum(map(len, groups.values())) - stored_count
        return AddResult(
            tuple(stored_counts),
            stored_count,
            duplicate_count,
            tuple(upload.skipped),
            len(upload.rejection_notes),
        )

    def remove_image(
        self, study_id: str, image_index: int, version: int, event: AuditEvent | None = None
    ) -> None:
        """Remove one image, such as another patient's, from the study `study_id`, and record `event`.

        Raises:
            NotFoundError: If there is no such study or image.
            ConflictError: If the study is no longer at `version`.
        """
        with self._change_images([], settle=0) as intake:
            study = find_study(intake.db, self.files, study_id)
            if study.version != version:
                raise ConflictError(
                    f"the study is at version {study.version}, not {version}; look at it again"
                )
            intake.remove_image(study.key, study.get_image(image_index).path.name, "an image was deleted")
            insert_event(intake.db, event)

    def claim_studies(self, limit: int) -> list[tuple[StoredStudy, int]]:
        """Claim at most `limit` due studies for reading, live ones first and then the longest due.

        A study whose reading keeps being interrupted may be what crashes the process, so it is read alone.

        Returns:
            Each study, and how often its reading was interrupted.
        """
        with self.database.write() as db:
            rows = db.execute(
                "SELECT key, attempts FROM studies WHERE due <= ? AND NOT claimed"
                " ORDER BY archived, due, key LIMIT ?",
                (time.time(), limit),
            ).fetchall()
            claimed_attempts = db.execute("SELECT max(attempts) FROM studies WHERE claimed").fetchone()[0]
            if isolated_rows := [row for row in rows if row["attempts"] >= _ISOLATION_ATTEMPTS]:
                rows = isolated_rows[:1] if claimed_attempts is None else []
            elif claimed_attempts is not None and claimed_attempts > _ISOLATION_ATTEMPTS:
                rows = []
            attempts = dict(rows)
            for key in attempts:
                db.execute("UPDATE studies SET claimed = 1, attempts = attempts + 1 WHERE key = ?", (key,))
            return [(study, attempts[study.key]) for study in load_studies(db, self.files, list(attempts))]

    def save_readings(
        self, results: Iterable[tuple[StoredStudy, Mapping[str, Any]]], deliver: bool = True
    ) -> int:
        """Save readings and release their studies' claims. The reading of a changed study is discarded.

        Args:
            results: Each study as it was read, and its record from `serialize_reading`.
            deliver: Whether the new drafts are queued for delivery.

        Returns:
            The number of readings that were saved.
        """
        saved_count = 0
        with self.database.write() as db:
            for study, record in results:
                if study.is_waiting:
                    db.execute("UPDATE studies SET claimed = 0, attempts = 0 WHERE key = ?", (study.key,))
                query = "UPDATE studies SET due = NULL WHERE key = ? AND version = ?"
                if not db.execute(query, (study.key, study.version)).rowcount:
                    continue
                fields = dict(record)
                drawings = fields.pop("drawings", {})
                db.execute(
                    "INSERT INTO readings (study, time, record, drawings) VALUES (?, ?, ?, ?)",
                    (study.key, time.time(), json.dumps(fields), json.dumps(drawings)),
                )
                saved_count += 1
                changed_study = record_change(db, self.files, study.key)
                if deliver and not changed_study.review:
                    queue_delivery(db, changed_study)
        self._notify_subscribers()
        return saved_count

    def add_review(
        self, study_id: str, submission: reviews.ReviewSubmission, event: AuditEvent | None = None
    ) -> StoredStudy:
        """Sign or amend the report of the study `study_id`, and record `event`. A retry changes nothing.

        Returns:
            The reviewed study.

        Raises:
            ConflictError: If the study has changed, is not read yet, or has images of two patients.
            WetreadError: If `submission` is invalid.
        """
        with self.database.write() as db:
            study = find_study(db, self.files, study_id)
            if reviews.is_retry(study, submission):
                return study
            queue_delivery(db, reviews.insert_review(db, self.files, study, submission))
            insert_event(db, event)
        self._notify_subscribers()
        return self.get_study(study_id)

    def withdraw_review(
        self, study_id: str, version: int, user: str, reason: str = "", event: AuditEvent | None = None
    ) -> StoredStudy:
        """Withdraw the review of the study `study_id` as `user`, and record `event`. A retry changes nothing.

        Returns:
            The study, which is open again.

        Raises:
            ConflictError: If the study has no review or is no longer at `version`.
        """
        with self.database.write() as db:
            study = find_study(db, self.files, study_id)
            withdrawal = study.reviews[-1].withdrawal if study.reviews else None
            if withdrawal and (withdrawal.user, study.version) == (user, version + 1):
                return study
            reviews.mark_withdrawn(db, reviews.check_withdrawable(study, version), user, reason)
            queue_delivery(db, record_change(db, self.files, study.key))
            insert_event(db, event)
        self._notify_subscribers()
        return self.get_study(study_id)

    def delete_study(self, study_id: str, event: AuditEvent | None = None) -> None:
        """Erase the files and all text of the study `study_id`, and record `event`.

        Raises:
            NotFoundError: If there is no such study.
        """
        with self.database.lock_writes(), self.files.release_reserved_space():
            self._delete_studies({study_id: event})

    def delete_expired_studies(self, retention_seconds: float) -> int:
        """Delete a batch of studies that were reviewed over `retention_seconds` ago and fully delivered.

        Returns:
            The number of deleted studies. Call again until it is 0.
        """
        with self.database.lock_writes():
            with self.database.read() as db:
                # The score of a reviewed study is the time of its latest review.
                rows = db.execute(
                    "SELECT id FROM studies WHERE place = ? AND score < ? AND due IS NULL AND NOT EXISTS"
                    " (SELECT 1 FROM deliveries WHERE study = studies.key AND state != 'delivered') LIMIT ?",
                    (WorklistRank.REVIEWED, time.time() - retention_seconds, _RETENTION_BATCH_SIZE),
                ).fetchall()
            if rows:
                event = AuditEvent(action=AuditAction.DELETE, detail="the retention period ended")
                with self.files.release_reserved_space():
                    self._delete_studies({row["id"]: replace(event, study=row["id"]) for row in rows})
        return len(rows)

    def _delete_studies(self, events: Mapping[str, AuditEvent | None]) -> None:
        staged_files: list[str] = []
        try:
            with self.database.write() as db:
                for study_id, event in events.items():
                    study = find_study(db, self.files, study_id)
                    staged_files += study.file_names
                    for file_name in study.file_names:
                        self.files.stage_deletion(file_name)
                    db.execute("DELETE FROM studies WHERE key = ?", (study.key,))
                    insert_event(db, event)
        finally:
            self._finalize_files(staged_files)
        self.database.truncate_log()

    def _receive_files(
        self, files: Iterable[tuple[str, bytes | BinaryIO]], together: bool, staged_files: list[str]
    ) -> _Upload:
        upload = _Upload()
        for raw_name, content in files:
            name = sanitize_line(raw_name) or "image"
            path, digest = self.files.receive_file(
                io.BytesIO(content) if isinstance(content, bytes) else content
            )
            staged_files.append(path.name)
            try:
                header = read_image_header(path, name)
            except RefusedError as error:
                if rejected_uids := read_rejected_uids(path):
                    upload.rejection_notes.append((read_study_uid(path), rejected_uids))
                    upload.skipped.append(
                        f"{name}: a rejection note for {len(rejected_uids)} images was applied"
                    )
                else:
                    upload.skipped.append(str(error))
            else:
                upload.images.append(ReceivedImage(path, name, digest, header, header.study_uid or digest))
        if together:
            digests = sorted({image.digest for image in upload.images if not image.header.study_uid})
            grouping = hashlib.sha256("".join(digests).encode()).hexdigest()
            upload.images = [
                replace(image, grouping=image.header.study_uid or grouping) for image in upload.images
            ]
        return upload

    @contextmanager
    def _change_images(self, staged_files: list[str], settle: float) -> Iterator[Intake]:
        """Run a transaction, and hold the lock until its files are in place, so that none is read early."""
        with self.database.lock_writes():
            try:
                with self.database.write() as db:
                    intake = Intake(db, self.files, staged_files, time.time() + settle)
                    yield intake
                    intake.finish_removals()
            finally:
                self._finalize_files(staged_files)
        self._notify_subscribers()

    def _finalize_files(self, file_names: Sequence[str]) -> None:
        with self.database.lock_writes(), self.database.read() as db:
            for file_name in file_names:
                rows = db.execute("SELECT 1 FROM images WHERE file = ?", (file_name,)).fetchall()
                self.files.finalize_file(file_name, is_listed=bool(rows))

    def _notify_subscribers(self) -> None:
        for event in self._subscribers:
            event.set()


def open_existing_store(directory: str | os.PathLike[str]) -> Store:
    """Open the store in `directory` beside any service that uses it.

    Raises:
        InputError: If `directory` is not a store.
    """
    if not Path(directory, DATABASE_FILE_NAME).expanduser().is_file():
        raise InputError(directory, f"not a wetread store: it has no {DATABASE_FILE_NAME}")
    return Store(Path(directory), exclusive=False)
