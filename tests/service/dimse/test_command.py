"""`wetread serve --dicom-port`, as a process."""

import io
import re

import pytest
from pydicom import dcmread
from support.dicom_factory import create_dicom_bytes
from support.serving.dicom_peers import open_association, run_storage_scp, send_c_store
from support.serving.service import run_service_process, wait_until

pytestmark = [pytest.mark.integration, pytest.mark.slow]

STUDY_COUNT = 40
ACKNOWLEDGED_COUNT = 24
CHEST_INTERVAL = 20  # The other images are refused quickly, and get no SR.


def read_dicom_port(process):
    matches = (re.search(r"WETREAD@127.0.0.1:(\d+)", line) for line in process.stderr)
    return next(int(match[1]) for match in matches if match)


def get_reading_counts(client):
    return {
        study["id"]: study["times_read"] for study in client.get("/api/studies?limit=1000").json()["studies"]
    }


def test_serve_loses_no_study_or_report_on_kill(tmp_path, chest_pixels):
    study_uids = [f"1.2.{number}" for number in range(STUDY_COUNT)]
    chest_uids = set(study_uids[::CHEST_INTERVAL])
    files = [
        create_dicom_bytes(uid, pixels=chest_pixels if uid in chest_uids else None, PatientName="Zebulon")
        for uid in study_uids
    ]
    with run_storage_scp() as pacs:
        arguments = (tmp_path, "--dicom-port", 0, "--settle", 0.2, "--send-to", pacs.address)
        with (
            run_service_process(*arguments) as (process, _),
            open_association(read_dicom_port(process)) as association,
        ):
            for file in files[:ACKNOWLEDGED_COUNT]:
                assert association.send_c_store(dcmread(io.BytesIO(file))).Status == 0
            process.kill()
            wait_until(lambda: not association.is_established)
        with run_service_process(*arguments) as (process, client):
            assert get_reading_counts(client).keys() == set(study_uids[:ACKNOWLEDGED_COUNT])
            assert set(send_c_store(read_dicom_port(process), *files)) == {0}  # A PACS may resend everything.
            wait_until(lambda: not client.get("/api/studies?limit=1").json()["counts"]["waiting"])
            assert get_reading_counts(client) == dict.fromkeys(study_uids, 1)
            wait_until(lambda: {report.StudyInstanceUID for report in pacs.stored} == chest_uids)
            process.terminate()
            assert not re.search(r"Zebulon|1\.2\.|Traceback", process.stderr.read())
            assert process.wait() == 0
    assert len({report.SOPInstanceUID for report in pacs.stored}) == len(chest_uids)
    assert len(list(tmp_path.glob("images/*/*"))) == STUDY_COUNT
