"""pynetdicom's server with resource limits.

The base class does each TLS handshake in the accepting thread, waits indefinitely for the rest of a PDU,
reads a PDU of any length into memory, and counts idle connections against its limit of associations.
"""

import logging
import re
import socket
import ssl
import threading
from collections.abc import Callable
from socketserver import BaseServer
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.transport import ThreadedAssociationServer

from wetread.service.dimse.connection_pool import Connection, ConnectionPool, shutdown_socket
from wetread.service.dimse.options import DicomOptions

MAX_ASSOCIATIONS = 32
MAX_PENDING_CONNECTIONS = 128  # Connections that have no association yet.
MIN_IDLE_SECONDS = 2.0  # An association that is idle for this long can be evicted.
ADMISSION_TIMEOUT_SECONDS = 10.0

_MAX_PDU_BYTES = 2**24  # Some callers exceed the negotiated maximum.
_MAX_ASSOCIATION_REQUEST_BYTES = 2**18
_ASSOCIATION_REQUEST_TYPE = 0x01
_AE_TITLE_FIELDS = {"called": slice(4, 20), "calling": slice(20, 36)}  # In the body of an A-ASSOCIATE-RQ.

_logger = logging.getLogger(__name__)


class DimseServer(ThreadedAssociationServer):
    """Accepts the connections that `options` allows, each in a thread of its own."""

    request_queue_size = MAX_PENDING_CONNECTIONS

    def __init__(self, *arguments: Any, options: DicomOptions, **keywords: Any) -> None:
        self._options = options
        self._pending_pool = ConnectionPool(MAX_PENDING_CONNECTIONS, 0)
        self._association_pool = ConnectionPool(MAX_ASSOCIATIONS, MIN_IDLE_SECONDS)
        self._open_connections: dict[socket.socket, tuple[Connection, threading.Thread]] = {}
        super().__init__(*arguments, **keywords)
        self.bind(evt.EVT_CONN_OPEN, self._handle_connection_open)

    def get_connection(self, association: Association) -> Connection:
        """Return the connection that carries `association`."""
        connections = [connection for connection, _ in self._open_connections.copy().values()]
        return next(connection for connection in connections if connection.association is association)

    def admit_association(self, connection: Connection) -> bool:
        """Move an allowed caller to the pool of associations, and return False if that stays full."""
        self._pending_pool.release(connection)
        return self._association_pool.acquire(connection, ADMISSION_TIMEOUT_SECONDS)

    def stop(self) -> None:
        """Close every connection. An image that is being stored is completed, but not acknowledged."""
        BaseServer.shutdown(self)  # pynetdicom's override only works for servers from AE.start_server.
        self.server_close()
        open_connections = self._open_connections.copy().values()
        for connection, _ in open_connections:
            shutdown_socket(connection.socket)
        for _, thread in open_connections:
            thread.join()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Return whether any allowed caller matches the address."""
        address = client_address[0]
        if any(caller.matches_address(address) for caller in self._options.allowed_callers):
            return True
        _logger.warning("Refused a DICOM connection from %s: it matches no --allow-caller", address)
        return False

    def process_request(self, request: Any, client_address: Any) -> None:
        """Start the thread of a new connection."""
        request.settimeout(self._options.idle)
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls_context := self._options.tls_context:
            request = tls_context.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
        connection = Connection(request, client_address[0])
        thread = threading.Thread(target=self._serve, args=(connection, client_address), daemon=True)
        self._pending_pool.acquire(connection, timeout=0)
        self._open_connections[request] = connection, thread
        thread.start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Log a failure of `process_request` without a traceback."""
        _logger.warning("Could not set up a DICOM connection from %s", client_address[0])

    def _serve(self, connection: Connection, client_address: Any) -> None:
        stream = connection.socket
        try:
            if isinstance(stream, ssl.SSLSocket):
                stream.do_handshake()
            # An association's threads poll, so they start only once the peer has sent a byte.
            if socket.socket.recv(stream, 1, socket.MSG_PEEK):
                self.finish_request(stream, client_address)
                assert connection.association is not None
                _join_association(connection.association)
        except ssl.SSLError as error:
            _logger.warning("TLS with %s failed: %s", connection.address, error.reason)
        except OSError:
            pass  # The peer disconnected, or was evicted.
        finally:
            self._pending_pool.release(connection)
            self._association_pool.release(connection)
            del self._open_connections[stream]
            stream.close()

    def _handle_connection_open(self, event: evt.Event) -> None:
        transport: Any = event.assoc.dul.socket
        connection, _ = self._open_connections[transport.socket]
        connection.association = event.assoc
        transport.recv = _PduReader(connection, event.assoc, transport.recv).read


class _PduReader:
    """Wraps a transport's `recv`, which pynetdicom calls for a PDU's header and then for its body."""

    def __init__(
        self, connection: Connection, association: Association, receive: Callable[[int], bytearray]
    ) -> None:
        self._connection = connection
        self._association = association
        self._receive = receive
        self._read_count = 0
        self._first_pdu_type: int | None = None

    def read(self, size: int) -> bytearray:
        max_size = _MAX_PDU_BYTES if self._association.is_established else _MAX_ASSOCIATION_REQUEST_BYTES
        # A caller that does not wait for each response could queue any number of images in memory.
        if size > max_size or self._association.dimse.msg_queue.qsize() > 1:
            _logger.warning(
                "Closed the DICOM connection from %s: it sent a PDU of over %d bytes or pipelined requests",
                self._connection.address,
                max_size,
            )
            raise ConnectionAbortedError
        data = self._receive(size)
        self._connection.record_activity()
        self._read_count += 1
        if self._read_count == 1 and data:
            self._first_pdu_type = data[0]
        elif self._read_count == 2 and self._first_pdu_type == _ASSOCIATION_REQUEST_TYPE:
            self._repair_ae_titles(data)
        return data

    def _repair_ae_titles(self, request: bytearray) -> None:
        """Replace the bytes of an AE title that make pynetdicom abort. Real devices send such titles."""
        for role, field in _AE_TITLE_FIELDS.items():
            ae_title = bytes(request[field])
            unpadded_title = ae_title.partition(b"\0")[0].strip(b" ") or b"?"
            repaired_title = re.sub(rb"[^ -\[\]-~]", b"?", unpadded_title)
            if ae_title and repaired_title != ae_title.strip(b" "):
                request[field] = repaired_title.ljust(len(ae_title))
                _logger.warning(
                    "The %s AE title %r from %s is invalid, and is treated as %r",
                    role,
                    ae_title.rstrip(b" "),
                    self._connection.address,
                    repaired_title.decode(),
                )


def _join_association(association: Association) -> None:
    """Wait for `association` to end. It would otherwise await a request after its connection has closed."""
    while association.is_alive():
        association.join(0.1)
        if association.dul.ident and not association.dul.is_alive():
            association.dul.to_user_queue.put(None)  # type: ignore[arg-type]
            association.join()
