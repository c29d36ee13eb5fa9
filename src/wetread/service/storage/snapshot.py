"""Consistent copies of a store that is in use."""

import hashlib
import shutil
import sqlite3
from contextlib import ExitStack, closing, suppress

from wetread.errors import InputError
from wetread.service.storage.database import DATABASE_FILE_NAME
from wetread.service.storage.files import KEY_FILE_NAME, FileStore
from wetread.service.storage.store import Store


def write_snapshot(store: Store, target: FileStore) -> int:
    """Copy `store` as it is at one instant into the empty `target`, and return the number of studies.

    Image files never change, so most are copied first. Writers wait only while the few that arrived in
    the meantime are copied.
    """
    copied_names = set()
    with store.database.read() as db:
        file_names = _list_file_names(db)
    for file_name in file_names:
        with suppress(FileNotFoundError):  # deleted or being moved; the second pass decides
            _copy_image(store.files, target, file_name)
            copied_names.add(file_name)
    with ExitStack() as stack:
        with store.database.lock_writes():
            db = stack.enter_context(store.database.read())
            file_names = _list_file_names(db)  # this query fixes the transaction's snapshot
            for file_name in file_names - copied_names:
                if not store.files.find_file(file_name).exists():
                    cause = f"the image is missing; send or delete its study {_get_study_id(db, file_name)}"
                    raise InputError(store.files.get_path(file_name), cause)
                _copy_image(store.files, target, file_name)
        (target.directory / DATABASE_FILE_NAME).touch(0o600)
        with closing(sqlite3.connect(target.directory / DATABASE_FILE_NAME)) as target_db:
            db.backup(target_db)
        study_count: int = db.execute("SELECT count(*) FROM studies").fetchone()[0]
    for file_name in copied_names - file_names:
        target.get_path(file_name).unlink()
    shutil.copy(store.directory / KEY_FILE_NAME, target.directory)
    return study_count


def verify_store(store: Store) -> int:
    """Check the database's integrity and each image's digest, and return the number of studies.

    Raises:
        InputError: If the database is damaged, or an image is missing or changed.
    """
    with store.database.read() as db:
        try:
            result = db.execute("PRAGMA integrity_check").fetchone()[0]
        except sqlite3.DatabaseError as error:
            result = str(error)
        if result != "ok":
            raise InputError(DATABASE_FILE_NAME, f"the database is damaged: {result}")
        for file_name, expected_digest in db.execute("SELECT file, digest FROM images").fetchall():
            path = store.files.find_file(file_name)
            if not path.is_file():
                raise InputError(path.relative_to(store.directory), "the image is missing")
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != expected_digest:
                    raise InputError(path.relative_to(store.directory), "the image does not match its digest")
        return int(db.execute("SELECT count(*) FROM studies").fetchone()[0])


def _list_file_names(db: sqlite3.Connection) -> set[str]:
    return {file_name for (file_name,) in db.execute("SELECT file FROM images")}


def _get_study_id(db: sqlite3.Connection, file_name: str) -> str:
    query = "SELECT id FROM studies JOIN images ON studies.key = study WHERE file = ?"
    return str(db.execute(query, (file_name,)).fetchone()[0])


def _copy_image(source: FileStore, target: FileStore, file_name: str) -> None:
    target.get_path(file_name).parent.mkdir(0o700, exist_ok=True)
    shutil.copy(source.find_file(file_name), target.get_path(file_name))
