"""Helpers for the service's tests: small studies, fabricated readings and HTTP clients."""

import json
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

from support.dicom_factory import create_dicom_bytes
from wetread.inference.chest.priority import compute_priority
from wetread.observations import OBSERVATIONS, State
from wetread.records.base import ModelIdentity, Status
from wetread.records.chest import Finding, Reading, Report
from wetread.service.storage.studies.reviews import ReviewSubmission
from wetread.service.storage.studies.serialization import serialize_reading
from wetread.service.storage.studies.worklist import WorklistFilters

REVIEW_TEXT = {"findings": "Small left pleural effusion.", "impression": "Effusion."}
TIMEOUT_SECONDS = 120
WEEK_SECONDS = 7 * 86_400
STEADY_WEEK = {
    "volume": 200,
    "draft_seconds": 10,
    "review_seconds": 600,
    "refusal": 0.05,
    "edema": 0.1,
    "disagree": 0.1,
}


def create_image(study_uid="1.2.3", number=1, **options):
    """Return the bytes of image `number` of a study. `options` are those of the DICOM factory."""
    return create_dicom_bytes(study_uid, options.pop("SOPInstanceUID", f"{study_uid}.{number}"), **options)


def create_record(study, status="ok", default_state=State.ABSENT, warnings=(), **probabilities):
    """Return a fabricated reading of `study`, in which the findings in `probabilities` are present."""
    default = Finding(None if default_state is State.NOT_ASSESSED else 0.01, default_state)
    findings = dict.fromkeys(OBSERVATIONS, default)
    findings |= {name: Finding(probability, State.PRESENT) for name, probability in probabilities.items()}
    fields = {"reason": "a cause"}
    if status == "ok":
        report = Report("Draft.", "Impression.")
        fields = {"findings": findings, "report": report, "priority": compute_priority(findings)}
    reading = Reading(
        id=study.id,
        images=tuple(map(str, study.image_names)),
        status=Status(status),
        model=ModelIdentity("fabricated", "1"),
        warnings=warnings,
        **fields,
    )
    return serialize_reading(reading, study.image_names)


def read_waiting_studies(store, **options):
    """Give each due study a fabricated reading. `options` are those of `create_record`."""
    store.save_readings([(study, create_record(study, **options)) for study, _ in store.claim_studies(1000)])


def add_drafted_study(store, content, *, deliver=False, archived=False, **options):
    """Store an image with a fabricated reading, before any worker can claim it. Return the study's id."""
    with store.database.lock_writes():
        (study_id,) = store.add_files([("image", content)], deliver=deliver, archived=archived).study_ids
        read_waiting_studies(store, **options)
    return study_id


def sign_study(store, study_id="1.2.3", reviewer="Ada", text=REVIEW_TEXT, **fields):
    """Sign the current version of a study, and return the study."""
    version = store.get_study(study_id).version
    return store.add_review(study_id, ReviewSubmission(version, reviewer, text, **fields))


def insert_weekly_statistics(store, weeks):
    """Insert random statistics for consecutive weeks up to last week. Each overrides `STEADY_WEEK`."""
    generator = random.Random(0)
    this_monday = time.time() - (time.time() - 4 * 86_400) % WEEK_SECONDS
    with store.database.write() as db:
        for index, changes in enumerate(weeks):
            week = STEADY_WEEK | changes
            for _ in range(week["volume"]):
                db.execute(
                    "INSERT INTO study_statistics VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    (
                        this_monday + (index - len(weeks) + generator.random()) * WEEK_SECONDS,
                        generator.expovariate(1 / week["draft_seconds"]),
                        generator.expovariate(1 / week["review_seconds"]),
                        generator.random() < week["refusal"],
                        json.dumps(["Edema"] if generator.random() < week["edema"] else []),
                        json.dumps({"Edema": generator.random() > week["disagree"]}),
                    ),
                )


def list_study_ids(store, **filters):
    return [study.id for study in store.worklist.search_studies(WorklistFilters(**filters))[0]]


def list_image_files(store):
    """Return the files in `images/` and `incoming/`."""
    return sorted(path for path in store.directory.glob("i*/**/*") if path.is_file())


def create_client(url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(
        base_url=url,
        headers=headers,
        timeout=TIMEOUT_SECONDS,
        trust_env=False,
        **({"verify": False} | options),
    )


def upload_files(client, *named_files, path="/api/studies", **parameters):
    return client.post(path, files=[("files", named_file) for named_file in named_files], params=parameters)


def post_review(client, study_id, **fields):
    """Sign the current version of a study over HTTP, and return the response."""
    version = client.get(f"/api/studies/{study_id}").json()["version"]
    return client.post(
        f"/api/studies/{study_id}/review", json={"version": version, "reviewer": "Ada"} | fields
    )


def wait_until(predicate, timeout=TIMEOUT_SECONDS):
    """Poll `predicate` and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"the predicate was still false after {timeout} s"
        time.sleep(0.02)
    return result


def create_certificate(output_directory):
    """Write a self-signed certificate for 127.0.0.1 and its key, and return their paths."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    certificate_path, key_path = output_directory / "cert.pem", output_directory / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*command.split(), "-out", certificate_path, "-keyout", key_path], check=True, capture_output=True
    )
    return certificate_path, key_path


@contextmanager
def run_service_process(data_directory, *arguments):
    """Run `wetread serve`, and yield the process and a client. One line of its stderr has been read."""
    command = [sys.executable, "-m", "wetread", "serve", "--data", data_directory, "--port", "0"]
    with subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            with create_client(re.search(r"http://\S+", process.stderr.readline())[0]) as client:
                yield process, client
        finally:
            process.kill()
