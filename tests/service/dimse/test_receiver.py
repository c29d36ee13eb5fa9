"""The DICOM receiver."""

import errno
import io
import logging
import os
import socket
import ssl
import struct
import subprocess
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, _config
from pynetdicom.pdu import A_ASSOCIATE_RQ
from support.dicom_factory import create_dicom_bytes
from support.documents import make_rejection_note, require_program
from support.serving.dicom_peers import (
    LOOPBACK,
    create_tls_identity,
    is_echo_successful,
    open_association,
    send_c_store,
    wait_for_disconnection,
)
from support.serving.service import read_waiting_studies, wait_until

from wetread.errors import WetreadError
from wetread.imaging import load_image
from wetread.service.dimse import DicomOptions, server
from wetread.service.dimse.receiver import run_receiver
from wetread.service.errors import NotFoundError

pytestmark = pytest.mark.integration

PARTIAL_REQUEST = struct.pack(">BxL", 1, 200) + b"\0\1"
PARTIAL_DATA_PDU = struct.pack(">BxL", 4, 9000) + bytes(10)


def list_stored_files(store):
    pattern = "**/" + "?" * 32
    return [path for name in ("images", "incoming") for path in (store.directory / name).glob(pattern)]


def open_socket(stack, port, data=b""):
    stream = stack.enter_context(socket.create_connection((LOOPBACK, port)))
    stream.sendall(data)
    return stream


def run_dcmtk(name, *arguments):
    """Pynetdicom installs programs of the same names, so DCMTK's are taken from beside dsrdump."""
    executable = require_program("dsrdump", "dcmtk").removesuffix("dsrdump") + name
    subprocess.run([executable, *map(str, arguments)], check=True, capture_output=True, timeout=120)


@pytest.fixture
def small_pools(monkeypatch):
    monkeypatch.setattr(server, "MAX_ASSOCIATIONS", 2)
    monkeypatch.setattr(server, "MAX_PENDING_CONNECTIONS", 4)
    monkeypatch.setattr(server, "MIN_IDLE_SECONDS", 0.2)


def test_receiver_stores_image_unchanged_and_once(start_receiver, store):
    port, file = start_receiver(), create_dicom_bytes(PatientName="Doe^Jane")
    assert is_echo_successful(port)
    assert send_c_store(port, file, file) == [0, 0]
    assert send_c_store(port, file, syntaxes=[uid.ImplicitVRLittleEndian], ae_title="OTHER") == [0]
    (image,) = store.get_study("1.2.3").images
    assert dcmread(image.path) == dcmread(io.BytesIO(file))
    assert list_stored_files(store) == [image.path]


@pytest.mark.parametrize(
    "syntax",
    [uid.RLELossless, uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian],
    ids=lambda syntax: syntax.keyword,
)
def test_receiver_accepts_first_decodable_syntax(start_receiver, store, syntax):
    dataset = dcmread(io.BytesIO(create_dicom_bytes()))
    expected_pixels = load_image(dataset).pixels
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    else:
        dataset.file_meta.TransferSyntaxUID = syntax
    syntaxes = [uid.MPEG2MPML, syntax, uid.ImplicitVRLittleEndian]
    assert send_c_store(start_receiver(), dataset, syntaxes=syntaxes) == [0]
    path = store.get_study("1.2.3").images[0].path
    assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    np.testing.assert_array_equal(load_image(path).pixels, expected_pixels)


@pytest.mark.parametrize("undecodable_syntax", [uid.MPEG2MPML, uid.UID("1.2.840.10008.1.2.4.55")])
def test_receiver_rejects_undecodable_context_only_beside_decodable_one(start_receiver, undecodable_syntax):
    entity = AE("MODALITY")
    entity.add_requested_context(uid.ComputedRadiographyImageStorage, undecodable_syntax)
    entity.add_requested_context(uid.ComputedRadiographyImageStorage, uid.ImplicitVRLittleEndian)
    entity.add_requested_context(uid.SecondaryCaptureImageStorage, undecodable_syntax)
    association = entity.associate(LOOPBACK, start_receiver())
    association.release()
    assert [
        (context.abstract_syntax, *context.transfer_syntax) for context in association.accepted_contexts
    ] == [
        (uid.ComputedRadiographyImageStorage, uid.ImplicitVRLittleEndian),
        (uid.SecondaryCaptureImageStorage, undecodable_syntax),
    ]


@pytest.mark.parametrize(
    ("calling_title", "repaired_title"),
    [(b"CR1" + bytes(13), "CR1"), (b"R\xd6NTGEN", "R?NTGEN"), (b"A\\B\n", "A?B?"), (b"", "?")],
)
def test_receiver_repairs_and_logs_invalid_ae_title(
    start_receiver, store, monkeypatch, caplog, calling_title, repaired_title
):
    encode = A_ASSOCIATE_RQ.encode

    def encode_with_invalid_titles(pdu):
        data = encode(pdu)
        return data[:10] + bytes(16) + calling_title.ljust(16) + data[42:]

    monkeypatch.setattr(A_ASSOCIATE_RQ, "encode", encode_with_invalid_titles)
    assert send_c_store(start_receiver(allow=[repaired_title]), create_dicom_bytes()) == [0]
    assert store.get_study("1.2.3").images[0].name == f"image from {repaired_title}"
    assert f"is invalid, and is treated as {repaired_title!r}" in caplog.text
    assert not is_echo_successful(start_receiver(allow=["OTHER"]))


def test_receiver_applies_rejection_note(start_receiver, store):
    files = [
        create_dicom_bytes(SOPInstanceUID=f"1.2.3.{index}", pixels=np.eye(32 + index, dtype="uint8"))
        for index in (1, 2)
    ]
    note = make_rejection_note(dcmread(io.BytesIO(files[0])))
    assert send_c_store(start_receiver(), *files, note, files[0]) == [0, 0, 0, 0]
    assert [dcmread(image.path).SOPInstanceUID for image in store.get_study("1.2.3").images] == ["1.2.3.2"]


def test_receiver_delays_reading_by_settle_time(start_receiver, store):
    assert send_c_store(start_receiver(settle=3600), create_dicom_bytes()) == [0]
    read_waiting_studies(store)
    assert store.get_study("1.2.3").is_waiting
    assert send_c_store(start_receiver(settle=0.2), create_dicom_bytes(SOPInstanceUID="1.2.3.2")) == [0]
    wait_until(lambda: read_waiting_studies(store) or not store.count_waiting())
    assert len(store.get_study("1.2.3").record["images"]) == 2


def test_receiver_acknowledges_only_after_fsync(start_receiver, store, monkeypatch):
    sync_started, sync_may_finish, fsync = threading.Event(), threading.Event(), os.fsync

    def block_fsync(descriptor):
        sync_started.set()
        sync_may_finish.wait(60)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", block_fsync)
    port = start_receiver()
    with ThreadPoolExecutor() as executor:
        future = executor.submit(send_c_store, port, create_dicom_bytes())
        assert sync_started.wait(60)
        assert is_echo_successful(port)
        assert not future.done()
        sync_may_finish.set()
        assert future.result() == [0]
    assert store.get_study("1.2.3").images[0].path.exists()


def test_receiver_reports_full_disk(start_receiver, store, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    port = start_receiver()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        assert send_c_store(port, create_dicom_bytes()) == [0xA700]
    assert list_stored_files(store) == []
    with pytest.raises(NotFoundError):
        store.get_study("1.2.3")
    assert send_c_store(port, create_dicom_bytes()) == [0]


def test_receiver_reports_full_queue(start_receiver, store):
    port, store.max_queue = start_receiver(), 1
    second_file = create_dicom_bytes(StudyInstanceUID="1.2.4", SOPInstanceUID="1.2.4.1")
    assert send_c_store(port, create_dicom_bytes(), second_file) == [0, 0xA700]
    read_waiting_studies(store)
    assert send_c_store(port, second_file) == [0]


@pytest.mark.parametrize("side", [320, 1000], ids=["one PDU", "many PDUs"])
def test_receiver_refuses_oversized_image_and_continues(start_receiver, store, side):
    large_file = create_dicom_bytes(SOPInstanceUID="1.2.3.2", pixels=np.zeros((side, side), "uint8"))
    assert send_c_store(start_receiver(max_bytes=100_000), large_file, create_dicom_bytes()) == [0xC000, 0]
    assert len(list_stored_files(store)) == 1


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_receiver_never_uses_uid_as_path(start_receiver, store, tmp_path):
    file = create_dicom_bytes(StudyInstanceUID="../../study", SOPInstanceUID="../../../image")
    assert send_c_store(start_receiver(), file) == [0]
    assert len(list_stored_files(store)) == 1
    assert list(tmp_path.iterdir()) == [store.directory]


def test_receiver_enforces_allow_list(start_receiver, caplog):
    port = start_receiver(allow=["CR1", f"PACS@{LOOPBACK}", "REMOTE@192.0.2.0/24"])
    assert is_echo_successful(port, ae_title="CR1")
    assert is_echo_successful(port, ae_title="PACS")
    for ae_title in ("REMOTE", "cr1", "OTHER"):
        with open_association(port, ae_title) as association:
            assert association.is_rejected
    assert "Refused OTHER@127.0.0.1" in caplog.text
    assert is_echo_successful(start_receiver(allow=["127.0.0.0/8"]))
    assert not is_echo_successful(start_receiver(allow=["MODALITY@192.0.2.1"]))


@pytest.mark.parametrize(
    "data", [b"", b"\1", PARTIAL_REQUEST], ids=["no data", "one byte", "partial request"]
)
def test_server_evicts_stalled_connection(small_pools, start_receiver, data):
    port = start_receiver(idle=3600)
    with ExitStack() as stack, open_association(port) as association:
        stalled_sockets = [open_socket(stack, port, data) for _ in range(12)]
        assert send_c_store(port, create_dicom_bytes()) == [0]
        wait_for_disconnection(stalled_sockets[0])
        assert association.send_c_echo().Status == 0  # A pending connection cannot evict an association.


@pytest.mark.parametrize("data", [b"", PARTIAL_DATA_PDU], ids=["idle", "partial PDU"])
def test_server_evicts_stalled_association(small_pools, start_receiver, data):
    port = start_receiver(idle=3600)
    with ExitStack() as stack:
        associations = []
        for _ in range(5):
            associations.append(association := stack.enter_context(open_association(port)))
            association.dul.socket.socket.sendall(data)
            stack.callback(association.abort)
        assert send_c_store(port, create_dicom_bytes()) == [0]
        wait_until(lambda: not associations[0].is_established)


def test_server_keeps_storing_association(small_pools, start_receiver, store, monkeypatch):
    store_started, store_may_finish = threading.Semaphore(0), threading.Event()

    def block_add_files(*_, **__):
        store_started.release()
        store_may_finish.wait(60)

    monkeypatch.setattr(server, "ADMISSION_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(store, "add_files", block_add_files)
    port = start_receiver()
    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(send_c_store, port, create_dicom_bytes()) for _ in range(2)]
        assert all(store_started.acquire(timeout=60) for _ in futures)
        with open_association(port) as third_association:
            assert third_association.acceptor.primitive.result_str == "Rejected Transient"
        store_may_finish.set()
        assert [future.result() for future in futures] == [[0], [0]]


def test_server_closes_idle_connection(start_receiver):
    port = start_receiver(idle=0.5)
    with ExitStack() as stack, open_association(port) as association:
        for stream in [open_socket(stack, port), open_socket(stack, port, PARTIAL_REQUEST)]:
            wait_for_disconnection(stream)
        wait_until(lambda: not association.is_established)


@pytest.mark.parametrize(
    "data",
    [
        b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        struct.pack(">BxL", 1, 2**32 - 1),
        struct.pack(">BxL", 1, 80) + bytes(80),
        struct.pack(">BxL", 5, 4) + bytes(4),
    ],
    ids=["HTTP", "4 GiB PDU", "empty request", "release before request"],
)
def test_server_survives_invalid_pdu(start_receiver, data):
    port = start_receiver(idle=3600)
    with ExitStack() as stack:
        wait_for_disconnection(open_socket(stack, port, data))
    assert is_echo_successful(port)


@pytest.mark.parametrize(("control_header", "size"), [(3, 20), (1, 40_000)], ids=["invalid", "unterminated"])
def test_server_aborts_on_bad_command_without_traceback(start_receiver, capfd, control_header, size):
    port = start_receiver(idle=3600)
    with open_association(port) as association:
        item = struct.pack(">LBB", size + 2, 1, control_header) + bytes(size)
        association.dul.socket.socket.sendall(3 * (struct.pack(">BxL", 4, len(item)) + item))
        wait_until(lambda: not association.is_established)
    assert is_echo_successful(port)
    assert "Traceback" not in capfd.readouterr().err


def test_server_stops_without_waiting_for_callers(store):
    initial_threads = set(threading.enumerate())
    with ExitStack() as stack:
        with run_receiver(store, DicomOptions(0, idle=3600)) as port:
            stalled_sockets = [open_socket(stack, port), open_socket(stack, port, PARTIAL_REQUEST)]
            stack.enter_context(open_association(port)).dul.socket.socket.sendall(PARTIAL_DATA_PDU)
        for stream in stalled_sockets:
            wait_for_disconnection(stream)
        wait_until(lambda: set(threading.enumerate()) <= initial_threads)


def test_receiver_names_port_in_use(start_receiver):
    with pytest.raises(WetreadError, match=r"cannot listen for DICOM on 127.0.0.1:\d+: address already"):
        start_receiver(port=start_receiver())


def test_receiver_verifies_tls_callers(start_receiver, tmp_path):
    certificate, key = create_tls_identity(tmp_path, "wetread")
    caller_certificate, caller_key = create_tls_identity(tmp_path, "caller")
    context = ssl.create_default_context(cafile=certificate)
    port = start_receiver(certificate=certificate, key=key, idle=3600)
    with ExitStack() as stack:
        open_socket(stack, port)  # This connection never starts its handshake.
        large_file = create_dicom_bytes(pixels=np.eye(600, dtype="uint8"))
        assert send_c_store(port, large_file, tls_args=(context, LOOPBACK)) == [0]
    assert not is_echo_successful(port)
    strict_port = start_receiver(certificate=certificate, key=key, authority=caller_certificate)
    assert not is_echo_successful(strict_port, tls_args=(context, LOOPBACK))
    context.load_cert_chain(caller_certificate, caller_key)
    assert is_echo_successful(strict_port, tls_args=(context, LOOPBACK))
    (path := tmp_path / "image").write_bytes(create_dicom_bytes())
    run_dcmtk(
        "storescu", "+tls", caller_key, caller_certificate, "+cf", certificate, LOOPBACK, strict_port, path
    )


def test_receiver_logs_no_patient_data(store, caplog, capfd, monkeypatch, tmp_path):
    tags = {"PatientName": "Secret^" * 20, "PatientID": "Secret" * 20, "StudyDate": "Secret"}
    with warnings.catch_warnings(action="ignore"):
        file = create_dicom_bytes(StudyInstanceUID="1.Secret", SOPInstanceUID="2.Secret", **tags)
    (path := tmp_path / "image").write_bytes(file)
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)  # Only the receiver parses the file.
    caplog.clear()
    caplog.set_level(logging.DEBUG)
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        with run_receiver(store, DicomOptions(0)) as port:
            assert send_c_store(port, path) == [0]
            monkeypatch.setattr(store, "add_files", lambda *_, **__: int(tags["PatientName"]))
            assert send_c_store(port, path) == [0x0110]
    assert "ValueError while storing an image" in caplog.text
    warning_text = str([warning.message for warning in caught_warnings])
    assert "Secret" not in caplog.text + "".join(capfd.readouterr()) + warning_text


@pytest.mark.parametrize(
    ("converter", "proposal_option", "syntax"),
    [
        ("dcmconv +ti", "-xi", uid.ImplicitVRLittleEndian),
        ("dcmconv +tb", "-xb", uid.ExplicitVRBigEndian),
        ("dcmcrle", "-xr", uid.RLELossless),
        ("dcmcjpeg +eb", "-xy", uid.JPEGBaseline8Bit),
        ("dcmcjpeg +e1", "-xs", uid.JPEGLosslessSV1),
        ("dcmcjpls", "-xt", uid.JPEGLSLossless),
    ],
)
def test_receiver_accepts_dcmtk_syntax(
    start_receiver, store, chest_pixels, tmp_path, converter, proposal_option, syntax
):
    original_path, converted_path = tmp_path / "original", tmp_path / "converted"
    original_path.write_bytes(create_dicom_bytes(pixels=chest_pixels[::4, ::4].copy()))
    run_dcmtk(*converter.split(), original_path, converted_path)
    run_dcmtk("storescu", proposal_option, LOOPBACK, start_receiver(), converted_path, converted_path)
    (image,) = store.get_study("1.2.3").images
    assert dcmread(image.path).file_meta.TransferSyntaxUID == syntax
    assert np.abs(load_image(image.path).pixels - load_image(original_path).pixels).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file_name", "proposal_option"),
    [
        ("chest_jpeg2000.dcm", "-xw"),
        ("chest_jpeg.dcm", "-xy"),
        ("chest_no_preamble", "-xi"),
        ("hip_jpeg_12bit.dcm", "-xx"),
    ],
)
def test_receiver_preserves_real_pixels(start_receiver, store, shared_data, file_name, proposal_option):
    path = shared_data / "radiographs" / file_name
    run_dcmtk("storescu", proposal_option, LOOPBACK, start_receiver(), path)
    (stored_path,) = list_stored_files(store)
    np.testing.assert_array_equal(load_image(stored_path).pixels, load_image(path).pixels)
