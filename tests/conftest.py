"""Fixtures for all tests."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import wetread
from wetread.cli import main
from wetread.imaging import load_image

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that read real data or drive a browser, so that the quick run leaves them out."""
    for item in items:
        if {"shared_data", "pretraining_data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.integration)


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real data, which is never copied into the project."""
    directory = Path(os.environ.get("WETREAD_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip(f"the real data is not in {directory}; set WETREAD_DATA to its directory")
    return directory


@pytest.fixture(scope="session")
def pretraining_data():
    """The directory of the extracted pretraining set."""
    if "WETREAD_PRETRAINING_DATA" not in os.environ:
        pytest.skip("WETREAD_PRETRAINING_DATA is not set")
    return Path(os.environ["WETREAD_PRETRAINING_DATA"])


@pytest.fixture(scope="session")
def example_path():
    """A real chest DICOM with many lung masses."""
    return ROOT / "examples" / "chest.dcm"


@pytest.fixture(scope="session")
def chest_pixels(example_path):
    """The example as 8-bit pixels."""
    return (load_image(example_path).pixels * 255).round().astype("uint8")


@pytest.fixture(scope="session")
def model():
    return wetread.load()


@pytest.fixture
def run_command(monkeypatch, capfd):
    """Run `wetread ARGUMENTS` in this process, and return its exit code, stdout and stderr."""

    def run_main(*arguments):
        monkeypatch.setattr("sys.argv", ["wetread", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capfd.readouterr()

    return run_main


@pytest.fixture(scope="session")
def browser():
    """One Chromium for the whole session. It cannot resolve any host but loopback."""
    sync_api = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("Chromium is not on the PATH")
    flags = [
        *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"),
        *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
    ]
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)
