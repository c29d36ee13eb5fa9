"""Send studies to a service that is killed at random, and count what its destinations get.

Run `python -m benchmarks.delivery`. It uses the shipped model, and only loopback connections.
"""

import argparse
import json
import random
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pydicom import dcmread
from pynetdicom import AE, StoragePresentationContexts, evt

from wetread.service.errors import NotFoundError
from wetread.service.storage.store import Store

LOOPBACK = "127.0.0.1"
EXAMPLE_PATH = Path(__file__).parent.parent / "examples" / "chest.dcm"
CONFIGURATION = """
data = '{directory}/data'
port = 0
dicom = {{port = {dicom_port}, settle = 0.2, send_to = "PACS@127.0.0.1:{pacs_port}"}}
destinations = [
    {{name = "ris", kind = "hl7", address = "127.0.0.1:{hl7_port}"}},
    {{name = "ehr", kind = "fhir", address = "http://127.0.0.1:{http_port}"}},
    {{name = "pager", kind = "webhook", address = "http://127.0.0.1:{http_port}", secret = "benchmark"}},
]
"""

RecordFunction = Callable[
    [str, str, str], None
]  # Takes the kind of message, the patient ID and its identifier.


@contextmanager
def run_destinations(record: RecordFunction) -> Iterator[dict[str, int]]:
    """Run a PACS, an HL7 receiver and an HTTP server that accept everything, and yield their ports."""

    def handle_c_store(event: evt.Event) -> int:
        record(f"DICOM {event.dataset.Modality}", event.dataset.PatientID, event.dataset.SOPInstanceUID)
        return 0

    class Hl7Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            message = b""
            while not message.endswith(b"\x1c\r"):
                if not (chunk := self.request.recv(2**16)):
                    return
                message += chunk
            header, patient = (segment.split("|") for segment in message.decode().split("\r")[:2])
            record("HL7", patient[3], header[9])
            self.request.sendall(f"\x0bMSH|^~\\&|||||||ACK|1|P|2.5.1\rMSA|AA|{header[9]}\r\x1c\r".encode())

    class HttpHandler(BaseHTTPRequestHandler):
        def handle_request(self) -> None:
            with suppress(ValueError, OSError):  # A kill can truncate the request.
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
                if self.command == "PUT":
                    identifier = f"{self.path} {body['identifier'][0]['value']}"
                    record("FHIR", body["subject"]["identifier"]["value"], identifier)
                else:
                    record("webhook", body["data"]["patient_id"], self.headers["webhook-id"])
                self.send_response(204)
                self.end_headers()

        do_POST = do_PUT = handle_request  # noqa: N815

        def log_message(self, *_: object) -> None:
            pass

    entity = AE("PACS")
    entity.supported_contexts = StoragePresentationContexts
    entity.maximum_pdu_size = 2**20
    servers = {
        "pacs_port": entity.start_server(
            (LOOPBACK, 0), False, evt_handlers=[(evt.EVT_C_STORE, handle_c_store)]
        ),
        "hl7_port": socketserver.ThreadingTCPServer((LOOPBACK, 0), Hl7Handler),
        "http_port": ThreadingHTTPServer((LOOPBACK, 0), HttpHandler),
    }
    for name in ("hl7_port", "http_port"):
        threading.Thread(target=servers[name].serve_forever, daemon=True).start()
    try:
        yield {name: server.server_address[1] for name, server in servers.items()}
    finally:
        for server in servers.values():
            server.shutdown()


def send_studies(study_count: int, port: int, interval: float) -> None:
    """Send copies of the example as a PACS does: each one again and again until it is acknowledged."""
    dataset = dcmread(EXAMPLE_PATH)
    entity = AE("PACS")
    entity.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
    for number in range(study_count):
        dataset.PatientID, dataset.StudyInstanceUID = f"P{number}", f"1.2.{number}"
        dataset.SeriesInstanceUID, dataset.SOPInstanceUID = f"1.2.{number}.1", f"1.2.{number}.1.1"
        status = None
        while status != 0:
            time.sleep(interval)
            association = entity.associate(LOOPBACK, port)
            with suppress(RuntimeError):  # The association is not established.
                status = association.send_c_store(dataset).get("Status")
                association.release()


def is_delivered(store: Store, study_id: str) -> bool:
    """Return whether a study has been read, and has no undelivered document."""
    try:
        study = store.get_study(study_id)
    except NotFoundError:
        return False
    return not study.is_waiting and (study.delivery is None or study.delivery.state == "delivered")


def run_service_with_kills(
    configuration_path: Path, store: Store, study_ids: list[str], max_uptime: float, seed: int
) -> int:
    """Start the service and kill it after a random time, until all is delivered. Count the kills."""
    command = [sys.executable, "-m", "wetread", "serve", "--config", str(configuration_path)]
    generator, kill_count = random.Random(seed), 0
    while study_ids:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr is not None
                first_line = process.stderr.readline()
                if "http://" not in first_line and process.poll() is not None:
                    raise SystemExit(f"the service did not start: {first_line}")
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=generator.uniform(0, max_uptime))
            finally:
                process.kill()
        kill_count += 1
        study_ids = [study_id for study_id in study_ids if not is_delivered(store, study_id)]
        print(f"After kill {kill_count}, {len(study_ids)} studies are left.", file=sys.stderr)
    return kill_count


def main() -> None:
    """Run the benchmark, and print a Markdown table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.delivery", description=__doc__)
    parser.add_argument("--studies", type=int, default=500, help="the number of studies")
    parser.add_argument("--interval", type=float, default=0.1, help="seconds between two studies")
    parser.add_argument("--max-uptime", type=float, default=90, help="the most seconds between two kills")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the kill times")
    arguments = parser.parse_args()
    received: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    study_ids = [f"1.2.{number}" for number in range(arguments.studies)]
    with socket.create_server((LOOPBACK, 0)) as listener:
        dicom_port = listener.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as directory,
        run_destinations(
            lambda kind, patient, identifier: received[kind][patient].append(identifier)
        ) as ports,
        Store(Path(directory, "data"), exclusive=False) as store,
    ):
        path = Path(directory, "wetread.toml")
        path.write_text(CONFIGURATION.format(directory=directory, dicom_port=dicom_port, **ports), "utf-8")
        sender_arguments = arguments.studies, dicom_port, arguments.interval
        threading.Thread(target=send_studies, args=sender_arguments, daemon=True).start()
        kill_count = run_service_with_kills(path, store, study_ids, arguments.max_uptime, arguments.seed)
        outcomes = Counter(
            (study.record["status"], len(study.readings)) for study in map(store.get_study, study_ids)
        )
    print(f"{arguments.studies} studies, {kill_count} kills.")
    for (status, reading_count), study_count in outcomes.items():
        print(f"{study_count} studies have the status {status} and {reading_count} stored reading(s).")
    print("\n| message | studies | repeated with the same identifier | studies with two identifiers |")
    print("| --- | --- | --- | --- |")
    for kind, by_patient in sorted(received.items()):
        repeat_count = sum(len(identifiers) - len(set(identifiers)) for identifiers in by_patient.values())
        conflict_count = sum(len(set(identifiers)) > 1 for identifiers in by_patient.values())
        print(f"| {kind} | {len(by_patient)} | {repeat_count} | {conflict_count} |")


if __name__ == "__main__":
    main()
