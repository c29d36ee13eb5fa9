"""Measure `wetread serve`: `python benchmarks/service.py DATA [--only NAME]`."""

import argparse
import heapq
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import wetread
from wetread.datasets import Example, read_dataset
from wetread.observations import URGENT
from wetread.service import add_user, create_token
from wetread.service.storage.audit import AuditAction, AuditEvent
from wetread.service.storage.store import Store
from wetread.service.storage.studies.reviews import ReviewSubmission
from wetread.service.storage.studies.search import build_search_text, update_search_words
from wetread.service.storage.studies.serialization import serialize_reading

CLIENT_COUNT = 16
USER_COUNT = 20
POLL_SECONDS = 1.5  # the page's refresh interval
REPLAY_COUNT = 500
READING_MINUTES = 2  # the time that a simulated radiologist spends on a study
READER_LOAD = 0.95  # the fraction of that radiologist's time that arriving studies need
COMMAND = [sys.executable, "-m", "wetread"]
REPORT = "The heart is enlarged. Small left pleural effusion. No pneumothorax. Possible basal atelectasis."
WORKLIST_QUERIES = {
    "first page": "show=open",
    "page 1,000": "offset=49950",
    "flagged": "show=flagged",
    "reviewed": "show=reviewed",
    "newest first": "show=open&order=newest",
    "by study date": "order=date",
    "one study date": f"date_from={date.today()}&date_to={date.today()}",
    "priority and finding": "level=soon&finding=Cardiomegaly",
    "search, one patient": "q=P0000999",
    "search, no match": "q=nobody",
    "search, all match": "q=chest+lateral",
    "search, no match, newest first": "q=nobody&order=newest",
    "search, no match, by study date": "q=nobody&order=date",
    "search and filters": "q=ka&show=open&level=urgent&kind=chest&since=2000-01-01",
}


class Client(http.client.HTTPConnection):
    """A minimal client, because it shares the machine with the service. Any error ends the benchmark."""

    token = ""
    process_id = 0

    def send_request(
        self, path: str, body: bytes | None = None, content_type: str = "application/json"
    ) -> bytes:
        """GET `path`, or POST `body` to it, and return the response's body."""
        headers = {"Content-Type": content_type, "Authorization": f"Bearer {self.token}"}
        self.request("GET" if body is None else "POST", path, body, headers)
        response = self.getresponse()
        content = response.read()
        if response.status not in (200, 201):
            raise SystemExit(f"{path}: {response.status} {content[:200]!r}")
        return content

    def upload_file(self, path: str, file: Path) -> Any:
        """POST `file` to `path`, and return the parsed response."""
        boundary = "wetread-benchmark-boundary"
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="{file.name}"\r\n\r\n'
        body = head.encode() + file.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
        return json.loads(self.send_request(path, body, f"multipart/form-data; boundary={boundary}"))

    def get_cpu_seconds(self) -> float:
        """Return the CPU time that the service has used."""
        return sum(psutil.Process(self.process_id).cpu_times()[:2])

    def get_metric(self, name: str) -> float:
        """Return the value of the Prometheus metric `name`, or 0."""
        match = re.search(rf"^{name} (\S+)", self.send_request("/metrics").decode(), re.MULTILINE)
        return float(match[1]) if match else 0


@contextmanager
def run_service(model: str, data: Path | None = None) -> Iterator[Client]:
    """Run `wetread serve` on the store `data`, or on an empty one, and yield a client."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        command = [*COMMAND, "serve", "--data", data or temporary_directory, "--port", "0", "--model", model]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                with closing(Client(process.stderr.readline().split("//")[1].strip())) as client:
                    client.process_id = process.pid
                    yield client
            finally:
                process.terminate()
                process.communicate()


def upload_concurrently(template_client: Client, path: str, files: Sequence[Path]) -> None:
    """Upload `files` from `CLIENT_COUNT` clients, each sending its next when its last is answered."""
    pending_files = iter(files)

    def upload_files(_: int) -> None:
        with closing(Client(template_client.host, template_client.port)) as client:
            for file in pending_files:
                client.upload_file(path, file)

    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        list(pool.map(upload_files, range(CLIENT_COUNT)))


def time_report_command(model: str, files: Sequence[Path]) -> np.ndarray:
    """Return the wall and CPU seconds of `wetread report` on `files`."""
    start_time, start_cpu = time.perf_counter(), sum(os.times()[2:4])
    result = subprocess.run(
        [*COMMAND, "report", *files, "--model", model, "--format", "jsonl"], capture_output=True
    )
    assert result.stdout.count(b"\n") == len(files), result.stderr
    return np.array([time.perf_counter() - start_time, sum(os.times()[2:4]) - start_cpu])


def measure_throughput(model: str, files: Sequence[Path]) -> None:
    """Compare the service's throughput with the command's."""
    total_times = time_report_command(model, files)
    wall_seconds, cpu_seconds = (total_times - time_report_command(model, files[:1])) / (len(files) - 1)
    print(f"wetread report, {len(files)} studies: {len(files) / total_times[0]:.1f} studies/s")
    print(
        f"  without its start: {1 / wall_seconds:.1f} studies/s, {1000 * cpu_seconds:.0f} ms of CPU a study"
    )
    for path in ("/api/read", "/api/studies"):
        with run_service(model) as client:
            start_cpu, start_time = client.get_cpu_seconds(), time.perf_counter()
            upload_concurrently(client, path, files)
            study_seconds = (time.perf_counter() - start_time) / len(files)
            study_cpu = (client.get_cpu_seconds() - start_cpu) / len(files)
            batch_size = len(files) / client.get_metric("wetread_batch_studies_count")
        print(
            f"{CLIENT_COUNT} clients, {path}: {1 / study_seconds:.1f} studies/s,"
            f" {wall_seconds / study_seconds:.0%} of that; {1000 * study_cpu:.0f} ms of CPU a study,"
            f" {batch_size:.1f} studies a batch"
        )


def print_latencies(name: str, requests: Iterator[object]) -> None:
    """Print how long each step of `requests` takes."""
    latencies, start_time = [], time.perf_counter()
    for _ in requests:
        latencies.append(1000 * (time.perf_counter() - start_time))
        start_time = time.perf_counter()
    print(f"{name}: median {statistics.median(latencies):.1f} ms, slowest {max(latencies):.1f} ms")


def measure_latency(model: str, chests: Sequence[Path], figures: Sequence[Path]) -> None:
    """Time single requests to an idle service."""
    with run_service(model) as client:
        for path, files in (("/api/read", chests), ("/api/studies", chests), ("/api/caption", figures)):
            print_latencies(path, (client.upload_file(path, file) for file in files[:50]))
        body = json.dumps({"text": REPORT}).encode()
        print_latencies("/api/label", (client.send_request("/api/label", body) for _ in range(50)))


def fill_store(directory: Path, model: str, files: Sequence[Path], study_count: int) -> None:
    """Store real readings of `files`, a fifth of them reviewed, and copy them under fabricated patients.

    The copies arrive five minutes apart. They have no image files, because a worklist page opens none.
    """
    generator = random.Random(0)
    with Store(directory) as store:
        store.add_files((file.name, file.read_bytes()) for file in files)
        templates = [study for study, _ in store.claim_studies(len(files))]
        readings = wetread.load(model).read_all([study.images[0].path for study in templates])
        readings_by_path = {Path(reading.images[0]): reading for reading in readings}
        store.save_readings(
            (study, serialize_reading(readings_by_path[study.images[0].path], study.image_names))
            for study in templates
        )
        for study in templates[::5]:
            text = {"findings": REPORT, "impression": "Effusion."}
            store.add_review(study.id, ReviewSubmission(study.version + 1, "Reader", text))
        with store.database.write() as db:
            for key in range(len(templates) + 1, study_count + 1):
                template, received = generator.choice(templates), time.time() - 300 * (study_count - key)
                header = replace(
                    template.header,
                    study_uid=f"1.2.826.0.1.3680043.8.498.{generator.getrandbits(120)}",
                    patient_name="^".join(
                        "".join(generator.choices("aeioubdgklmnrst", k=7)) for _ in range(2)
                    ),
                    patient_id=f"P{key:07}",
                    accession=f"A{key}",
                    description="XR CHEST PA AND LATERAL",
                    date=time.strftime("%Y%m%d", time.localtime(received)),
                )
                fields = (header.patient_name, header.patient_id, header.accession, header.description)
                values = vars(header) | {"key": key, "template": template.key, "received": received}
                values |= {"header": header.to_json(), "search": build_search_text(fields)}
                values |= {"file": f"{key:032x}", "template_file": template.images[0].path.name}
                for statement in _COPY_STATEMENTS:
                    db.execute(statement, values)
                (search_text,) = db.execute("SELECT search FROM studies WHERE key = ?", (key,)).fetchone()
                update_search_words(db, key, search_text)


_COPY_STATEMENTS = (
    "INSERT INTO studies (key, id, kind, grouping, received, place, score, level, flagged, findings, search,"
    " study_date, patient_id) SELECT :key, :study_uid, kind, :study_uid, :received, place, score, level,"
    " flagged, findings, :search || search, :date, :patient_id FROM studies WHERE key = :template",
    "INSERT INTO images (study, file, name, digest, header) VALUES (:key, :file, 'image', '', :header)",
    "INSERT INTO readings (key, study, time, record) SELECT :key, :key, :received,"
    " replace(record, :template_file, :file) FROM readings WHERE study = :template",
    "INSERT INTO reviews (study, reading, time, reviewer, text, header)"
    " SELECT :key, :key, :received, reviewer, text, :header FROM reviews WHERE study = :template",
    "INSERT INTO study_statistics SELECT :key, :received, draft_seconds, urgent_review_seconds, refused,"
    " findings, agreement FROM study_statistics WHERE study = :template",
)


def measure_worklist(model: str, data: Path) -> None:
    """Time each kind of worklist query with one client. A commit before each empties the page cache."""
    paths = {name: f"/api/studies?{query}" for name, query in WORKLIST_QUERIES.items()}

    def send_uncached_requests(path: str) -> Iterator[bytes]:
        for _ in range(10):
            store.audit.record_events([AuditEvent(action=AuditAction.EXPORT)])
            yield client.send_request(path)

    with run_service(model, data) as client, Store(data, exclusive=False) as store:
        client.token = create_token(data, "admin")
        for name, path in (paths | {"next study": "/api/worklist/next", "quality": "/api/quality"}).items():
            client.send_request(path)
            start_cpu = client.get_cpu_seconds()
            print_latencies(name, send_uncached_requests(path))
            print(f"  {100 * (client.get_cpu_seconds() - start_cpu):.0f} ms of CPU a request")


def measure_users(model: str, data: Path, duration_seconds: float) -> None:
    """Time the worklist pages of `USER_COUNT` signed-in users, who each refresh as the page does.

    Four in five requests are for the first page, and the rest are drawn from `WORKLIST_QUERIES`. With each
    refresh a user also fetches the open study, and opens another one time in ten.
    """

    def simulate_user(index: int) -> list[float]:
        generator, latencies, study_id = random.Random(index), [], None
        with closing(Client(first_client.host, first_client.port)) as client:
            client.token = tokens[index]
            time.sleep(generator.uniform(0, POLL_SECONDS))
            while time.perf_counter() < deadline:
                is_first_page = generator.random() < 0.8
                query = "show=open" if is_first_page else generator.choice(list(WORKLIST_QUERIES.values()))
                start_time = time.perf_counter()
                content = client.send_request(f"/api/studies?{query}")
                latencies.append(1000 * (time.perf_counter() - start_time))
                if is_first_page and (study_id is None or generator.random() < 0.1):
                    study_id = generator.choice(json.loads(content)["studies"])["id"]
                if study_id:
                    client.send_request(f"/api/studies/{study_id}")
                time.sleep(POLL_SECONDS)
        return latencies

    names = [add_user(data, f"user{index}", "radiologist").name for index in range(USER_COUNT)]
    tokens = [create_token(data, name) for name in names]
    with run_service(model, data) as first_client, ThreadPoolExecutor(USER_COUNT) as pool:
        start_cpu, deadline = first_client.get_cpu_seconds(), time.perf_counter() + duration_seconds
        latencies = np.concatenate(list(pool.map(simulate_user, range(USER_COUNT))))
        cpu_seconds = first_client.get_cpu_seconds() - start_cpu
    median, p95 = np.percentile(latencies, [50, 95])
    print(
        f"{USER_COUNT} users, {len(latencies)} pages: median {median:.0f} ms, 95th percentile {p95:.0f} ms,"
        f" slowest {latencies.max():.0f} ms; the service used {cpu_seconds / duration_seconds:.0%} of a core"
    )


def simulate_waits(arrival_times: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return each study's wait in minutes, if one radiologist always takes the lowest waiting rank."""
    pending = sorted(
        zip(arrival_times.tolist(), ranks.tolist(), range(len(ranks)), strict=True), reverse=True
    )
    waits, clock, waiting = np.zeros(len(ranks)), 0.0, []
    while pending or waiting:
        if not waiting:
            clock = max(clock, pending[-1][0])
        while pending and pending[-1][0] <= clock:
            arrival_time, rank, index = pending.pop()
            heapq.heappush(waiting, (rank, arrival_time, index))
        _, arrival_time, index = heapq.heappop(waiting)
        waits[index] = clock - arrival_time
        clock += READING_MINUTES
    return waits


def measure_queue(model: str, examples: Sequence[Example]) -> None:
    """Simulate waiting times in the worklist's order. Radiologists' labels say which studies are urgent."""
    references = {example.images[0].path: example.reference for example in examples if example.reference}
    with run_service(model) as client:
        upload_concurrently(client, "/api/studies", list(references))
        studies = json.loads(client.send_request("/api/studies?limit=1000"))["studies"]
    listed_names = [study["images"][0] for study in studies]
    worklist_ranks = np.array([listed_names.index(path.name) for path in references])
    is_urgent = np.array(
        [any(labels.get(name) == "present" for name in URGENT) for labels in references.values()]
    )
    has_pneumothorax = np.array([labels.get("Pneumothorax") == "present" for labels in references.values()])
    study_count = len(references)
    print(f"{study_count} studies, {is_urgent.sum()} urgent, {has_pneumothorax.sum()} with a pneumothorax")
    orders = {"arrival": np.zeros(study_count), "worklist": worklist_ranks, "true labels": ~is_urgent}
    generator = np.random.default_rng(0)
    for scenario, interval in (
        ("a backlog", 1e-9),
        (f"{READER_LOAD:.0%} load", READING_MINUTES / READER_LOAD),
    ):
        replays = [
            generator.permutation(generator.exponential(interval, study_count).cumsum())
            for _ in range(REPLAY_COUNT)
        ]
        for order, ranks in orders.items():
            waits = np.array([simulate_waits(arrival_times, ranks) for arrival_times in replays])
            print(
                f"  {scenario}, by {order}, mean minutes: urgent {waits[:, is_urgent].mean():.1f},"
                f" pneumothorax {waits[:, has_pneumothorax].mean():.1f},"
                f" others {waits[:, ~is_urgent].mean():.1f};"
                f" 95% of urgent within {np.percentile(waits[:, is_urgent], 95):.0f}"
            )


def main() -> None:
    """Run the selected benchmarks."""
    names = ["clients", "latency", "worklist", "users", "queue"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains nih and roco")
    parser.add_argument("--only", choices=names, action="append")
    parser.add_argument("--model", default="chest")
    parser.add_argument("--images", type=int, default=400, help="how many images the clients send")
    parser.add_argument("--studies", type=int, default=100_000, help="how many studies the worklist holds")
    parser.add_argument("--seconds", type=float, default=60, help="how long the simulated users work")
    arguments = parser.parse_args()
    model = arguments.model
    nih, roco = (read_dataset(arguments.data.resolve() / name).split("test") for name in ("nih", "roco"))
    chests, figures = ([example.images[0].path for example in examples] for examples in (nih, roco))

    with tempfile.TemporaryDirectory() as temporary_directory:

        @cache
        def get_large_store() -> Path:
            fill_store(Path(temporary_directory), model, chests[:40], arguments.studies)
            add_user(temporary_directory, "admin", "admin")
            return Path(temporary_directory)

        benchmarks = {
            "clients": lambda: measure_throughput(model, chests[: arguments.images]),
            "latency": lambda: measure_latency(model, chests, figures),
            "worklist": lambda: measure_worklist(model, get_large_store()),
            "users": lambda: measure_users(model, get_large_store(), arguments.seconds),
            "queue": lambda: measure_queue(model, nih),
        }
        for name in arguments.only or names:
            benchmarks[name]()


if __name__ == "__main__":
    main()
