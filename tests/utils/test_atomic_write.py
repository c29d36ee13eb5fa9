"""Atomic writes of files and directories."""

import stat
from pathlib import Path

import pytest

from wetread.errors import InputError
from wetread.utils.atomic_write import write_directory_atomically, write_file_atomically


def test_write_file_replaces_target_only_on_success(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_file_atomically(path) as temporary:
        temporary.write_text("partial")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with write_file_atomically(path) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "new")


def test_write_file_preserves_mode_and_symlink(tmp_path):
    path, link = tmp_path / ("胸" * 80), tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    with write_file_atomically(link) as temporary:
        temporary.write_text("new")
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", 0o600)


@pytest.mark.parametrize("state", ["new", "empty", "current"])
def test_write_directory_creates_target_only_on_success(tmp_path, monkeypatch, state):
    directory = tmp_path / "deep" / "model"
    if state != "new":
        directory.mkdir(parents=True)
    if state == "current":
        monkeypatch.chdir(directory)
        directory = Path()
    with pytest.raises(KeyboardInterrupt), write_directory_atomically(directory) as temporary:
        (temporary / "a").write_text("partial")
        raise KeyboardInterrupt
    assert [path for path in tmp_path.rglob("*") if path.name not in ("deep", "model")] == []
    with write_directory_atomically(directory) as temporary:
        (temporary / "a").write_text("complete")
        assert not (directory / "a").exists()
    assert [(path.name, path.read_text()) for path in directory.iterdir()] == [("a", "complete")]


def test_write_directory_rejects_nonempty_target(tmp_path):
    directory = tmp_path / "model"
    with pytest.raises(InputError, match="not empty"), write_directory_atomically(directory):
        directory.mkdir()
        (directory / "existing").touch()
    with pytest.raises(InputError, match="not empty"), write_directory_atomically(directory):
        pytest.fail("the block was entered")
    assert list(tmp_path.rglob("*")) == [directory, directory / "existing"]


def test_write_directory_works_without_path_is_mount(tmp_path, monkeypatch):
    """`Path.is_mount` raises on Windows with Python 3.11."""

    def raise_not_implemented(_):
        raise NotImplementedError

    monkeypatch.setattr(Path, "is_mount", raise_not_implemented)
    with write_directory_atomically(tmp_path / "model") as temporary:
        (temporary / "a").touch()
    assert (tmp_path / "model" / "a").exists()
