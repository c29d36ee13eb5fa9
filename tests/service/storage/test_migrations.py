"""A store that wetread 0.2.0 wrote opens whole.

In `store_1`, study 1.1 was signed unedited, 1.2 was refused, 1.3 was signed twice, 1.4 was signed with
images of two patients, 1.5 got another patient ID after signing, and 1.6 got an image after signing.
`documents.json` has the documents that 0.2.0 wrote for three of them.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.serving.service import REVIEW_TEXT, list_study_ids, sign_study

from wetread.formats.fhir import diagnostic_report
from wetread.formats.sr import structured_report
from wetread.service.api.schemas import build_study_body
from wetread.service.errors import StoreInUseError
from wetread.service.operations.export import export_table
from wetread.service.storage.store import Store
from wetread.service.storage.study import DeliveryState, StudyKind

GOLDEN_DIRECTORY = Path(__file__).with_name("store_1")


@pytest.fixture
def old_directory(tmp_path):
    directory = tmp_path / "old"
    for source_path in (GOLDEN_DIRECTORY / "images").iterdir():
        image_directory = directory / "images" / source_path.name[:2]
        image_directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(source_path, image_directory)
    with closing(sqlite3.connect(directory / "wetread.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = WAL;" + (GOLDEN_DIRECTORY / "wetread.sql").read_text("utf-8"))
    return directory


@pytest.fixture
def migrated_store(old_directory):
    with Store(old_directory) as opened_store:
        yield opened_store


def dump_database(directory):
    with closing(sqlite3.connect(directory / "wetread.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def test_migration_gives_schema_of_new_store(migrated_store, store):
    def get_schema(opened_store):
        with opened_store.database.read() as db:
            rows = db.execute("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")
            return sorted(re.sub(r"--.*", "", sql).split() for (sql,) in rows)

    assert get_schema(migrated_store) == get_schema(store)


@pytest.mark.parametrize("study_id", ["1.1", "1.3", "1.6"])
def test_migration_keeps_signed_documents(migrated_store, study_id):
    expected = json.loads((GOLDEN_DIRECTORY / "documents.json").read_text("utf-8"))[study_id]
    study = migrated_store.get_study(study_id)
    assert structured_report(*study.get_document_inputs()).SOPInstanceUID == expected["sr_uid"]
    assert diagnostic_report(*study.get_document_inputs()) == expected["fhir"]
    amended_study = sign_study(migrated_store, study_id)
    assert amended_study.review.predecessor_uids[-1] == expected["sr_uid"]


def test_migration_keeps_worklist_reviews_and_queues(migrated_store):
    store = migrated_store
    assert list_study_ids(store, show="flagged", order="oldest") == ["1.2", "1.4", "1.5", "1.6"]
    assert list_study_ids(store, show="reviewed") == ["1.3", "1.1"]
    assert list_study_ids(store, q="jose", level="urgent", date_from="2024-03-15") == ["1.1"]
    assert store.worklist.count_studies().items() >= {"all": 7, "reviewed": 2, "waiting": 1}.items()
    study = store.get_study("1.1")
    body = build_study_body(study)
    assert (body.patient.name, body.patient.birth_date) == ("Núñez^José", "19610412")
    assert (body.views, body.heatmaps, body.review.reviewer) == (["PA"], {"Edema": 0}, "Ada")
    assert study.get_document_inputs()[0].heatmaps[0].grid.tolist() == [[0, 1], [0.5, 0.25]]
    assert (study.delivery.destination, study.delivery.state) == ("pacs", DeliveryState.PENDING)
    assert [review.reviewer for review in store.get_study("1.3").reviews] == ["Ada", "Bo"]
    assert REVIEW_TEXT["findings"] in "".join(export_table(store, StudyKind.CHEST))
    assert [claimed.kind for claimed, _ in store.claim_studies(9)] == [StudyKind.FIGURE]
    assert store.add_files([("again", study.images[0].path.read_bytes())]).duplicate_count == 1
    store.delete_study("1.1")
    assert not study.images[0].path.exists()


def test_migration_withdraws_review_of_corrected_patient(migrated_store):
    study = migrated_store.get_study("1.5")
    assert (study.review, study.retracted_review.text) == (None, REVIEW_TEXT)
    assert diagnostic_report(*study.get_document_inputs())["status"] == "preliminary"


def test_migration_refuses_while_old_service_runs(old_directory):
    with closing(sqlite3.connect(old_directory / "wetread.sqlite")) as old_service_connection:
        old_service_connection.execute("SELECT count(*) FROM studies").fetchall()
        with pytest.raises(StoreInUseError):
            Store(old_directory, exclusive=False)
    assert dump_database(old_directory)[0] == (1,)


@pytest.mark.slow
@pytest.mark.integration
def test_migration_loses_nothing_when_killed(old_directory):
    script = """
import os, sys, pathlib
from wetread.service.storage import store
migrate_data = store.migrate_data
def migrate_and_exit(db, files):
    db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk
    migrate_data(db, files)
    os._exit(9)
store.migrate_data = migrate_and_exit
store.Store(pathlib.Path(sys.argv[1]))
"""
    expected = dump_database(old_directory)
    assert subprocess.run([sys.executable, "-c", script, old_directory]).returncode == 9
    assert (old_directory / "wetread.sqlite-wal").stat().st_size > 0
    assert dump_database(old_directory) == expected
    with Store(old_directory) as store:
        assert store.get_study("1.3").review.reviewer == "Bo"
