"""Backup while the store is in use, and restore."""

import pytest
from support.serving.service import (
    REVIEW_TEXT,
    add_drafted_study,
    create_image,
    list_image_files,
    list_study_ids,
    sign_study,
)

from wetread.errors import InputError
from wetread.service import backup_store, restore_store
from wetread.service.storage import snapshot
from wetread.service.storage.audit import AuditFilters
from wetread.service.storage.store import Store


def test_backup_is_consistent_despite_concurrent_changes(store, tmp_path, monkeypatch, run_command):
    store.accounts.add_user("ada", "radiologist", "correct horse")
    sign_study(store, add_drafted_study(store, create_image("1.1")))
    for study_uid in ("1.2", "1.3"):
        add_drafted_study(store, create_image(study_uid))
    copy_image = snapshot._copy_image

    def copy_then_change_store(*arguments):
        monkeypatch.setattr(snapshot, "_copy_image", copy_image)
        copy_image(*arguments)
        store.delete_study("1.2")
        store.delete_study("1.3")
        store.add_files([("new", create_image("1.4"))])

    monkeypatch.setattr(snapshot, "_copy_image", copy_then_change_store)
    assert run_command("backup", "--data", store.directory, "--out", tmp_path / "backup")[0] == 0
    store.delete_study("1.1")
    assert run_command("restore", tmp_path / "backup", "--data", tmp_path / "restored")[0] == 0
    with Store(tmp_path / "restored") as restored:
        assert list_study_ids(restored, order="oldest") == ["1.1", "1.4"]
        assert (restored.get_study("1.1").review.text, restored.count_waiting()) == (REVIEW_TEXT, 1)
        assert {path.read_bytes() for path in list_image_files(restored)} == {
            create_image("1.1"),
            create_image("1.4"),
        }
        assert restored.secret_key == store.secret_key
        assert restored.accounts.verify_password("ada", "correct horse").role == "radiologist"
        assert [event.action for event in restored.audit.search_events(AuditFilters())[0]] == [
            "restore",
            "backup",
        ]


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("images/*/*", b"changed", "does not match its digest"),
        ("images/*/*", None, "is missing"),
        ("wetread.sqlite", b"not a database" * 100, "cannot be opened"),
        ("wetread.sqlite", b"", "not a wetread backup"),
        ("wetread.key", None, "not a wetread backup"),
    ],
    ids=["changed_image", "missing_image", "damaged_database", "empty_database", "missing_key"],
)
def test_restore_rejects_damaged_backup(store, tmp_path, pattern, content, message):
    add_drafted_study(store, create_image())
    assert backup_store(store.directory, tmp_path / "backup") == 1
    (path,) = (tmp_path / "backup").glob(pattern)
    if content is None:
        path.unlink()
    else:
        path.write_bytes(content)
    with pytest.raises(InputError, match=message) as raised:
        restore_store(tmp_path / "backup", tmp_path / "restored")
    assert raised.value.source.startswith(str(tmp_path / "backup"))
    assert not (tmp_path / "restored").exists()


def test_backup_and_restore_overwrite_nothing(store, tmp_path):
    with pytest.raises(InputError, match="not a wetread store"):
        backup_store(tmp_path / "mistyped", tmp_path / "backup")
    backup_store(store.directory, tmp_path / "backup")
    with pytest.raises(InputError, match="not empty"):
        backup_store(store.directory, tmp_path / "backup")
    with pytest.raises(InputError, match="not empty"):
        restore_store(tmp_path / "backup", store.directory)


def test_backup_names_study_whose_image_is_lost(store, tmp_path):
    store.get_study(add_drafted_study(store, create_image())).images[0].path.unlink()
    with pytest.raises(InputError, match=r"study 1\.2\.3"):
        backup_store(store.directory, tmp_path / "backup")
    add_drafted_study(store, create_image())
    assert backup_store(store.directory, tmp_path / "backup") == 1
