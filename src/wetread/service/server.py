"""Starts and stops the service: the store, the workers, the HTTP server and the DICOM node."""

import signal
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from wetread.errors import InputError, WetreadError
from wetread.inference.backends.selection import select_backend
from wetread.inference.chest.model import Model
from wetread.inference.figures.model import FigureModel
from wetread.inference.model_directory import find_model
from wetread.service.api.app import create_app
from wetread.service.api.cache import ResponseCache
from wetread.service.api.state import AppState
from wetread.service.auth.authenticator import AuthenticationMode, Authenticator
from wetread.service.auth.oidc import OidcClient
from wetread.service.auth.origin import is_loopback
from wetread.service.delivery import Destination, register_destinations, run_delivery
from wetread.service.dimse.receiver import run_receiver
from wetread.service.logs import suppress_dicom_logging
from wetread.service.metrics import ServiceMetrics
from wetread.service.options import Options
from wetread.service.pacs import run_polling
from wetread.service.storage.store import Store
from wetread.service.storage.study import StudyKind
from wetread.service.workers.batcher import AnyModel
from wetread.service.workers.reading import ReadingWorker
from wetread.service.workers.retention import run_retention
from wetread.utils.progress import ProgressReporter


@dataclass(frozen=True)
class Service:
    """A running service: its base URL, its store and its DICOM port, if it has a receiver."""

    url: str
    store: Store
    dicom_port: int | None


def serve(options: Options | None = None) -> None:
    """Run the service until Ctrl-C or SIGTERM, as `wetread serve` does.

    Args:
        options: The service's options, or None for the defaults.

    Raises:
        WetreadError: If the service cannot start.
    """
    log, options = ProgressReporter().log, options or Options()
    with running(options) as service:
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        # A large upload is spooled to a temporary file, and patients' images must stay on the store's disk.
        previous_tempdir, tempfile.tempdir = tempfile.tempdir, str(service.store.files.incoming_directory)
        try:
            log(f"Worklist: {service.url}")
            log(f"API: {service.url}/docs")
            if dicom := options.dicom:
                log(f"DICOM: {dicom.ae_title}@{_format_address(dicom.host, service.dicom_port)}")
            log(f"Data: {service.store.directory}")
            while True:
                time.sleep(3600)
        except KeyboardInterrupt:
            log("Stopping.")
        finally:
            tempfile.tempdir = previous_tempdir
            signal.signal(signal.SIGTERM, previous_handler)


@contextmanager
def running(options: Options | None = None) -> Iterator[Service]:
    """Run the service in background threads of this process during a `with` block.

    Args:
        options: The service's options, or None for the defaults.

    Yields:
        The service, which already accepts requests.

    Raises:
        WetreadError: If the service cannot start.
    """
    options = options or Options()
    _check_certificate(options)
    with ExitStack() as stack:
        stack.enter_context(suppress_dicom_logging())
        store = stack.enter_context(Store(Path(options.data), options.max_queue))
        authenticator = _create_authenticator(store, options)
        listener = stack.enter_context(_create_listener(options.host, options.port))
        destinations = _list_destinations(options)
        register_destinations(store, destinations)  # before any draft is queued for them
        metrics = ServiceMetrics(store)
        worker = stack.enter_context(ReadingWorker(store, _load_models(options), metrics.record_batch))
        oidc = OidcClient(options.oidc) if options.oidc else None
        state = AppState(options, store, worker, metrics, authenticator, oidc, ResponseCache(store.database))
        stack.enter_context(_run_http_server(state, listener))
        dicom_port = None
        if options.dicom:
            dicom_port = stack.enter_context(run_receiver(store, options.dicom, deliver=bool(destinations)))
        stack.enter_context(run_delivery(store, destinations))
        if options.polling:
            stack.enter_context(run_polling(store, options.polling, options.max_upload * 2**20))
        if options.retention_days is not None:
            stack.enter_context(run_retention(store, options.retention_days))
        address = _format_address(options.host, listener.getsockname()[1])
        yield Service(f"{'https' if options.tls_cert else 'http'}://{address}", store, dicom_port)


def _list_destinations(options: Options) -> list[Destination]:
    send_to = Destination.from_dicom_options(options.dicom) if options.dicom else None
    return [send_to, *options.destinations] if send_to else list(options.destinations)


def _create_authenticator(store: Store, options: Options) -> Authenticator:
    authenticator = Authenticator(
        store.accounts, options.token, 60 * options.idle_minutes, bool(options.oidc)
    )
    if authenticator.get_mode() is AuthenticationMode.OPEN and not is_loopback(options.host):
        cause = "other machines can reach it, so it needs a token or an account"
        raise InputError(options.host, f"{cause}; set WETREAD_TOKEN or run `wetread users add`")
    return authenticator


def _load_models(options: Options) -> dict[StudyKind, AnyModel]:
    # A model on device="auto" uses the GPU only for long runs, but the service reads many short batches.
    backend = select_backend(None, options.device)
    chest_model = Model(find_model(options.model), engine=backend, wording=options.wording)
    list(chest_model.read_studies([]))  # raises for a model that cannot read images, such as an oracle
    figure_model = FigureModel(find_model(options.figure_model), engine=backend)
    return {StudyKind.CHEST: chest_model, StudyKind.FIGURE: figure_model}


def _format_address(host: str, port: int | None) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _check_certificate(options: Options) -> None:
    if options.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(options.tls_cert, options.tls_key, "")
        except OSError as error:
            cause = "not a PEM certificate with an unencrypted key in it or in --tls-key"
            raise InputError(options.tls_cert, f"{cause} ({error.strerror})") from None


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(
            _format_address(host, port), f"cannot listen: {cause}; see --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # avoids a 40 ms wait for a delayed ACK
    return listener


@contextmanager
def _run_http_server(state: AppState, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        create_app(state),
        ssl_certfile=state.options.tls_cert,
        ssl_keyfile=state.options.tls_key,
        log_config=None,
        access_log=False,  # a search query contains a patient's name
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise WetreadError("the HTTP server did not start")
        yield
    finally:
        server.should_exit = True
        thread.join()
