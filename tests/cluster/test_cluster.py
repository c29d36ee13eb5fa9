"""`--ray` gives the same results as a local run."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from pydicom import uid
from support.dicom_factory import create_dicom, create_non_image, save_dicom
from support.serving.service import wait_until

import wetread
from wetread.cli.batch.journal import Journal
from wetread.imaging import Study, read_manifest
from wetread.inference.backends.devices import is_cuda_available
from wetread.records.base import Status
from wetread.records.chest import Reading


@pytest.fixture(scope="module")
def archive(tmp_path_factory, chest_pixels):
    """Two DICOM studies with files in different directories, single images, and files to skip."""
    directory = tmp_path_factory.mktemp("ray") / "archive"
    small_pixels = np.asarray(PIL.Image.fromarray(chest_pixels).resize((320, 320)))
    for number, name in enumerate(["a/1", "b/2.dcm", "y/3", "z/deep/4"]):
        header = {"StudyInstanceUID": f"1.{number % 2}", "ICCProfile": bytes(2**17 * (number == 3))}
        save_dicom(create_dicom(small_pixels[4 * number :], **header), directory / name)
    PIL.Image.fromarray(small_pixels).save(directory / "胸 100%.png")
    PIL.Image.new("L", (200, 200)).save(directory / "blank.png")
    (directory / "cut.png").write_bytes((directory / "胸 100%.png").read_bytes()[:900])
    (directory / "a" / ".DS_Store").write_text("metadata")
    save_dicom(create_non_image(uid.ComprehensiveSRStorage), directory / "a" / "report")
    return directory


@pytest.fixture
def run_python(environment, archive, monkeypatch):
    monkeypatch.chdir(archive.parent)

    def run(*arguments):
        arguments = [sys.executable, *map(str, arguments)]
        return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=600)

    return run


@pytest.mark.slow
@pytest.mark.integration
def test_ray_matches_local_run_on_shared_directory(run_python, run_command, address):
    arguments = ("report", "archive", "--format", "jsonl", "--device", "cpu")
    result = run_python("-m", "wetread", *arguments, "--ray", address)
    assert (result.returncode, result.stdout, result.stderr) == run_command(*arguments)
    assert json.loads(result.stdout.splitlines()[-1])["images"] == ["archive/b/2.dcm", "archive/z/deep/4"]


@pytest.mark.slow
@pytest.mark.integration
def test_ray_reads_and_writes_object_storage(run_python, run_command, address, s3, archive):
    import pyarrow.parquet

    for file in filter(lambda path: path.is_file(), archive.rglob("*")):
        s3.upload_file(str(file), "scans", file.relative_to(archive.parent).as_posix())
    arguments = ("caption", "s3://scans/archive/", "--format", "parquet", "--out", "s3://scans/out.parquet")
    result = run_python("-m", "wetread", *arguments, "--device", "cpu", "--ray", address)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    s3.download_file("scans", "out.parquet", "out.parquet")
    local_output = run_command("caption", "archive", "--format", "jsonl", "--device", "cpu")[1]
    expected = local_output.replace("archive/", "s3://scans/archive/").splitlines()
    rows = pyarrow.parquet.read_table("out.parquet").to_pylist(maps_as_pydicts="strict")
    records = list(map(json.loads, expected))
    assert rows == [record | {"attributes": record.get("attributes") or None} for record in records]
    assert sorted(path.name for path in archive.parent.iterdir()) == ["archive", "out.parquet"]


TEMPORARY_DIRECTORY_SCRIPT = """
from wetread.cluster.temporary_directory import create_temporary_directory

with create_temporary_directory() as directory:
    (directory / "image").touch()
    print(directory, flush=True)
    input()
"""
KILL_SCRIPT = """
import json, os, pathlib, signal, sys
import ray
from wetread import cluster
from wetread.cluster.executor import find_cuda_nodes, map_on_cluster
from wetread.imaging import read_manifest

address, manifest, marker = sys.argv[1], sys.argv[2], pathlib.Path(sys.argv[3])

def kill_once(readings):
    for reading in readings:
        if reading.id == "3" and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        yield reading

with cluster.connect(address), marker.with_name("out").open("w") as out:
    for reading in cluster.read_studies(read_manifest(manifest), device="cpu", postprocess=kill_once):
        print(json.dumps(reading.to_dict()), file=out)
    numbers = map_on_cluster(lambda chunk: [n if n != 2 else os._exit(1) for n in chunk], range(16), 2, str)
    print(list(numbers), file=out)
    gpu_nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes()}
    gpu_counts = map_on_cluster(lambda _: [len(ray.get_gpu_ids())], range(2), 1, str, gpu_nodes)
    print(json.dumps([list(gpu_counts), len(find_cuda_nodes())]), file=out)
"""


@pytest.mark.slow
@pytest.mark.integration
def test_ray_recovers_from_killed_workers_and_selects_cuda_nodes(run_python, address, archive, tmp_path):
    files = ["a/1", "blank.png", "b/2.dcm", "y/3", *["blank.png"] * 8]
    manifest, marker = tmp_path / "list.csv", tmp_path / "killed"
    manifest.write_text("id,path\n" + "".join(f"{n},{archive / name}\n" for n, name in enumerate(files)))
    result = run_python("-c", KILL_SCRIPT, address, manifest, marker)
    assert result.returncode == 0 and marker.exists(), result.stderr
    *records, numbers, gpu_line = (tmp_path / "out").read_text().splitlines()
    local_output = wetread.load(device="cpu").read_studies(read_manifest(manifest))
    assert list(map(json.loads, records)) == [reading.to_dict() for reading in local_output]
    assert numbers == str([0, 1, "2", *range(3, 16)])  # the item that kills every worker is lost alone
    # Ray counts one GPU on every machine here, but it is a CUDA node only if CUDA is really usable.
    assert json.loads(gpu_line) == [[1, 1], 1 if is_cuda_available() else 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["archive", "--ray", "local"], "must be HOST:PORT"),
        (["archive", "--ray", "ray://127.0.0.1:10001"], "must be HOST:PORT"),
        (["s3://scans/archive"], "requires --ray"),
        (["archive", "--format", "html", "--out", "s3://scans/pages"], "use a shared directory"),
    ],
)
def test_ray_rejects_invalid_arguments(run_command, arguments, message):
    exit_code, stdout, stderr = run_command("report", *arguments)
    assert (exit_code, stdout) == (2, "") and message in stderr


def test_temporary_directory_is_deleted_after_kill():
    arguments = [sys.executable, "-c", TEMPORARY_DIRECTORY_SCRIPT]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        directory = Path(worker.stdout.readline().strip())
        assert (directory / "image").exists()
        worker.send_signal(signal.SIGKILL)
    wait_until(lambda: not directory.exists())


def test_resume_rereads_replaced_object(run_command, monkeypatch, tmp_path, model):
    """The store is pyarrow's local one, and the cluster is this process."""
    from wetread import cluster

    def read_studies(studies, *_, **__):
        for study in studies:
            read_names.append(Path(study.id).name)
            yield Reading(id=study.id, images=(), status=Status.REFUSED, reason="no", model=model.identity)

    files, read_names = [tmp_path / "scans" / name for name in "ab"], []
    files[0].parent.mkdir()
    studies = [Study(file.as_uri(), (file.as_uri(),)) for file in files]
    monkeypatch.setattr(cluster, "connect", nullcontext)
    monkeypatch.setattr(cluster, "find_studies", lambda *_: studies)
    monkeypatch.setattr(cluster, "read_studies", read_studies)
    monkeypatch.setattr(Journal, "close", lambda *_: None)  # simulate a kill just before the end
    files[0].write_text("the same")
    for content in ("old", "newer"):
        files[1].write_text(content)
        run_command("report", files[0].parent.as_uri(), "--ray", "auto", "--out", tmp_path / "out")
    assert read_names == ["a", "b", "b"]


def test_connect_reports_unreachable_cluster(run_command, archive):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        exit_code, _, stderr = run_command(
            "report", archive, "--ray", f"127.0.0.1:{unused_socket.getsockname()[1]}"
        )
    assert exit_code == 2 and "cannot connect to the Ray cluster" in stderr


@pytest.mark.parametrize(("name", "message"), [("a.png", "is an image"), ("config.json", "model directory")])
def test_out_never_overwrites_remote_image_or_model(run_command, archive, tmp_path, name, message):
    contents = {"a.png": b"\x89PNG\0", "config.json": b"{}", "encoder.onnx": b"graph"}
    for file_name, content in contents.items():
        (tmp_path / file_name).write_bytes(content)
    exit_code, _, stderr = run_command("report", archive, "--out", (tmp_path / name).as_uri())
    assert (exit_code, (tmp_path / name).read_bytes()) == (2, contents[name]) and message in stderr
