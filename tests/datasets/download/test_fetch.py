"""`wetread data fetch`, against a server on the loopback interface."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import wetread
from wetread.datasets import read_dataset
from wetread.datasets.download.sources import MANUAL_DOWNLOADS, OPEN_DATASETS, DatasetSource, RemoteFile

pytestmark = pytest.mark.integration


class RangeRequestHandler(BaseHTTPRequestHandler):
    """Serves `files`, and truncates each response to the next length in `truncations`."""

    def do_GET(self):
        server_state = self.server.server_state
        server_state.requests.append((self.path[1:], self.headers["Range"]))
        if self.path.startswith("/moved/"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/moved"))
            return self.end_headers()
        if (body := server_state.files.get(self.path[1:])) is None:
            return self.send_error(404)
        etag, start = f'"{hashlib.sha256(body).hexdigest()}"', 0
        if (
            server_state.supports_ranges
            and self.headers["Range"]
            and self.headers["If-Range"] in (None, etag)
        ):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(body):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header(
            "Content-Type", "text/html" if body.startswith(b"<html") else "application/octet-stream"
        )
        self.send_header("Content-Length", len(body) - start)
        self.send_header("ETag", etag)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(
            body[start:][: server_state.truncations.pop(0) if server_state.truncations else None]
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def server_state(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("wetread.datasets.download.transfer._RETRY_DELAYS_SECONDS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), RangeRequestHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.server_state = SimpleNamespace(
            url=url, files={}, truncations=[], requests=[], supports_ranges=True
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_state
        server.shutdown()


@pytest.fixture
def run_fetch(run_command, server_state, monkeypatch, tmp_path):
    """Fetch a set of one file from the local server into `set`."""

    def run(name, body, md5=None):
        server_state.files[name] = body
        source = DatasetSource(
            "Credit", server_state.url, (RemoteFile(name, f"{server_state.url}/moved/{name}", md5),)
        )
        monkeypatch.setitem(OPEN_DATASETS, "local", source)
        status, _, err = run_command("data", "fetch", "local", tmp_path / "set")
        return status, err

    return run


def create_tgz(files, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(archive_data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(content), kind, ".."
            archive.addfile(member, io.BytesIO(content))
    return archive_data.getvalue()


def create_zip(files):
    with zipfile.ZipFile(archive_data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return archive_data.getvalue()


def test_fetch_data_downloads_readable_set_once(run_command, server_state, tmp_path):
    report = b'<e><uId id="CXR1"/><AbstractText Label="FINDINGS">Clear.</AbstractText>'
    report += b'<parentImage id="CXR1_IM-1-1"/></e>'
    server_state.files = {
        "NLMCXR_reports.tgz": create_tgz({"ecgen-radiology/1.xml": report}),
        "NLMCXR_png.tgz": create_tgz({"./CXR1_IM-1-1.png": b"png"}),
    }
    status, _, err = run_command("data", "fetch", "iu-xray", tmp_path / "iu", "--mirror", server_state.url)
    assert status == 0 and "CC BY-NC-ND" in err
    assert (
        read_dataset(wetread.fetch_data("iu-xray", tmp_path / "iu", mirror=server_state.url))
        .examples[0]
        .findings
        == "Clear."
    )
    assert len(server_state.requests) == 2 and not list(tmp_path.rglob("*.tgz"))


BODY = bytes(range(256))


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_fetch_data_resumes_dropped_connection(run_fetch, server_state, tmp_path, supports_ranges):
    server_state.truncations, server_state.supports_ranges = [10, 20, 30, 40], supports_ranges
    assert run_fetch("a.csv", BODY, hashlib.md5(BODY).hexdigest())[0] == 0
    assert (tmp_path / "set/a.csv").read_bytes() == BODY
    assert server_state.requests[-1] == ("a.csv", "bytes=100-" if supports_ranges else "bytes=40-")


@pytest.mark.parametrize("later_body", [BODY, BODY[::-1]])
def test_fetch_data_resumes_second_call_unless_file_changed(run_fetch, server_state, tmp_path, later_body):
    server_state.truncations = [100, 0, 0]
    status, err = run_fetch("a.csv", BODY)
    assert status == 1 and "ended after 100 of 256 bytes" in err and not (tmp_path / "set/a.csv").exists()
    status, err = run_fetch("a.csv", later_body)
    assert (status, "resuming from" in err, (tmp_path / "set/a.csv").read_bytes()) == (
        0,
        later_body == BODY,
        later_body,
    )


def test_fetch_data_discards_oversized_partial_file(run_fetch, tmp_path):
    (tmp_path / "set/.wetread-fetch").mkdir(parents=True)
    (tmp_path / "set/.wetread-fetch/a.csv.part").write_bytes(BODY * 2)
    assert (run_fetch("a.csv", BODY)[0], (tmp_path / "set/a.csv").read_bytes()) == (0, BODY)


@pytest.mark.parametrize(
    ("name", "body", "md5", "cause"),
    [
        ("a.csv", None, None, "cannot be downloaded: Not Found"),
        ("a.csv", b"<html>Sign in", None, "gave a web page"),
        ("a.csv", BODY, "0" * 32, "the publisher's checksum"),
        ("a.zip", BODY, None, "is damaged"),
        ("a.tgz", create_tgz({"../outside": b"x"}), None, "outside the directory"),
        ("a.zip", create_zip({"a/../../outside": b"x"}), None, "outside the directory"),
        ("a.zip", create_zip({"..\\outside": b"x"}), None, "outside the directory"),
        ("a.tgz", create_tgz({"up": b""}, tarfile.SYMTYPE), None, "a link or a device"),
        ("a.tgz", create_tgz({"up": b""}, tarfile.LNKTYPE), None, "a link or a device"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fetch_data_leaves_nothing_after_invalid_download(run_fetch, tmp_path, name, body, md5, cause):
    status, err = run_fetch(name, body, md5)
    assert status == 1 and cause in err.splitlines()[-1]
    assert [path.name for path in tmp_path.rglob("*")] == ["set", ".wetread-fetch"]


def test_fetch_data_keeps_absolute_member_inside_directory(run_fetch, tmp_path):
    assert run_fetch("a.tgz", create_tgz({str(tmp_path / "outside"): b"x"}))[0] == 0
    (extracted,) = tmp_path.rglob("outside")
    assert extracted.is_relative_to(tmp_path / "set")


def test_fetch_data_verifies_gzip_checksum(run_fetch, tmp_path):
    archive_data = create_tgz({"a.png": b"x"})
    status, err = run_fetch("a.tgz", archive_data[:-8] + bytes(4) + archive_data[-4:])
    assert status == 1 and "is damaged" in err and not list(tmp_path.rglob("a.png"))


def test_fetch_data_keeps_download_on_full_disk(run_fetch, server_state, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        status, err = run_fetch("a.tgz", create_tgz({"a.png": b"x"}))
    assert status == 2 and "the disk is full" in err
    assert (run_fetch("a.tgz", None)[0], (tmp_path / "set/a.png").read_bytes()) == (0, b"x")


def test_fetch_data_uses_and_keeps_existing_files(run_fetch, server_state, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/mine.txt").write_text("mine")
    (tmp_path / "set/a.zip").write_bytes(create_zip({"mine.txt": "theirs", "train/b.jpg": "b"}))
    assert run_fetch("a.zip", None, "0" * 32)[0] == 2
    assert (run_fetch("a.zip", None)[0], server_state.requests) == (0, [])
    assert [(tmp_path / "set" / name).read_text() for name in ("mine.txt", "train/b.jpg")] == ["mine", "b"]
    assert (tmp_path / "set/a.zip").exists()


@pytest.mark.parametrize(
    ("name", "cause"), [*((name, "https://") for name in MANUAL_DOWNLOADS), ("lidc", "iu-xray, nih")]
)
def test_fetch_data_explains_manual_downloads(run_command, tmp_path, name, cause):
    status, _, err = run_command("data", "fetch", name, tmp_path / "set")
    assert (status, cause in err, (tmp_path / "set").exists()) == (2, True, False)


def test_fetch_data_requires_http_mirror(run_command, tmp_path):
    status, _, err = run_command("data", "fetch", "nih", tmp_path / "set", "--mirror", tmp_path.as_uri())
    assert status == 2 and "http://" in err
