"""Connections, locks and transactions of the store's SQLite database."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from wetread.errors import InputError
from wetread.service.errors import StorageError, StoreInUseError
from wetread.service.storage.migrations import SCHEMA_VERSION, apply_migrations, get_schema_version

DATABASE_FILE_NAME = "wetread.sqlite"

_BUSY_TIMEOUT_SECONDS = 10
_LOCK_POLL_SECONDS = 0.005
_MAX_MAPPED_BYTES = 2**30


class Database:
    """One writer at a time, across threads and processes, and any number of readers.

    Args:
        directory: The store's directory.
        exclusive: Whether to hold the lock that allows only one service for each store.
        migrate_data: See `apply_migrations`.

    Raises:
        StoreInUseError: If another service holds that lock, or has the database open during a migration.
        InputError: If the database is damaged or has a newer schema.
    """

    def __init__(
        self, directory: Path, exclusive: bool, migrate_data: Callable[[sqlite3.Connection], None]
    ) -> None:
        self.path = directory / DATABASE_FILE_NAME
        self._thread_lock = threading.RLock()
        self._process_lock = FileLock(directory / "wetread.write.lock", thread_local=False)
        self._idle_readers: deque[sqlite3.Connection] = deque()
        in_use_error = StoreInUseError(directory, "is in use by another wetread service")
        with ExitStack() as stack:
            try:
                if exclusive:
                    stack.enter_context(FileLock(directory / "wetread.lock", timeout=0, thread_local=False))
                with self.lock_writes():
                    self._migrate(migrate_data)
                    self._writer = stack.enter_context(closing(_open_connection(self.path)))
                    self._writer.execute("PRAGMA journal_mode = WAL")
                self._observer = stack.enter_context(closing(_open_connection(self.path)))
            except Timeout:
                raise in_use_error from None
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise in_use_error from None
                raise InputError(self.path, f"cannot be opened: {error}") from None
            self._resources = stack.pop_all()

    def _migrate(self, migrate_data: Callable[[sqlite3.Connection], None]) -> None:
        if not self.path.exists():
            self.path.touch(0o600)
        with closing(_open_connection(self.path)) as db:
            version = get_schema_version(db)
            if version > SCHEMA_VERSION:
                cause = f"has schema version {version}, but the newest supported is {SCHEMA_VERSION}"
                raise InputError(self.path, f"{cause}; upgrade wetread")
            if version < SCHEMA_VERSION:
                # This mode makes the migration fail while an older service has the database open.
                db.executescript("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE")
                apply_migrations(db, migrate_data)

    @contextmanager
    def lock_writes(self) -> Iterator[None]:
        """Exclude all other writers. The lock is reentrant, so it can span several transactions."""
        with self._thread_lock, self._process_lock.acquire(poll_interval=_LOCK_POLL_SECONDS):
            yield

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """Run a write transaction, which is durable when the block ends.

        Raises:
            StorageError: If the disk is full or not writable.
        """
        try:
            with self.lock_writes(), self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
        except sqlite3.OperationalError as error:
            raise StorageError(f"the store cannot be written: {error}") from error

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Run a read transaction, which sees one snapshot and never waits for the writer."""
        try:
            db = self._idle_readers.pop()
        except IndexError:
            db = _open_connection(self.path)
            db.execute(f"PRAGMA mmap_size = {_MAX_MAPPED_BYTES}")
        try:
            db.execute("BEGIN")
            yield db
        finally:
            db.rollback()
            self._idle_readers.append(db)

    def get_data_version(self) -> int:
        """Return a number that changes with every commit, by this or any other process."""
        return int(self._observer.execute("PRAGMA data_version").fetchone()[0])

    def truncate_log(self) -> None:
        """Empty the write-ahead log, which still contains deleted rows."""
        with self.lock_writes():
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close all connections and release the service lock."""
        with self._thread_lock:
            while self._idle_readers:
                self._idle_readers.pop().close()
            self._resources.close()


def to_datetime(timestamp: float) -> datetime:
    """Convert a stored time, in seconds since 1970, to an aware UTC datetime."""
    return datetime.fromtimestamp(timestamp, UTC)


def to_timestamp(time: datetime) -> float:
    """Convert `time` to seconds since 1970. A naive datetime is taken as UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _open_connection(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, _BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    # With temp_store and secure_delete, patient data reaches no other file and does not outlive its row.
    db.executescript(
        "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;"
        " PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
    )
    return db
