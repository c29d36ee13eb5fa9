"""Queries that list, filter and count studies."""

import json
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from wetread.records.chest import Level
from wetread.service.storage.database import Database, to_timestamp
from wetread.service.storage.files import FileStore
from wetread.service.storage.studies.headers import has_patient_conflict
from wetread.service.storage.studies.search import parse_query
from wetread.service.storage.studies.triage import FILTERABLE_FINDINGS, WorklistRank, compute_finding_mask
from wetread.service.storage.study import DeliveryState, StoredStudy, StudyKind, load_studies

MAX_PRIOR_STUDIES = 50

_ITERATION_PAGE_SIZE = 200
_MAX_CANDIDATES = 3000  # with more matches than this, scanning the covering index is as fast
_UID_QUERY_PATTERN = re.compile(r"[0-9]+(\.[0-9]+){3,}")


class WorklistView(StrEnum):
    """A subset of the studies. `OPEN` is the live list."""

    ALL = "all"
    OPEN = "open"
    FLAGGED = "flagged"
    REVIEWED = "reviewed"
    SET_ASIDE = "set_aside"
    ARCHIVED = "archived"
    UNDELIVERED = "undelivered"


_VIEW_CONDITIONS = {
    WorklistView.ALL: "1",
    WorklistView.OPEN: f"place < {WorklistRank.REVIEWED:d}",
    WorklistView.FLAGGED: f"place <= {WorklistRank.FLAGGED:d} AND flagged",
    WorklistView.REVIEWED: f"place = {WorklistRank.REVIEWED:d}",
    WorklistView.SET_ASIDE: f"place = {WorklistRank.SET_ASIDE:d}",
    WorklistView.ARCHIVED: f"place = {WorklistRank.ARCHIVED:d}",
}
_UNDELIVERED_KEYS_QUERY = "SELECT study FROM deliveries INDEXED BY deliveries_due WHERE state != 'delivered'"
# The index `worklist` covers every filter column. The table itself is in order of arrival.
_ORDERINGS = {
    "priority": ("INDEXED BY worklist", "place, score DESC, key"),
    "oldest": ("NOT INDEXED", "key"),
    "newest": ("NOT INDEXED", "key DESC"),
    "date": ("INDEXED BY studies_by_date", "study_date DESC, key DESC"),
}


def _validate_finding(name: str) -> str:
    if name not in FILTERABLE_FINDINGS:
        raise ValueError(f"use one of {', '.join(FILTERABLE_FINDINGS)}")
    return name


class WorklistFilters(BaseModel):
    """The conditions, order and page of a worklist query."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    q: str = Field(
        "",
        max_length=200,
        description="Word prefixes of a name, ID, accession number, finding or caption; or a whole UID.",
    )
    show: WorklistView = WorklistView.ALL
    level: Level | None = None
    kind: StudyKind | None = None
    finding: Annotated[str, AfterValidator(_validate_finding)] | None = Field(
        None, description="Present or uncertain, by the review if there is one."
    )
    since: datetime | None = Field(None, description="Received then or later. UTC unless it names a zone.")
    date_from: date | None = Field(None, description="The earliest study date.")
    date_to: date | None = Field(None, description="The latest study date.")
    order: Literal["priority", "oldest", "newest", "date"] = "priority"
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)

    def get_date_range(self) -> tuple[str, str] | None:
        """Return the least and greatest `study_date` column value that match, or None for no limit."""
        if not (self.date_from or self.date_to):
            return None
        first, last = (
            day.isoformat().replace("-", "") for day in (self.date_from or date.min, self.date_to or date.max)
        )
        return first, f"{last}999999"


@dataclass(frozen=True)
class Worklist:
    """Read-only queries over the studies in `database`."""

    database: Database
    files: FileStore

    def search_studies(self, filters: WorklistFilters) -> tuple[list[StoredStudy], int]:
        """Return one page of the studies that match `filters`, and the number of matches."""
        index_clause, ordering = _ORDERINGS[filters.order]
        count_index_clause = "INDEXED BY worklist"
        view_condition = _VIEW_CONDITIONS.get(filters.show, f"key IN ({_UNDELIVERED_KEYS_QUERY})")
        with self.database.read() as db:
            conditions = _build_conditions(db, filters)
            if (candidate_keys := _find_candidate_keys(db, filters)) is not None:
                conditions.append(("key IN (SELECT value FROM json_each(?))", json.dumps(candidate_keys)))
                index_clause = count_index_clause = "NOT INDEXED"
            where = " AND ".join([view_condition, *(condition for condition, _ in conditions)])
            values = [value for _, value in conditions]
            keys = _select_keys(
                db,
                f"SELECT key FROM studies {index_clause} WHERE {where} ORDER BY {ordering} LIMIT ? OFFSET ?",
                (*values, filters.limit, filters.offset),
            )
            is_last_page = len(keys) < filters.limit and (keys or not filters.offset)
            if is_last_page:
                total = filters.offset + len(keys)
            elif conditions or filters.show not in _VIEW_CONDITIONS:
                query = f"SELECT count(*) FROM studies {count_index_clause} WHERE {where}"
                total = db.execute(query, values).fetchone()[0]
            else:
                total = _count_studies(db, view_condition)
            return load_studies(db, self.files, keys), total

    def count_studies(self) -> dict[str, int]:
        """Return the number of studies in each view, and of urgent, waiting and undelivered studies."""
        with self.database.read() as db:
            counts = {view.value: _count_studies(db, where) for view, where in _VIEW_CONDITIONS.items()}
            undelivered = db.execute(f"SELECT count(DISTINCT study) FROM ({_UNDELIVERED_KEYS_QUERY})")
            return counts | {
                Level.URGENT.value: _count_studies(db, f"place = {WorklistRank.URGENT:d}"),
                "waiting": count_waiting_studies(db),
                "undelivered": undelivered.fetchone()[0],
            }

    def count_deliveries(self) -> Counter[tuple[str, DeliveryState]]:
        """Return the number of deliveries for each destination and state."""
        with self.database.read() as db:
            rows = db.execute("SELECT destination, state, count(*) FROM deliveries GROUP BY 1, 2")
            return Counter({(name, DeliveryState(state)): count for name, state, count in rows})

    def find_next_study(self, excluded_ids: list[str], kind: StudyKind | None = None) -> StoredStudy | None:
        """Return the most pressing open study of `kind` that can be signed and is not in `excluded_ids`."""
        with self.database.read() as db:
            rows = db.execute(
                f"SELECT key, id FROM studies INDEXED BY worklist WHERE {_VIEW_CONDITIONS[WorklistView.OPEN]}"
                " AND due IS NULL AND kind = coalesce(?, kind) ORDER BY place, score DESC, key",
                (kind,),
            )
            with closing(rows):
                for key, study_id in rows:
                    (study,) = load_studies(db, self.files, [key])
                    if study_id not in excluded_ids and not study.has_patient_conflict:
                        return study
        return None

    def list_prior_studies(self, study: StoredStudy) -> list[StoredStudy]:
        """Return the other chest studies of the patient of `study`, the newest study date first."""
        if study.has_patient_conflict:
            return []
        with self.database.read() as db:
            keys = _select_keys(
                db,
                "SELECT key FROM studies INDEXED BY studies_of_patient WHERE patient_id = ? AND key != ?"
                " AND kind = ? ORDER BY study_date DESC, key DESC LIMIT ?",
                (study.header.patient_key, study.key, StudyKind.CHEST, MAX_PRIOR_STUDIES),
            )
            candidates = load_studies(db, self.files, keys)
        return [
            candidate
            for candidate in candidates
            if not candidate.set_aside_reason
            and not has_patient_conflict([study.header, *(image.header for image in candidate.images)])
        ]

    def iterate_studies(self, kind: StudyKind, reviewed: bool) -> Iterator[StoredStudy]:
        """Yield the reviewed or the unreviewed studies of `kind`, in order of arrival.

        Each page is a separate transaction, so that a slow consumer does not block log checkpoints.
        """
        last_key = 0
        while True:
            with self.database.read() as db:
                keys = _select_keys(
                    db,
                    "SELECT key FROM studies NOT INDEXED WHERE key > ? AND kind = ? AND (place = ?) = ?"
                    " ORDER BY key LIMIT ?",
                    (last_key, kind, WorklistRank.REVIEWED, reviewed, _ITERATION_PAGE_SIZE),
                )
                studies = load_studies(db, self.files, keys)
            if not studies:
                return
            yield from studies
            last_key = keys[-1]


def count_waiting_studies(db: sqlite3.Connection) -> int:
    """Return the number of studies that wait to be read."""
    return int(db.execute("SELECT count(*) FROM studies WHERE due IS NOT NULL").fetchone()[0])


def _count_studies(db: sqlite3.Connection, condition: str) -> int:
    return int(db.execute(f"SELECT total(count) FROM study_counts WHERE {condition}").fetchone()[0])


def _select_keys(db: sqlite3.Connection, query: str, values: tuple[object, ...]) -> list[int]:
    return [key for (key,) in db.execute(query, values)]


def _find_key_by_uid(db: sqlite3.Connection, query: str) -> list[int]:
    is_uid = _UID_QUERY_PATTERN.fullmatch(query.strip())
    return _select_keys(db, "SELECT key FROM studies WHERE id = ?", (query.strip(),)) if is_uid else []


def _find_candidate_keys(db: sqlite3.Connection, filters: WorklistFilters) -> list[int] | None:
    """Return a small superset of the matching keys if an index gives one, or None to scan all studies."""
    if keys := _find_key_by_uid(db, filters.q):
        return keys
    terms = parse_query(filters.q)
    if filters.q.strip() and not terms:  # only punctuation, which no word contains
        return []
    lookups: list[tuple[str, tuple[str, ...]]] = [
        ("SELECT study FROM search_words WHERE word BETWEEN ? AND ?", (term, term + chr(sys.maxunicode)))
        for term in terms
    ]
    if date_range := filters.get_date_range():
        lookups.append(("SELECT key FROM studies WHERE study_date BETWEEN ? AND ?", date_range))
    if filters.show is WorklistView.UNDELIVERED:
        lookups.append((_UNDELIVERED_KEYS_QUERY, ()))
    for query, values in lookups:
        keys = _select_keys(db, f"{query} LIMIT ?", (*values, _MAX_CANDIDATES))
        if len(keys) < _MAX_CANDIDATES:
            return keys
    return None


def _build_conditions(db: sqlite3.Connection, filters: WorklistFilters) -> list[tuple[str, object]]:
    conditions: list[tuple[str, object]] = []
    if not _find_key_by_uid(db, filters.q):
        conditions += [("search GLOB ?", f"* {term}*") for term in parse_query(filters.q)]
    if filters.level:
        conditions.append(("level = ?", filters.level))
    if filters.kind:
        conditions.append(("kind = ?", filters.kind))
    if filters.finding:
        conditions.append(("findings & ?", compute_finding_mask([filters.finding])))
    if filters.since:
        conditions.append(("received >= ?", to_timestamp(filters.since)))
    if date_range := filters.get_date_range():
        conditions += zip(("study_date >= ?", "study_date <= ?"), date_range, strict=True)
    return conditions
