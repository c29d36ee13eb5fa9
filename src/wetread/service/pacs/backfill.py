"""Pull and read the studies of a date range, with or without a running service."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from wetread.errors import WetreadError
from wetread.inference.chest.model import Model
from wetread.inference.figures.model import FigureModel
from wetread.inference.model_directory import find_model
from wetread.service.dimse.options import DEFAULT_MAX_BYTES, DicomOptions, resolve_networks
from wetread.service.dimse.receiver import run_receiver
from wetread.service.dimse.thread_errors import suppress_association_tracebacks
from wetread.service.errors import StoreInUseError
from wetread.service.logs import suppress_dicom_logging
from wetread.service.pacs.options import PacsOptions
from wetread.service.pacs.puller import WAIT_INTERVAL_SECONDS, PullResult, StudyPuller
from wetread.service.remote.addresses import parse_node_address
from wetread.service.storage.store import Store
from wetread.service.storage.study import StudyKind
from wetread.service.workers.batcher import AnyModel
from wetread.service.workers.reading import ReadingWorker


def backfill_studies(
    pacs: PacsOptions,
    since: date,
    until: date | None = None,
    *,
    data: str | Path = "wetread-data",
    deliver: bool = False,
    move_port: int | None = None,
    model: str | Path = "chest",
    device: str = "auto",
    wording: str | Path | None = None,
    on_progress: Callable[[PullResult], None] | None = None,
) -> PullResult:
    """Pull studies into a store as archived studies, as `wetread backfill` does.

    A second call continues where the first one ended. If a service is running on the store, it reads the
    studies. Otherwise this function does, and returns when all are read.

    Args:
        pacs: The PACS.
        since: The first study date.
        until: The last study date. The default is today.
        data: The store's directory.
        deliver: Whether to queue the results for the service's destinations.
        move_port: For C-MOVE, the port that the PACS has on record for `pacs.ae_title`.
        model: The chest model, if no service is running.
        device: Its device.
        wording: A TOML file that overrides the wording of drafts.
        on_progress: Called with the counts after each study.

    Returns:
        The numbers of retrieved, skipped and failed studies.

    Raises:
        WetreadError: An argument is invalid, the PACS cannot be queried, or the store cannot be written.
    """
    until = until or date.today()
    if since > until:
        raise WetreadError(f"--since ({since}) is after --until ({until})")
    if (pacs.retrieve == "move") != (move_port is not None):
        raise WetreadError('move_port is required with retrieve="move", and is not used otherwise')
    directory = Path(data).expanduser()
    with suppress_dicom_logging(), suppress_association_tracebacks(), ExitStack() as stack:
        try:
            store, is_service_running = stack.enter_context(Store(directory)), False
        except StoreInUseError:
            store, is_service_running = stack.enter_context(Store(directory, exclusive=False)), True
        if deliver and not store.deliveries.has_subscriptions():
            raise WetreadError(
                f"--deliver needs a destination: start the service on {directory} with one first"
            )
        if not is_service_running:
            models: dict[StudyKind, AnyModel] = {
                StudyKind.CHEST: Model(find_model(model), device=device, wording=wording),
                StudyKind.FIGURE: FigureModel(
                    find_model("figures"), device=device
                ),  # Figures may be waiting.
            }
            stack.enter_context(ReadingWorker(store, models))
        if move_port is not None:
            receiver_options = _create_receiver_options(pacs, move_port)
            stack.enter_context(run_receiver(store, receiver_options, deliver=deliver, archived=True))
        puller = StudyPuller(store, pacs, DEFAULT_MAX_BYTES, deliver=deliver, archived=True)
        stack.callback(puller.stop)
        result = puller.pull(since, until, on_progress)
        while not is_service_running and store.count_waiting():
            time.sleep(WAIT_INTERVAL_SECONDS)
        return result


def _create_receiver_options(pacs: PacsOptions, port: int) -> DicomOptions:
    """The receiver admits only the PACS's addresses, and listens on loopback if the PACS is there."""
    networks = resolve_networks(parse_node_address(pacs.address, "address").host)
    is_ipv4 = any(network.version == 4 for network in networks)
    if all(network.is_loopback for network in networks):
        host = "127.0.0.1" if is_ipv4 else "::1"
    else:
        host = "0.0.0.0" if is_ipv4 else "::"
    return DicomOptions(
        port=port,
        host=host,
        ae_title=pacs.ae_title,
        allow=[str(network) for network in networks],
        certificate=pacs.cert_file,
        key=pacs.key_file,
        authority=pacs.ca_file if pacs.cert_file else None,
        idle=pacs.timeout,
    )
