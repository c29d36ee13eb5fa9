"""Run Orthanc. It listens on every interface, so a test must be inside `run_in_namespace`."""

import json
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from support.documents import require_program
from support.serving.dicom_peers import LOOPBACK, find_free_port
from support.serving.service import wait_until

DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


class Orthanc(NamedTuple):
    client: httpx.Client
    dicom_address: str
    dicomweb_url: str

    def upload(self, file):
        self.client.post("/instances", content=file).raise_for_status()

    def find_instances(self, **query):
        return self.client.post("/tools/find", json={"Level": "Instance", "Query": query}).json()


@contextmanager
def run_orthanc(directory, wetread_port, lua_script="", **settings):
    """Start an Orthanc that knows WETREAD at `wetread_port`. `settings` are added to its configuration."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    executable = require_program("Orthanc", "orthanc")
    if not DICOMWEB_PLUGIN.exists():
        pytest.skip("Orthanc's DICOMweb plugin is not installed; Debian's orthanc-dicomweb has it")
    http_port, dicom_port = find_free_port(), find_free_port()
    script_path, settings_path, log_path = (directory / f"orthanc.{kind}" for kind in ("lua", "json", "log"))
    script_path.write_text(lua_script)
    settings |= {
        "StorageDirectory": str(directory / "orthanc"),
        "SyncStorageArea": False,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
        "DicomAet": "ORTHANC",
        "DicomPort": dicom_port,
        "DicomAlwaysAllowStore": False,
        "DicomCheckModalityHost": True,
        "DicomModalities": {"wetread": ["WETREAD", LOOPBACK, wetread_port]},
        "LuaScripts": [str(script_path)],
        "Plugins": [str(DICOMWEB_PLUGIN)],
    }
    settings_path.write_text(json.dumps(settings))
    log_path.touch()
    url = f"http://{LOOPBACK}:{http_port}"
    with subprocess.Popen([executable, f"--logfile={log_path}", settings_path]) as process:
        try:
            wait_until(lambda: "Orthanc has started" in log_path.read_text() or process.poll() is not None)
            assert process.poll() is None, log_path.read_text()
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield Orthanc(client, f"ORTHANC@{LOOPBACK}:{dicom_port}", f"{url}/dicom-web")
        finally:
            process.kill()
