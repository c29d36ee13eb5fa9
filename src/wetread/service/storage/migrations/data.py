"""The part of a migration that SQL cannot do: new header fields, document UIDs and derived columns."""

import logging
import sqlite3
from contextlib import suppress

from wetread.errors import WetreadError
from wetread.service.storage.audit import SYSTEM_USER
from wetread.service.storage.files import FileStore
from wetread.service.storage.studies.changes import update_derived_data
from wetread.service.storage.studies.headers import ImageHeader, read_image_header
from wetread.service.storage.studies.reviews import mark_withdrawn, store_document_uid
from wetread.service.storage.study import StoredStudy, load_study

_PROGRESS_INTERVAL = 2000

_logger = logging.getLogger(__name__)


def migrate_data(db: sqlite3.Connection, files: FileStore) -> None:
    """Update every study after the SQL scripts have run. No file in `files` is changed."""
    rows = db.execute("SELECT key FROM studies").fetchall()
    for index, (key,) in enumerate(rows, start=1):
        if index % _PROGRESS_INTERVAL == 0:
            _logger.info("Migrating the store: study %d of %d", index, len(rows))
        _reload_headers(db, files, key)
        _complete_reviews(db, load_study(db, files, key))
        update_derived_data(db, files, key)


def _reload_headers(db: sqlite3.Connection, files: FileStore, study_key: int) -> None:
    for row in db.execute("SELECT file, name FROM images WHERE study = ?", (study_key,)).fetchall():
        with suppress(WetreadError):
            header = read_image_header(files.find_file(row["file"]), row["name"])
            if header != ImageHeader():  # an unreadable file keeps its stored header
                db.execute("UPDATE images SET header = ? WHERE file = ?", (header.to_json(), row["file"]))


def _complete_reviews(db: sqlite3.Connection, study: StoredStudy) -> None:
    """Add what version 1 did not store with a review, and withdraw it if its images were replaced."""
    for review in study.reviews:
        if review.version is not None or review.withdrawal:
            continue
        if not study.file_names.issuperset(review.reading.record["images"]):
            mark_withdrawn(db, review, SYSTEM_USER, "an image was replaced after the review")
            continue
        db.execute("UPDATE reviews SET header = ? WHERE key = ?", (study.header.to_json(), review.key))
        with suppress(WetreadError):  # a study of two patients has no document
            store_document_uid(db, study, review)
