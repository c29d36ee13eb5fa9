"""A cache of response bodies that is emptied whenever the database changes."""

import threading
from collections.abc import Callable, Hashable

from wetread.service.storage.database import Database

_MAX_ENTRIES = 64


class ResponseCache:
    """Lets all the users who poll one worklist page share one query of `database`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._data_version: int | None = None
        self._bodies: dict[Hashable, str] = {}

    def get_body(self, key: Hashable, render_body: Callable[[], str]) -> str:
        """Return the body for `key`, calling `render_body` unless it ran since the latest commit."""
        with self._lock:
            data_version = self._database.get_data_version()
            if data_version != self._data_version or len(self._bodies) >= _MAX_ENTRIES:
                self._data_version, self._bodies = data_version, {}
            bodies = self._bodies  # if a commit replaces it during rendering, the result is not cached
        if key not in bodies:
            bodies[key] = render_body()
        return bodies[key]
