"""The bookkeeping that follows every change of a study, inside its transaction."""

import sqlite3

from wetread.service.storage.files import FileStore
from wetread.service.storage.studies.quality import update_statistics
from wetread.service.storage.studies.triage import update_triage_columns
from wetread.service.storage.study import StoredStudy, load_study


def update_derived_data(db: sqlite3.Connection, files: FileStore, key: int) -> StoredStudy:
    """Recompute the worklist columns and statistics of the study `key`, and return the study."""
    study = load_study(db, files, key)
    update_triage_columns(db, study)
    update_statistics(db, study)
    return study


def increment_version(db: sqlite3.Connection, key: int) -> None:
    """Invalidate the version of the study `key` that reviewers and the reading worker hold."""
    db.execute("UPDATE studies SET version = version + 1 WHERE key = ?", (key,))


def record_change(db: sqlite3.Connection, files: FileStore, key: int) -> StoredStudy:
    """Increment the version of the study `key`, update its derived data, and return the study."""
    increment_version(db, key)
    return update_derived_data(db, files, key)
