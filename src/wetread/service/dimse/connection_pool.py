"""A bounded set of connections that idle or stalled peers cannot exhaust."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from pynetdicom.association import Association


@dataclass(eq=False)
class Connection:
    """An accepted connection.

    Attributes:
        socket: Its socket.
        address: The peer's IP address.
        association: The association on it, once the peer has sent data.
        last_activity: The monotonic time of the last complete PDU or response.
        is_storing: Whether an image from it is being stored, which prevents eviction.
    """

    socket: socket.socket
    address: str
    association: Association | None = None
    last_activity: float = field(default_factory=time.monotonic)
    is_storing: bool = False

    def record_activity(self) -> None:
        """Reset the idle time."""
        self.last_activity = time.monotonic()


def shutdown_socket(stream: socket.socket) -> None:
    """End a connection from another thread, which also interrupts a blocked read."""
    with suppress(OSError):
        socket.socket.shutdown(stream, socket.SHUT_RDWR)  # SSLSocket.shutdown would switch TLS off.


class ConnectionPool:
    """Pool of at most `max_size` connections.

    When it is full, `acquire` evicts the connection that has been idle longest, provided that this is at
    least `min_idle_seconds`.
    """

    def __init__(self, max_size: int, min_idle_seconds: float) -> None:
        self._max_size = max_size
        self._min_idle_seconds = min_idle_seconds
        self._connections: set[Connection] = set()
        self._condition = threading.Condition()

    def acquire(self, connection: Connection, timeout: float) -> bool:
        """Add `connection`. Return False if no slot became free or evictable within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        with self._condition:
            while len(self._connections) >= self._max_size:
                evictable = (other for other in self._connections if not other.is_storing)
                idlest = min(evictable, key=lambda other: other.last_activity, default=None)
                if idlest and time.monotonic() - idlest.last_activity >= self._min_idle_seconds:
                    self._connections.remove(idlest)
                    shutdown_socket(idlest.socket)
                elif time.monotonic() >= deadline:
                    return False
                else:
                    self._condition.wait(self._min_idle_seconds / 4)
            connection.record_activity()
            self._connections.add(connection)
            return True

    def release(self, connection: Connection) -> None:
        """Remove `connection`, if it is in the pool."""
        with self._condition:
            self._connections.discard(connection)
            self._condition.notify()
