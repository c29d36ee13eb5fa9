"""What has been retrieved from each PACS, so that a backfill resumes and polling repeats nothing."""

import hashlib
from dataclasses import dataclass
from datetime import date

from wetread.service.storage.database import Database


@dataclass(frozen=True)
class PullLog:
    """The progress of the job named `source`.

    It holds digests in place of UIDs, and outlasts a study's deletion, so that the study is not pulled again.
    """

    database: Database
    source: str

    def is_pulled(self, uid: str, instance_count: int | None) -> bool:
        """Return whether the study or series `uid` was retrieved when it had `instance_count` instances."""
        with self.database.read() as db:
            row = db.execute(
                "SELECT 1 FROM pulled_studies WHERE source = ? AND uid_digest = ? AND instance_count = ?",
                (self.source, _hash_uid(uid), instance_count),
            ).fetchone()
        return row is not None

    def mark_pulled(self, instance_counts: dict[str, int | None]) -> None:
        """Record retrieved studies and series, by UID. One with an unknown count is left out."""
        with self.database.write() as db:
            db.executemany(
                "INSERT OR REPLACE INTO pulled_studies (source, uid_digest, instance_count) VALUES (?, ?, ?)",
                [(self.source, _hash_uid(uid), count) for uid, count in instance_counts.items() if count],
            )

    def get_cursor(self) -> date | None:
        """Return the date of the last poll that had no failure."""
        with self.database.read() as db:
            row = db.execute(
                "SELECT polled_through FROM pull_cursors WHERE source = ?", (self.source,)
            ).fetchone()
        return date.fromisoformat(row[0]) if row else None

    def set_cursor(self, day: date) -> None:
        """Set the date that `get_cursor` returns."""
        with self.database.write() as db:
            db.execute(
                "INSERT OR REPLACE INTO pull_cursors (source, polled_through) VALUES (?, ?)",
                (self.source, day.isoformat()),
            )


def _hash_uid(uid: str) -> str:
    return hashlib.sha256(uid.encode()).hexdigest()[:32]
