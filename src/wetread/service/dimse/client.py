"""Open associations with a remote DICOM node."""

import socket
from collections.abc import Callable, Sequence
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from wetread.service.dimse.connection_pool import shutdown_socket
from wetread.service.remote.addresses import parse_ae_title, parse_node_address
from wetread.service.remote.errors import RejectedError, UnreachableError
from wetread.service.remote.options import RemoteOptions

_CONNECT_TIMEOUT_SECONDS = 10.0
_REJECTED_PERMANENT = 1  # The result field of an A-ASSOCIATE-RJ.


class DimseClient:
    """Holds at most one association with the node of `options`, and reopens it on demand.

    Args:
        options: The node and the connection's settings.
        contexts: The presentation contexts to propose.
        roles: SCP/SCU role selection items, for C-GET.
        handle_c_store: The handler of C-GET's sub-operations.

    Raises:
        WetreadError: `options` has an invalid address, AE title or certificate.
    """

    def __init__(
        self,
        options: RemoteOptions,
        contexts: Sequence[PresentationContext],
        roles: Sequence[Any] = (),
        handle_c_store: Callable[[evt.Event], int] | None = None,
    ) -> None:
        self.node = parse_node_address(options.address, "address")
        self._timeout = options.timeout
        self._tls_context = options.create_tls_context() if options.tls else None
        self._roles = list(roles)
        self._handlers: list[Any] = [(evt.EVT_CONN_OPEN, self._handle_connection_open)]
        if handle_c_store:
            self._handlers.append((evt.EVT_C_STORE, handle_c_store))
        self._entity = entity = AE(parse_ae_title(options.ae_title, "ae_title"))
        entity.requested_contexts = list(contexts)
        entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = options.timeout
        entity.connection_timeout = min(_CONNECT_TIMEOUT_SECONDS, options.timeout)
        self._association: Association | None = None
        self._socket: socket.socket | None = None
        self._is_aborted = False

    def get_association(self, sop_class_uid: str, service_name: str) -> Association:
        """Return an established association.

        Args:
            sop_class_uid: A SOP class that the node must accept.
            service_name: Its name, for the error message.

        Raises:
            UnreachableError: The node is down, does not answer, or rejects the association for now.
            RejectedError: The node rejects the association permanently, or does not accept the SOP class.
        """
        if not (self._association and self._association.is_established):
            self._association = self._open_association()
        if not self.is_accepted(sop_class_uid):
            raise RejectedError(f"{self.node.ae_title} does not accept {service_name}")
        return self._association

    def is_accepted(self, sop_class_uid: str) -> bool:
        """Return whether the latest association has a presentation context for `sop_class_uid`."""
        contexts = self._association.accepted_contexts if self._association else ()
        return any(context.abstract_syntax == sop_class_uid for context in contexts)

    def create_disconnection_error(self) -> UnreachableError:
        """Return the error for a request that got no response."""
        return UnreachableError(f"{self.node.ae_title} closed the connection or did not answer")

    def release(self) -> None:
        """Release the association, if there is one."""
        if self._association:
            self._association.release()
            self._association = None

    def abort(self) -> None:
        """Make the current request and all later ones fail. Any thread may call this."""
        self._is_aborted = True
        if self._socket:
            shutdown_socket(self._socket)

    def _open_association(self) -> Association:
        ae_title, host, port = self.node
        self._socket = None
        try:
            association = self._entity.associate(
                host,
                port,
                ae_title=ae_title,
                tls_args=(self._tls_context, host) if self._tls_context else None,
                ext_neg=self._roles,
                evt_handlers=self._handlers,
            )
        except OSError:
            raise UnreachableError(f"the host name of {ae_title} cannot be resolved") from None
        if association.is_rejected:
            rejection: Any = association.acceptor.primitive
            error_type = RejectedError if rejection.result == _REJECTED_PERMANENT else UnreachableError
            raise error_type(f"{ae_title} rejected the association: {rejection.reason_str.lower()}")
        if association.is_established or association.rejected_contexts:
            return association
        if self._socket:
            raise self.create_disconnection_error()
        if self._tls_context:
            raise UnreachableError(f"{ae_title} cannot be reached, or TLS with it failed")
        raise UnreachableError(f"{ae_title} cannot be reached")

    def _handle_connection_open(self, event: evt.Event) -> None:
        transport: Any = event.assoc.dul.socket
        self._socket = stream = transport.socket
        stream.settimeout(self._timeout)  # pynetdicom would wait indefinitely for the rest of a PDU.
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._is_aborted:
            shutdown_socket(stream)
