"""Files received images under their studies, and applies a PACS's corrections, moves and rejections."""

import hashlib
import re
import secrets
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

import numpy as np

from wetread.errors import InputError
from wetread.imaging import load_image
from wetread.service.errors import BusyError
from wetread.service.storage.audit import SYSTEM_USER, AuditAction, AuditEvent, insert_event
from wetread.service.storage.deliveries import delete_empty_study, queue_delivery
from wetread.service.storage.files import FileStore
from wetread.service.storage.studies.changes import increment_version, record_change
from wetread.service.storage.studies.headers import ImageHeader
from wetread.service.storage.studies.reviews import mark_withdrawn
from wetread.service.storage.studies.worklist import count_waiting_studies
from wetread.service.storage.study import StudyKind, load_study

_UID_PATTERN = re.compile(r"(?=.{3,64}\Z)[0-9]+(\.[0-9]+)+")
_MAX_RECOMPRESSION_DIFFERENCE = 0.01  # mean absolute difference of pixel values between 0 and 1
_MAX_MOVE_CANDIDATES = 4  # some anonymizers give every image the same SOP Instance UID
_VERSIONS_PER_STUDY = 10_000


@dataclass(frozen=True)
class ReceivedImage:
    """A file in `incoming/`. Images with the same `grouping` form one study."""

    path: Path
    name: str
    digest: str
    header: ImageHeader
    grouping: str


class _Match(Enum):
    """How a received image relates to a stored one with the same SOP Instance UID."""

    SAME_PIXELS = auto()
    DIFFERENT_PIXELS = auto()
    STORED_DAMAGED = auto()
    RECEIVED_DAMAGED = auto()


@dataclass
class Intake:
    """The changes to images within one transaction.

    Attributes:
        db: The connection, inside a write transaction.
        files: The store's files.
        staged_files: The files that are in `incoming/`. The caller finalizes them after the transaction.
        due: When a changed study is to be read.
    """

    db: sqlite3.Connection
    files: FileStore
    staged_files: list[str]
    due: float
    _removal_reasons: dict[int, str] = field(default_factory=dict)

    def add_images(
        self, images: Sequence[ReceivedImage], kind: StudyKind, max_queue: int, deliver: bool, archived: bool
    ) -> tuple[str, int]:
        """Add `images`, which share a grouping, to their study. See `Store.add_files` for the options.

        Returns:
            The study's id, and the number of images that were not duplicates.

        Raises:
            BusyError: If the study would exceed `max_queue` waiting studies.
        """
        study = self._find_or_create_study(images[0], kind, archived)
        key, was_waiting = study["key"], study["due"] is not None
        latest_image = self.db.execute(
            "SELECT header FROM images WHERE study = ? ORDER BY key DESC LIMIT 1", (key,)
        ).fetchone()
        new_images = [image for image in images if self._insert_image(key, kind, image)]
        if deliver:
            self.db.execute("UPDATE studies SET deliver = 1 WHERE key = ?", (key,))
        if not new_images:
            if deliver and not study["deliver"]:
                queue_delivery(self.db, load_study(self.db, self.files, key))
            return study["id"], 0
        if not was_waiting and count_waiting_studies(self.db) >= max_queue:
            raise BusyError(f"{max_queue} studies are waiting to be read; try again later")
        becomes_live = study["archived"] and not archived
        if becomes_live:
            self.db.execute("UPDATE studies SET archived = 0, received = ? WHERE key = ?", (time.time(), key))
        self._schedule_reading(key)
        # Further slices of a waiting series change no derived data. Recomputing it would be quadratic.
        if (
            was_waiting
            and latest_image
            and not becomes_live
            and _are_same_series(latest_image["header"], new_images)
        ):
            increment_version(self.db, key)
        elif key not in self._removal_reasons:
            record_change(self.db, self.files, key)
        return study["id"], len(new_images)

    def is_rejected(self, image: ReceivedImage) -> bool:
        """Return whether a rejection note has named `image`."""
        query = "SELECT 1 FROM rejected_instances WHERE uid_digest = ?"
        return (
            self.db.execute(
                query, (_hash_instance(image.header.study_uid, image.header.instance_uid),)
            ).fetchone()
            is not None
        )

    def reject_instances(self, study_uid: str, instance_uids: Iterable[str]) -> None:
        """Remove these images from the study `study_uid`, and refuse them for that study in future."""
        for instance_uid in instance_uids:
            digest = _hash_instance(study_uid, instance_uid)
            self.db.execute("INSERT OR IGNORE INTO rejected_instances VALUES (?)", (digest,))
            rows = self.db.execute(
                "SELECT study, file FROM images CROSS JOIN studies ON studies.key = study"
                " WHERE instance_uid = ? AND grouping = ?",
                (instance_uid, study_uid),
            )
            for study_key, file_name in rows.fetchall():
                self.remove_image(study_key, file_name, "the PACS rejected an image")

    def remove_image(self, study_key: int, file_name: str, reason: str) -> None:
        """Remove the image `file_name` from its study. `finish_removals` must be called afterwards."""
        self.staged_files.append(file_name)
        self.files.stage_deletion(file_name)
        self.db.execute("DELETE FROM images WHERE file = ?", (file_name,))
        self._removal_reasons[study_key] = reason

    def finish_removals(self) -> None:
        """Update each study that lost an image.

        A review is withdrawn if its signer saw that image, so a signed report never moves to another
        patient. A study without images is deleted unless it was signed.
        """
        for key, reason in self._removal_reasons.items():
            study = load_study(self.db, self.files, key)
            event = AuditEvent(action=AuditAction.REMOVE_IMAGE, study=study.id, detail=reason)
            insert_event(self.db, event)
            if not (study.images or study.reviews or study.deliveries):
                delete_empty_study(self.db, key)
                continue
            review = study.review
            is_invalid = review and not study.file_names.issuperset(review.reading.record["images"])
            if review and is_invalid:
                mark_withdrawn(self.db, review, SYSTEM_USER, reason)
                insert_event(self.db, AuditEvent(action=AuditAction.WITHDRAW, study=study.id, detail=reason))
            if study.images:
                self._schedule_reading(key)
            else:
                self.db.execute("UPDATE studies SET due = NULL WHERE key = ?", (key,))
            study = record_change(self.db, self.files, key)
            if is_invalid or not study.images:
                queue_delivery(self.db, study)

    def _schedule_reading(self, key: int) -> None:
        self.db.execute("UPDATE studies SET due = ?, attempts = 0 WHERE key = ?", (self.due, key))

    def _find_or_create_study(self, image: ReceivedImage, kind: StudyKind, archived: bool) -> sqlite3.Row:
        query = "SELECT key, id, due, deliver, archived FROM studies WHERE kind = ? AND grouping = ?"
        row: sqlite3.Row | None = self.db.execute(query, (kind, image.grouping)).fetchone()
        if row is not None:
            return row
        has_valid_uid = kind is StudyKind.CHEST and _UID_PATTERN.fullmatch(image.grouping)
        study_time = image.header.parse_study_time() if archived else None
        # A deleted study that is sent again has its old id, so it must not repeat its old versions.
        self.db.execute(
            "INSERT INTO studies (id, kind, grouping, received, archived, version) VALUES (?, ?, ?, ?, ?,"
            " (SELECT ? * coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'studies'))",
            (
                image.grouping if has_valid_uid else secrets.token_hex(8),
                kind,
                image.grouping,
                study_time.timestamp() if study_time else time.time(),
                archived,
                _VERSIONS_PER_STUDY,
            ),
        )
        return self._find_or_create_study(image, kind, archived)

    def _insert_image(self, study_key: int, kind: StudyKind, image: ReceivedImage) -> bool:
        """Insert `image` unless it is a duplicate, and return whether it was inserted."""
        instance_uid = image.header.instance_uid or None
        copies = self.db.execute(
            "SELECT file, digest, header FROM images WHERE study = ?1 AND digest = ?2 UNION ALL"
            " SELECT file, digest, header FROM images INDEXED BY images_by_instance"
            " WHERE study = ?1 AND instance_uid = ?3 AND digest != ?2",
            (study_key, image.digest, instance_uid),
        )
        for copy in copies.fetchall():
            stored_path = self.files.find_file(copy["file"])
            if copy["digest"] == image.digest and stored_path.exists():
                return False
            match = _compare_pixels(stored_path, image.path)
            if match is _Match.DIFFERENT_PIXELS:
                continue
            if match is _Match.STORED_DAMAGED:
                self.remove_image(study_key, copy["file"], "an intact copy replaced a damaged image")
            elif match is _Match.SAME_PIXELS and image.header.is_correction_of(
                ImageHeader.from_json(copy["header"])
            ):
                self.remove_image(study_key, copy["file"], "an image's patient or study data was corrected")
            else:
                return False
        self._remove_moved_copies(study_key, kind, image)
        self.db.execute(
            "INSERT INTO images (study, file, name, digest, header, instance_uid) VALUES (?, ?, ?, ?, ?, ?)",
            (study_key, image.path.name, image.name, image.digest, image.header.to_json(), instance_uid),
        )
        return True

    def _remove_moved_copies(self, study_key: int, kind: StudyKind, image: ReceivedImage) -> None:
        if not image.header.study_uid:
            return
        copies = self.db.execute(
            "SELECT study, file FROM images CROSS JOIN studies ON studies.key = study"
            " WHERE instance_uid = ? AND study != ? AND kind = ? ORDER BY study DESC LIMIT ?",
            (image.header.instance_uid or None, study_key, kind, _MAX_MOVE_CANDIDATES),
        )
        for other_key, file_name in copies.fetchall():
            if _compare_pixels(self.files.find_file(file_name), image.path) is _Match.SAME_PIXELS:
                self.remove_image(other_key, file_name, "an image was moved to another study")


def _hash_instance(study_uid: str, instance_uid: str) -> str:
    return hashlib.sha256(f"{study_uid} {instance_uid}".encode()).hexdigest()


def _are_same_series(stored_header: str, images: Iterable[ReceivedImage]) -> bool:
    header = ImageHeader.from_json(stored_header)
    return all(replace(image.header, instance_uid=header.instance_uid) == header for image in images)


def _compare_pixels(stored_path: Path, received_path: Path) -> _Match:
    try:
        received = load_image(received_path, "middle").pixels
    except InputError:
        return _Match.RECEIVED_DAMAGED
    try:
        stored = load_image(stored_path, "middle").pixels
    except InputError:
        return _Match.STORED_DAMAGED
    is_same = (
        received.shape == stored.shape and np.abs(received - stored).mean() < _MAX_RECOMPRESSION_DIFFERENCE
    )
    return _Match.SAME_PIXELS if is_same else _Match.DIFFERENT_PIXELS
