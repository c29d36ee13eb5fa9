"""Versioned schema migrations. The script `NNN_*.sql` upgrades version NNN - 1 to version NNN."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

_SCRIPT_PATHS = sorted(Path(__file__).parent.glob("[0-9][0-9][0-9]_*.sql"))

SCHEMA_VERSION = len(_SCRIPT_PATHS)


def get_schema_version(db: sqlite3.Connection) -> int:
    """Return the schema version of `db`, which is 0 for an empty database."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def apply_migrations(db: sqlite3.Connection, migrate_data: Callable[[sqlite3.Connection], None]) -> None:
    """Upgrade `db` to `SCHEMA_VERSION` in one transaction, so that a crash leaves it unchanged.

    Args:
        db: A connection with no open transaction.
        migrate_data: Called after the scripts, to fill the columns that SQL cannot compute.
    """
    scripts = [path.read_text("utf-8") for path in _SCRIPT_PATHS[get_schema_version(db) :]]
    with db:
        db.executescript("\n".join(["BEGIN EXCLUSIVE;", *scripts]))
        migrate_data(db)
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
