"""The other ends of DICOM connections, all on loopback."""

import io
import socket
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydicom import dcmread, uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import Verification

from support.serving.service import create_certificate

LOOPBACK = "127.0.0.1"


def find_free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def open_association(port, ae_title="MODALITY", syntaxes=(uid.ExplicitVRLittleEndian,), **options):
    entity = AE(ae_title)
    for sop_class_uid in (
        Verification,
        uid.DigitalXRayImageStorageForPresentation,
        uid.ComprehensiveSRStorage,
        uid.SecondaryCaptureImageStorage,
        uid.KeyObjectSelectionDocumentStorage,
    ):
        entity.add_requested_context(sop_class_uid, list(syntaxes))
    association = entity.associate(LOOPBACK, port, ae_title="WETREAD", **options)
    try:
        yield association
    finally:
        association.release()


def is_echo_successful(port, **options):
    with open_association(port, **options) as association:
        return association.is_established and association.send_c_echo().get("Status") == 0


def send_c_store(port, *files, **options):
    """Send files as bytes, paths or data sets, and return the status of each."""
    datasets = [dcmread(io.BytesIO(file)) if isinstance(file, bytes) else file for file in files]
    with open_association(port, **options) as association:
        return [association.send_c_store(dataset).get("Status") for dataset in datasets]


def wait_for_disconnection(stream):
    """Read until the peer closes the connection. A timeout fails the test."""
    stream.settimeout(60)
    try:
        while stream.recv(2**16):
            pass
    except ConnectionResetError:
        pass


@dataclass
class StorageScp:
    """`statuses` are the answers to its next C-STOREs, where None aborts. After those it succeeds."""

    port: int
    statuses: list
    received: list = field(default_factory=list)
    stored: list = field(default_factory=list)

    @property
    def address(self):
        return f"PACS@{LOOPBACK}:{self.port}"

    def handle_c_store(self, event):
        dataset = dcmread(io.BytesIO(event.encoded_dataset()))
        self.received.append(dataset)
        status = self.statuses.pop(0) if self.statuses else 0
        if status is None:
            event.assoc.abort()
        elif status == 0:
            self.stored.append(dataset)
        return status


@contextmanager
def run_storage_scp(port=0, statuses=(), sop_classes=(uid.ComprehensiveSRStorage,), callers=(), tls=None):
    entity, scp = AE("PACS"), StorageScp(port, list(statuses))
    for sop_class_uid in sop_classes:
        entity.add_supported_context(sop_class_uid, uid.ExplicitVRLittleEndian)
    entity.require_calling_aet = list(callers)
    handlers = [(evt.EVT_C_STORE, scp.handle_c_store)]
    server = entity.start_server((LOOPBACK, port), block=False, evt_handlers=handlers, ssl_context=tls)
    scp.port = server.server_address[1]
    try:
        yield scp
    finally:
        entity.shutdown()


def create_tls_identity(directory, name):
    """Return the paths of a new certificate and its key, in the subdirectory `name`."""
    (directory / name).mkdir()
    return create_certificate(directory / name)
