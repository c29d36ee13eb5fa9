"""HL7 and HTTP receivers on loopback."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from hl7apy.mllp import AbstractHandler, MLLPServer

from support.serving.dicom_peers import LOOPBACK


@dataclass
class Receiver:
    """`answers` are for its next requests. After those it accepts."""

    answers: list
    address: str = ""
    received: list = field(default_factory=list)


class HttpRequest(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


@contextmanager
def run_mllp_receiver(answers=()):
    """Run hl7apy's server. An answer is an acknowledgment code, or a whole MSA segment."""
    receiver = Receiver(list(answers))

    class Handler(AbstractHandler):
        def reply(self):
            receiver.received.append(self.incoming_message)
            control_id = self.incoming_message.split("|")[9]
            answer = receiver.answers.pop(0) if receiver.answers else "AA"
            segment = answer if "|" in answer else f"MSA|{answer}|{control_id}"
            return f"\x0bMSH|^~\\&|RIS||WETREAD||20250101||ACK^R01^ACK|1|P|2.5.1\r{segment}\r\x1c\r"

    with _serve(MLLPServer(LOOPBACK, 0, {"ORU^R01^ORU_R01": (Handler,)})) as port:
        receiver.address = f"{LOOPBACK}:{port}"
        yield receiver


@contextmanager
def run_http_receiver(answers=()):
    """Record requests. An answer is a status, or a status and a body."""
    receiver = Receiver(list(answers))

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            receiver.received.append(HttpRequest(self.command, self.path, headers, body))
            answer = receiver.answers.pop(0) if receiver.answers else 200
            status, response_body = answer if isinstance(answer, tuple) else (answer, b"")
            self.send_response(status)
            self.send_header("Location", "/redirected")
            self.send_header("Content-Length", len(response_body))
            self.end_headers()
            self.wfile.write(response_body)

        do_GET = do_POST = do_PUT = handle_request  # noqa: N815

        def log_message(self, *_):
            pass

    with _serve(ThreadingHTTPServer((LOOPBACK, 0), Handler)) as port:
        receiver.address = f"http://{LOOPBACK}:{port}/base"
        yield receiver


@contextmanager
def _serve(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
