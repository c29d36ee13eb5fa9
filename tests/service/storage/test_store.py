"""The store keeps what it acknowledged, exactly once."""

import errno
import os
import sqlite3
import stat
import subprocess
from collections import namedtuple
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from support.dicom_factory import encode_png
from support.serving.namespaces import run_in_namespace
from support.serving.service import (
    add_drafted_study,
    create_image,
    create_record,
    list_image_files,
    list_study_ids,
    read_waiting_studies,
    sign_study,
    wait_until,
)

from wetread.errors import InputError
from wetread.records import Diagnostic, ModelIdentity, Reading, Status
from wetread.service.errors import BusyError, NotFoundError, StorageError, StoreInUseError
from wetread.service.storage import files
from wetread.service.storage.audit import AuditAction, AuditEvent, AuditFilters
from wetread.service.storage.store import Store
from wetread.service.storage.studies.serialization import serialize_reading
from wetread.service.workers.retention import run_retention

DIAGONAL_PIXELS = np.eye(32, dtype="uint8") * 255


def test_add_files_groups_non_dicom_only_when_together(store):
    pair = [("a.png", encode_png(DIAGONAL_PIXELS)), ("b.png", encode_png(255 - DIAGONAL_PIXELS))]
    assert len(store.add_files(pair).study_ids) == 2
    assert store.add_files(pair).duplicate_count == 2
    assert len(store.get_study(*store.add_files(pair, together=True).study_ids).images) == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_add_files_never_uses_sender_text_as_path(store, tmp_path):
    (study_id,) = store.add_files([("../../x\n.dcm", create_image("../../a"))]).study_ids
    assert study_id.isalnum()
    assert [image.path for image in store.get_study(study_id).images] == list_image_files(store)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_add_files_makes_images_private_in_public_directory(tmp_path):
    (tmp_path / "images").mkdir(0o755)
    with Store(tmp_path) as store:
        store.add_files([("a", create_image())])
        assert stat.S_IMODE(store.get_study("1.2.3").images[0].path.stat().st_mode) == 0o600


def test_add_files_rejects_only_new_studies_when_queue_is_full(store):
    store.max_queue = 1
    store.add_files([("a", create_image())])
    store.add_files([("b", create_image(number=2))])
    with pytest.raises(BusyError):
        store.add_files([("c", create_image("1.2.4"))])
    assert (store.count_waiting(), len(list_image_files(store))) == (1, 2)


@pytest.mark.parametrize("failure", ["reserve", "write", "database"])
def test_add_files_stores_nothing_on_full_disk(store, monkeypatch, failure):
    def raise_no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if failure == "database":
        with store.database.write() as db:
            db.execute("PRAGMA max_page_count = 1")
    elif failure == "reserve":
        monkeypatch.setattr(files, "RESERVED_DISK_BYTES", 2**62)
    else:
        monkeypatch.setattr(os, "fsync", raise_no_space)
    with pytest.raises(StorageError):
        store.add_files([("a", create_image(f"1.2.{index}")) for index in range(20)])
    assert (store.count_waiting(), list_image_files(store)) == (0, [])


def test_check_capacity_fails_while_images_do_not_fit(store, monkeypatch):
    def set_free_mebibytes(count):
        usage = namedtuple("Usage", "free")(files.RESERVED_DISK_BYTES + count * 2**20)
        monkeypatch.setattr(files.shutil, "disk_usage", lambda _: usage)

    set_free_mebibytes(1)
    with pytest.raises(StorageError):
        store.files.check_capacity()
    set_free_mebibytes(5)
    store.files.check_capacity()
    with pytest.raises(StorageError):
        store.add_files([("large.dcm", bytes(6 * 2**20))])
    with pytest.raises(StorageError):
        store.files.check_capacity()
    set_free_mebibytes(20)
    store.files.check_capacity()


@pytest.mark.slow
@pytest.mark.integration
def test_store_survives_really_full_disk(request, tmp_path, monkeypatch):
    def fill_disk():
        with (tmp_path / "filler").open("ab", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(4096))

    if not run_in_namespace(request):
        return
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path], check=True)
    monkeypatch.setattr(files, "RESERVED_DISK_BYTES", -(2**30))  # as if it filled up after each check
    with Store(tmp_path) as store:
        store.add_files([("a", create_image()), ("b", create_image("1.2.4"))])
        read_waiting_studies(store)
        fill_disk()
        with pytest.raises(StorageError):
            store.add_files([("c", create_image("1.2.5"))])
        with pytest.raises(StorageError):
            sign_study(store)
        store.audit.record_events([AuditEvent(action=AuditAction.VIEW)])
        store.delete_study("1.2.4")
    fill_disk()
    with Store(tmp_path) as store:
        (image,) = store.get_study("1.2.3").images
        assert (list_image_files(store), image.path.read_bytes()) == ([image.path], create_image())
        (tmp_path / "filler").unlink()
        assert sign_study(store).is_reviewed
        assert store.audit.search_events(AuditFilters(action="view"))[1] == 1


def test_claim_studies_waits_for_settle_time(store):
    store.add_files([("a", create_image())], settle=1000)
    assert store.claim_studies(9) == []
    store.add_files([("b", create_image(number=2))])
    assert [len(study.images) for study, _ in store.claim_studies(9)] == [2]
    assert store.claim_studies(9) == []


def test_claim_studies_prefers_live_to_archived(store):
    store.add_files([("old", create_image("1.1"))], archived=True)
    store.add_files([("live", create_image("1.2"))])
    assert [study.id for study, _ in store.claim_studies(1)] == ["1.2"]


def test_save_readings_discards_reading_that_missed_image(store):
    store.add_files([("a", create_image())])
    ((study, _),) = store.claim_studies(9)
    store.add_files([("b", create_image(number=2))])
    assert store.save_readings([(study, create_record(study))]) == 0
    read_waiting_studies(store)
    assert [len(reading.record["images"]) for reading in store.get_study("1.2.3").readings] == [2]


def test_delete_study_leaves_no_file_or_text(store):
    add_drafted_study(store, create_image(PatientName="Zebulon^Quux", PatientID="MRN4711"))
    sign_study(store)
    store.delete_study("1.2.3")
    content = b"".join(path.read_bytes() for path in store.directory.rglob("*") if path.is_file()).lower()
    assert [text for text in (b"zebulon", b"small left", b"mrn4711") if text in content] == []
    with pytest.raises(NotFoundError):
        store.get_study("1.2.3")


def test_retention_deletes_only_reviewed_and_delivered_studies(store):
    for study_id in ("1.1", "1.2", "1.3", "1.4", "1.5"):
        add_drafted_study(store, create_image(study_id))
    for study_id in ("1.1", "1.2", "1.3", "1.4"):
        study = sign_study(store, study_id)
    store.withdraw_review("1.4", study.version, "Ada")
    add_drafted_study(store, create_image("1.3", 2))
    with store.database.write() as db:
        db.execute(
            "INSERT INTO deliveries (study, version, state, due) SELECT key, version, 'refused', 0"
            " FROM studies WHERE id = '1.2'"
        )
    assert store.delete_expired_studies(3600) == 0
    with run_retention(store, retention_days=1e-9):
        wait_until(lambda: "1.1" not in list_study_ids(store))
    assert list_study_ids(store, order="oldest") == ["1.2", "1.3", "1.4", "1.5"]
    assert [event.study for event in store.audit.search_events(AuditFilters(action="delete"))[0]] == ["1.1"]


def test_store_recovers_incoming_files_after_crash(tmp_path):
    with Store(tmp_path) as store:
        store.add_files([("a", create_image())])
        ((study, attempts),) = store.claim_studies(1)
        store.files.stage_deletion(study.images[0].path.name)
        (store.files.incoming_directory / ("f" * 32)).write_bytes(b"never acknowledged")
        (foreign_path := store.files.incoming_directory / "notes.txt").write_text("not the store's")
    with Store(tmp_path) as store:
        assert list_image_files(store) == [study.images[0].path, foreign_path]
        assert (attempts, store.claim_studies(1)[0][1]) == (0, 1)


def test_store_allows_one_exclusive_user_and_others_beside_it(store):
    with pytest.raises(StoreInUseError, match="in use"):
        Store(store.directory)
    store.add_files([("a", create_image("1.1"))])
    store.claim_studies(9)
    with Store(store.directory, exclusive=False) as second_store:
        second_store.add_files([("b", create_image("1.2"))])
    assert [study.id for study, _ in store.claim_studies(9)] == ["1.2"]


def test_store_rejects_newer_schema(tmp_path):
    with closing(sqlite3.connect(tmp_path / "wetread.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="version 99"):
        Store(tmp_path)


@pytest.mark.parametrize("statement", ["UPDATE audit_events SET user = 'Bo'", "DELETE FROM audit_events"])
def test_audit_trail_is_append_only(store, statement):
    store.audit.record_events([AuditEvent(user="Ada", action=AuditAction.SIGN)])
    with pytest.raises(sqlite3.IntegrityError, match="append-only"), store.database.write() as db:
        db.execute(statement)


def test_serialize_reading_uses_sender_names_and_merges_repeated_causes():
    names = {
        Path(f"/store/{file_name}"): name for file_name, name in {"a": "CT", "b": "CT", "c": "\\1"}.items()
    }
    reading = Reading(id="1", images=(), status=Status.OK, model=ModelIdentity("fabricated", "1"))
    reading = reading.mark_failed(
        Status.REFUSED, [Diagnostic(str(path), "no chest; a knee") for path in names]
    )
    record = serialize_reading(reading, names)
    assert (record["reason"], record["images"]) == (
        "CT: no chest; a knee; \\1: no chest; a knee",
        ["a", "b", "c"],
    )
