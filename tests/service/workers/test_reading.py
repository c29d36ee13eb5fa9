"""The workers share batches and read every acknowledged study exactly once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from support.serving.service import create_image, run_service_process, wait_until

from wetread.imaging import Study
from wetread.records.base import ModelIdentity, Status
from wetread.records.chest import Reading
from wetread.service.errors import StorageError
from wetread.service.storage.store import Store
from wetread.service.storage.study import StudyKind
from wetread.service.workers import reading
from wetread.service.workers.batcher import MAX_BATCH_SIZE, Batcher

FAILING_STUDY_ID = "6.6"


class StubModel:
    """Refuses every study once `release_event` is set, and raises on `FAILING_STUDY_ID`."""

    identity = ModelIdentity("stub", "1")

    def __init__(self, is_blocked=False):
        self.release_event = threading.Event()
        self.batches = []
        if not is_blocked:
            self.release_event.set()

    def read_studies(self, studies):
        self.batches.append([study.id for study in studies])
        self.release_event.wait()
        if any(study.id == FAILING_STUDY_ID for study in studies):
            raise RuntimeError("model failure")
        return [
            Reading(id=study.id, images=(), status=Status.REFUSED, reason="refused", model=self.identity)
            for study in studies
        ]


def read_all_statuses(store, model, study_ids):
    with reading.ReadingWorker(store, {StudyKind.CHEST: model}):
        wait_until(lambda: not store.count_waiting())
    return [store.get_study(study_id).record["status"] for study_id in study_ids]


def test_batcher_groups_studies_that_arrive_while_busy():
    model = StubModel(is_blocked=True)
    batcher = Batcher(model, lambda _: None)
    study_ids = list(map(str, range(MAX_BATCH_SIZE)))
    futures = [batcher.submit_studies([Study(study_id, ())])[0] for study_id in study_ids]
    model.release_event.set()
    assert [future.result().id for future in futures] == study_ids
    batcher.close()
    assert len(model.batches) <= 3


def test_worker_isolates_model_error_and_retries_failed_save(store, monkeypatch):
    errors, save_readings = [StorageError("full")], store.save_readings

    def fail_once(results):
        if errors:
            raise errors.pop()
        save_readings(results)

    monkeypatch.setattr(store, "save_readings", fail_once)
    monkeypatch.setattr(reading, "_RETRY_SECONDS", 0)
    study_ids = store.add_files(
        [("a", create_image(uid)) for uid in ("6.5", FAILING_STUDY_ID, "6.7")]
    ).study_ids
    assert read_all_statuses(store, StubModel(), study_ids) == ["refused", "error", "refused"]


def test_worker_flags_study_that_keeps_crashing_process(tmp_path):
    with Store(tmp_path) as store:
        study_ids = store.add_files([("a", create_image(uid)) for uid in (FAILING_STUDY_ID, "6.7")]).study_ids
    claim_counts = []
    for _ in range(reading.MAX_READING_ATTEMPTS):
        with Store(tmp_path) as store:  # closed with its claims unfinished, as in a crash
            claim_counts.append(len(store.claim_studies(9) + store.claim_studies(9)))
    assert claim_counts == [2, 2, 1, 1]
    model = StubModel()
    with Store(tmp_path) as store:
        assert read_all_statuses(store, model, study_ids) == ["error", "refused"]
    assert model.batches == [["6.7"]]


@pytest.mark.slow
@pytest.mark.integration
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_service_reads_each_study_once_despite_kill(tmp_path, chest_pixels):
    """Every 25th study is a real chest, which keeps the worker behind. The others are refused quickly."""
    patient_name = "Zebulon^" + "Q" * 70  # too long for DICOM, so pydicom would quote it in a warning
    study_uids = [f"1.2.{index}" for index in range(200)]
    chest_uids = set(study_uids[::25])
    images = {
        uid: create_image(uid, pixels=chest_pixels if uid in chest_uids else None, PatientName=patient_name)
        for uid in study_uids
    }
    acknowledged_uids = set()

    def send_study(uid):
        with suppress(httpx.TransportError):
            client.post("/api/studies?wait=false", files={"files": images[uid]}).raise_for_status()
            acknowledged_uids.add(uid)

    def send_study_or_kill(uid):
        send_study(uid)
        if len(acknowledged_uids) >= 100:
            process.kill()

    def list_studies():
        return {
            study["id"]: study for study in client.get("/api/studies?limit=1000&q=Zebulon").json()["studies"]
        }

    with run_service_process(tmp_path) as (process, client), ThreadPoolExecutor(8) as pool:
        list(pool.map(send_study_or_kill, study_uids))
    assert 100 <= len(acknowledged_uids) < 200

    with run_service_process(tmp_path) as (process, client):
        assert list_studies().keys() >= acknowledged_uids
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(send_study, set(study_uids) - acknowledged_uids))
        wait_until(lambda: not client.get("/api/studies?limit=1").json()["counts"]["waiting"])
        outcomes = {uid: (study["status"], study["times_read"]) for uid, study in list_studies().items()}
        assert outcomes == {uid: ("ok" if uid in chest_uids else "refused", 1) for uid in study_uids}
        process.terminate()
        assert "Zebulon" not in process.stderr.read() and process.wait() == 0
    assert sorted(path.read_bytes() for path in tmp_path.glob("images/*/*")) == sorted(images.values())
    assert list(tmp_path.glob("incoming/*")) == []
