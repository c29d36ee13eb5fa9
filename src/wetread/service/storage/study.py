"""A stored study, and how it is loaded from the database."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from wetread.observations import State
from wetread.records.base import Status
from wetread.records.chest import Finding, Level, Reading, Report, Review
from wetread.service.errors import ConflictError, NotFoundError
from wetread.service.storage.database import to_datetime
from wetread.service.storage.files import FileStore
from wetread.service.storage.studies.headers import ImageHeader, has_patient_conflict
from wetread.service.storage.studies.serialization import deserialize_reading


class StudyKind(StrEnum):
    """Which model reads a study."""

    CHEST = "chest"
    FIGURE = "figure"


class DeliveryState(StrEnum):
    """The state of a delivery, from the best to the worst."""

    DELIVERED = "delivered"
    PENDING = "pending"
    REFUSED = "refused"


@dataclass(frozen=True)
class Delivery:
    """The progress of a study's latest document to one destination."""

    destination: str
    state: DeliveryState
    attempts: int
    error: str | None
    version: int


@dataclass(frozen=True)
class StoredImage:
    """An image file. `name` is the sender's name for it; `path.name` is the store's."""

    path: Path
    name: str
    digest: str
    header: ImageHeader


@dataclass(frozen=True)
class StoredReading:
    """A model's reading, as `serialize_reading` gives it. `drawings` is empty in worklist pages."""

    key: int
    time: datetime
    record: Mapping[str, Any]
    drawings: Mapping[str, Any]


@dataclass(frozen=True)
class Withdrawal:
    """Who withdrew a review, when and why."""

    user: str
    time: datetime
    reason: str


@dataclass(frozen=True)
class StoredReview:
    """A signed review.

    Attributes:
        key: Its row.
        reviewer: The signer.
        time: When it was signed.
        text: `findings` and `impression`, or a figure's `caption` and `concepts`.
        reading: The reading that the signer saw, which lists the images that they saw.
        header: The patient and study that it was signed for.
        version: The study's version when it was signed. None if it was stored with schema version 1.
        codes: The coded findings that the signer confirmed. None if it was stored with schema version 1.
        agreement: For each finding that the signer judged, whether they agreed with the model.
        document_uid: The UID of its signed documents.
        predecessor_uids: The documents that it amends, oldest first.
        withdrawal: Set if it is no longer valid.
    """

    key: int
    reviewer: str
    time: datetime
    text: Mapping[str, Any]
    reading: StoredReading
    header: ImageHeader
    version: int | None
    codes: Mapping[str, State] | None
    agreement: Mapping[str, bool]
    document_uid: str | None
    predecessor_uids: tuple[str, ...]
    withdrawal: Withdrawal | None


@dataclass(frozen=True)
class StoredStudy:
    """A study with its history. `images` is empty only if it lost them all after it was signed or sent."""

    key: int
    id: str
    kind: StudyKind
    received: datetime
    version: int
    is_waiting: bool
    is_archived: bool
    images: tuple[StoredImage, ...]
    readings: tuple[StoredReading, ...]
    reviews: tuple[StoredReview, ...]
    deliveries: tuple[Delivery, ...]

    @property
    def header(self) -> ImageHeader:
        """The header that identifies the study in the worklist."""
        if self.images:
            return self.images[0].header
        return self.reviews[-1].header if self.reviews else ImageHeader()

    @property
    def image_names(self) -> dict[Path, str]:
        """The sender's name of each stored path."""
        return {image.path: image.name for image in self.images}

    @cached_property
    def file_names(self) -> frozenset[str]:
        """The store's names of the images."""
        return frozenset(image.path.name for image in self.images)

    @cached_property
    def record(self) -> Mapping[str, Any]:
        """The latest reading's record. It is empty if there is none, or if one of its images has gone."""
        if self.readings and self.file_names.issuperset(self.readings[-1].record["images"]):
            return self.readings[-1].record
        return {}

    @cached_property
    def level(self) -> Level | None:
        """The priority level, or None if the model assessed nothing. Such a study is not routine."""
        priority, findings = self.record.get("priority"), self.record.get("findings", {})
        is_assessed = any(finding["state"] != State.NOT_ASSESSED for finding in findings.values())
        return Level(priority["level"]) if priority and is_assessed else None

    @property
    def review(self) -> StoredReview | None:
        """The latest review, unless it was withdrawn."""
        return self.reviews[-1] if self.reviews and not self.reviews[-1].withdrawal else None

    @property
    def retracted_review(self) -> StoredReview | None:
        """The latest review, if it was withdrawn."""
        return self.reviews[-1] if self.reviews and self.reviews[-1].withdrawal else None

    @cached_property
    def is_reviewed(self) -> bool:
        """Whether the study has a valid review whose signer saw every image."""
        return self.review is not None and self.file_names == set(self.review.reading.record["images"])

    @cached_property
    def has_patient_conflict(self) -> bool:
        """Whether the images belong to more than one patient."""
        return has_patient_conflict(image.header for image in self.images)

    @cached_property
    def set_aside_reason(self) -> str | None:
        """Why the study is listed apart from the chest studies, or None."""
        if not self.images:
            return "Its images were moved to another study or rejected."
        if self.kind is StudyKind.FIGURE or self.record.get("status") == Status.OK:
            return None
        reasons = [image.header.non_chest_reason for image in self.images]
        return reasons[0] if all(reasons) else None

    @property
    def delivery(self) -> Delivery | None:
        """The delivery in the worst state."""
        states = list(DeliveryState)
        return max(self.deliveries, key=lambda delivery: states.index(delivery.state), default=None)

    def get_image(self, index: int) -> StoredImage:
        """Return the image at `index`, counted from 0.

        Raises:
            NotFoundError: If there is none.
        """
        if index not in range(len(self.images)):
            raise NotFoundError(f"the study has no image {index}; it has {len(self.images)}")
        return self.images[index]

    def get_document_inputs(self) -> tuple[Reading, list[Path], Review | None]:
        """Return the reading, source files and review from which the current documents are written.

        A review comes with the reading and the images that its signer saw.

        Raises:
            ConflictError: If the study has no document.
        """
        if self.kind is not StudyKind.CHEST:
            raise ConflictError("a figure has a caption, not a report")
        if not self.images:
            raise ConflictError("the study has no images left, so it has no report")
        if self.review:
            return self.get_review_inputs(self.review)
        if not self.record:
            raise ConflictError("the study has not been read yet")
        return *self._restore_reading(self.readings[-1]), None

    def get_review_inputs(self, review: StoredReview) -> tuple[Reading, list[Path], Review]:
        """Return the inputs of the signed documents of `review`, whose images must still be stored."""
        codes = review.codes
        return *self._restore_reading(review.reading), Review(
            review.reviewer,
            review.time,
            Report(**review.text),
            findings=None if codes is None else {name: Finding(None, state) for name, state in codes.items()},
            predecessor_uids=review.predecessor_uids,
        )

    def _restore_reading(self, reading: StoredReading) -> tuple[Reading, list[Path]]:
        file_names = set(reading.record["images"])
        images = [image for image in self.images if image.path.name in file_names]
        if has_patient_conflict(image.header for image in images):
            raise ConflictError("the study's images belong to more than one patient, so it has no report")
        names = _get_unique_names(images)
        return deserialize_reading(reading.record, reading.drawings, names), [image.path for image in images]


def _get_unique_names(images: Iterable[StoredImage]) -> dict[str, str]:
    """Map stored file names to the sender's names, numbering those that repeat."""
    counts: Counter[str] = Counter()
    names = {}
    for image in images:
        counts[image.name] += 1
        count = counts[image.name]
        names[image.path.name] = image.name if count == 1 else f"{image.name} ({count})"
    return names


def find_study(db: sqlite3.Connection, files: FileStore, study_id: str) -> StoredStudy:
    """Load the study whose public id is `study_id`.

    Raises:
        NotFoundError: If there is none.
    """
    if (row := db.execute("SELECT key FROM studies WHERE id = ?", (study_id,)).fetchone()) is None:
        raise NotFoundError("there is no such study")
    return load_study(db, files, row["key"])


def load_study(db: sqlite3.Connection, files: FileStore, key: int) -> StoredStudy:
    """Load the study with the primary key `key`, which must exist."""
    return load_studies(db, files, [key], with_drawings=True)[0]


def load_studies(
    db: sqlite3.Connection, files: FileStore, keys: Sequence[int], with_drawings: bool = False
) -> list[StoredStudy]:
    """Load the studies with the primary keys `keys`, in that order, with one query for each table."""

    def select_rows(table: str, columns: str = "*") -> dict[int, list[sqlite3.Row]]:
        rows = defaultdict(list)
        query = f"SELECT {columns} FROM {table} WHERE study IN ({placeholders}) ORDER BY study, rowid"
        for row in db.execute(query, keys):
            rows[row["study"]].append(row)
        return rows

    placeholders = ",".join("?" * len(keys))
    studies = {
        row["key"]: row for row in db.execute(f"SELECT * FROM studies WHERE key IN ({placeholders})", keys)
    }
    images, reviews, deliveries = map(select_rows, ("images", "reviews", "deliveries"))
    readings = select_rows("readings", "*" if with_drawings else "key, study, time, record, '{}' AS drawings")
    return [
        _build_study(studies[key], files, images[key], readings[key], reviews[key], deliveries[key])
        for key in keys
    ]


def _build_study(
    study: sqlite3.Row,
    files: FileStore,
    image_rows: Iterable[sqlite3.Row],
    reading_rows: Iterable[sqlite3.Row],
    review_rows: Iterable[sqlite3.Row],
    delivery_rows: Iterable[sqlite3.Row],
) -> StoredStudy:
    readings = {
        row["key"]: StoredReading(
            row["key"], to_datetime(row["time"]), json.loads(row["record"]), json.loads(row["drawings"])
        )
        for row in reading_rows
    }
    return StoredStudy(
        key=study["key"],
        id=study["id"],
        kind=StudyKind(study["kind"]),
        received=to_datetime(study["received"]),
        version=study["version"],
        is_waiting=study["due"] is not None,
        is_archived=bool(study["archived"]),
        images=tuple(
            StoredImage(
                files.get_path(row["file"]), row["name"], row["digest"], ImageHeader.from_json(row["header"])
            )
            for row in image_rows
        ),
        readings=tuple(readings.values()),
        reviews=tuple(_build_review(row, readings[row["reading"]]) for row in review_rows),
        deliveries=tuple(
            Delivery(
                row["destination"], DeliveryState(row["state"]), row["attempts"], row["error"], row["version"]
            )
            for row in delivery_rows
        ),
    )


def _build_review(row: sqlite3.Row, reading: StoredReading) -> StoredReview:
    codes, withdrawal = None, None
    if row["codes"] is not None:
        codes = {name: State(state) for name, state in json.loads(row["codes"]).items()}
    if row["withdrawn"] is not None:
        withdrawal = Withdrawal(row["withdrawn_by"], to_datetime(row["withdrawn"]), row["withdrawal_reason"])
    return StoredReview(
        key=row["key"],
        reviewer=row["reviewer"],
        time=to_datetime(row["time"]),
        text=json.loads(row["text"]),
        reading=reading,
        header=ImageHeader.from_json(row["header"]),
        version=row["version"],
        codes=codes,
        agreement=json.loads(row["agreement"]),
        document_uid=row["document_uid"],
        predecessor_uids=tuple(json.loads(row["predecessor_uids"])),
        withdrawal=withdrawal,
    )
