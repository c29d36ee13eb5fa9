"""The worker that deletes reviewed studies when their retention period ends."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from wetread.service.storage.store import Store
from wetread.service.workers.reading import try_step

_INTERVAL_SECONDS = 3600


@contextmanager
def run_retention(store: Store, retention_days: float) -> Iterator[None]:
    """Delete the studies in `store` that are `retention_days` past their review, now and then hourly."""
    stop_event = threading.Event()
    retention_seconds = timedelta(days=retention_days).total_seconds()

    def delete_expired_studies() -> None:
        while store.delete_expired_studies(retention_seconds) and not stop_event.wait(0.1):
            pass  # the pause between batches lets other writers take the lock

    def run() -> None:
        while not stop_event.is_set():
            try_step(delete_expired_studies, "deleting expired studies")
            stop_event.wait(_INTERVAL_SECONDS)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
