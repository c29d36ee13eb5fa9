"""Send HL7 v2 messages over the Minimal Lower Layer Protocol."""

import socket
from contextlib import ExitStack

import hl7

from wetread.formats.clinical.hl7v2 import MessageRouting, create_oru_message, get_control_id
from wetread.service.delivery.destination import Destination
from wetread.service.delivery.sender import OutgoingDocument, Sender
from wetread.service.remote.addresses import parse_socket_address
from wetread.service.remote.errors import RejectedError, RemoteError, UnreachableError

_START_BLOCK = b"\x0b"
_END_BLOCK = b"\x1c\r"
_MAX_ACKNOWLEDGMENT_BYTES = 2**20
_ACCEPT_CODES = ("AA", "CA")
_ERROR_CODES = ("AE", "CE")
_REJECT_CODES = ("AR", "CR")  # These include a receiver that is temporarily down.


class MllpSender(Sender):
    """Sends an ORU^R01 message for each document, and waits for its acknowledgment."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._host, self._port = parse_socket_address(destination.address, "address")
        self._tls_context = destination.create_tls_context() if destination.tls else None
        self._routing = MessageRouting(
            destination.sending_facility, destination.receiving_application, destination.receiving_facility
        )

    def send(self, document: OutgoingDocument) -> None:
        """Send the message over a new connection."""
        if not document.content.sources.patient_id:
            raise RejectedError("the study has no valid patient ID, which an HL7 message requires")
        message = create_oru_message(document.content, self._routing)
        try:
            acknowledgment = self._send_and_receive(message.encode())
        except OSError as error:
            raise UnreachableError(f"the connection to the receiver failed: {error}") from None
        _check_acknowledgment(acknowledgment, get_control_id(document.content))

    def _send_and_receive(self, message: bytes) -> bytes:
        """python-hl7's client has no timeout and no TLS, and takes one `recv` for a whole frame."""
        with ExitStack() as stack:
            address = self._host, self._port
            stream = stack.enter_context(socket.create_connection(address, self.destination.timeout))
            if self._tls_context:
                stream = stack.enter_context(
                    self._tls_context.wrap_socket(stream, server_hostname=self._host)
                )
            stream.sendall(_START_BLOCK + message + _END_BLOCK)
            received = b""
            while _END_BLOCK not in received and len(received) < _MAX_ACKNOWLEDGMENT_BYTES:
                chunk = stream.recv(2**16)
                if not chunk:
                    raise RemoteError("the receiver closed the connection without an acknowledgment")
                received += chunk
        return received.partition(_END_BLOCK)[0].rpartition(_START_BLOCK)[2]


def _check_acknowledgment(acknowledgment: bytes, control_id: str) -> None:
    text = acknowledgment.decode("latin-1").replace("\r\n", "\r").replace("\n", "\r")
    try:
        segment = hl7.parse(text).segment("MSA")
        code, acknowledged_id = str(segment[1]), str(segment[2])
    except (hl7.HL7Exception, LookupError, AssertionError):
        raise RemoteError("the receiver's answer is not an HL7 acknowledgment") from None
    if code in _ERROR_CODES:
        raise RejectedError(f"the receiver found an error in the message (MSA-1 is {code})")
    if code in _REJECT_CODES:
        raise RemoteError(f"the receiver rejected the message (MSA-1 is {code})")
    if code not in _ACCEPT_CODES or acknowledged_id != control_id:
        raise RemoteError("the receiver's answer does not acknowledge this message in MSA-1 and MSA-2")
