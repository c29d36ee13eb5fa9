"""One thread for each destination, which attempts its due entries until they are delivered."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Self

from wetread.errors import InputError, WetreadError
from wetread.service.delivery.destination import Destination, DestinationKind
from wetread.service.delivery.dicom import DimseSender, StowSender
from wetread.service.delivery.dispatch import dispatch_task
from wetread.service.delivery.fhir import FhirSender
from wetread.service.delivery.mllp import MllpSender
from wetread.service.delivery.sender import Sender
from wetread.service.delivery.webhook import WebhookSender
from wetread.service.dimse.thread_errors import suppress_association_tracebacks
from wetread.service.errors import StorageError
from wetread.service.logs import log_exception, suppress_dicom_logging
from wetread.service.remote.errors import RejectedError, RemoteError, UnreachableError
from wetread.service.storage.deliveries import DeliveryTask
from wetread.service.storage.store import Store
from wetread.service.storage.study import DeliveryState


class Backoff(NamedTuple):
    """A delay in seconds that doubles with each attempt, from `initial` to `maximum`."""

    initial: float
    maximum: float

    def get_delay(self, attempt_count: int) -> float:
        """Return the delay after a failure that follows `attempt_count` earlier attempts."""
        return min(self.maximum, self.initial * 2.0 ** min(attempt_count, 30))


BACKOFFS = {DeliveryState.PENDING: Backoff(1, 60), DeliveryState.REFUSED: Backoff(60, 24 * 3600)}
POLL_INTERVAL_SECONDS = 0.5

_STOP_TIMEOUT_SECONDS = 2.0
_SENDER_TYPES: dict[DestinationKind, Callable[[Destination], Sender]] = {
    "dicom": DimseSender,
    "dicomweb": StowSender,
    "hl7": MllpSender,
    "fhir": FhirSender,
    "webhook": WebhookSender,
}

_logger = logging.getLogger(__name__)


def register_destinations(store: Store, destinations: Sequence[Destination]) -> None:
    """Make the store queue its documents for `destinations`, in place of those of the previous run.

    Raises:
        WetreadError: Two destinations have one name.
    """
    names = [destination.name for destination in destinations]
    if duplicates := sorted({name for name in names if names.count(name) > 1}):
        raise WetreadError(f'two destinations are named "{duplicates[0]}"; that of --send-to is "pacs"')
    store.deliveries.set_subscriptions([destination.to_subscription() for destination in destinations])


@contextmanager
def run_delivery(store: Store, destinations: Sequence[Destination]) -> Iterator[None]:
    """Deliver until the block ends. What is left stays queued in the store.

    Args:
        store: The store with the queue.
        destinations: The destinations, which are registered first.

    Raises:
        WetreadError: Two destinations have one name, or a certificate or secret is invalid.
    """
    senders = [_SENDER_TYPES[destination.kind](destination) for destination in destinations]
    register_destinations(store, destinations)
    with suppress_dicom_logging(), suppress_association_tracebacks(), ExitStack() as stack:
        for sender in senders:
            stack.enter_context(_DeliveryWorker(store, sender))
        yield


class _DeliveryWorker:
    def __init__(self, store: Store, sender: Sender) -> None:
        self._queue = store.deliveries
        self._sender = sender
        self._name = sender.destination.name
        self._store_changed = store.subscribe()
        self._stop_requested = threading.Event()
        self._last_logged_error: str | None = None
        self._thread = threading.Thread(target=self._run, name=f"delivery to {self._name}", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_requested.set()
        self._store_changed.set()
        self._sender.close()
        self._thread.join(_STOP_TIMEOUT_SECONDS)  # An abandoned attempt is repeated after the next start.

    def _run(self) -> None:
        self._stop_requested.wait(POLL_INTERVAL_SECONDS)  # The service prints its address before any warning.
        while not self._stop_requested.is_set():
            self._store_changed.clear()
            try:
                tasks = self._queue.get_due_tasks(self._name)
                if not tasks:
                    self._sender.disconnect()
                    self._store_changed.wait(POLL_INTERVAL_SECONDS)
                    continue
                if self._attempt_batch(tasks):
                    continue
            except StorageError as error:
                self._log_error(str(error))
            except Exception as error:
                if not self._stop_requested.is_set():
                    log_exception(f"delivering to {self._name}", error)
            self._stop_requested.wait(POLL_INTERVAL_SECONDS)  # A long queue must not flood a failing peer.

    def _attempt_batch(self, tasks: Sequence[DeliveryTask]) -> bool:
        """Return False if the destination is unreachable, which counts as an attempt of each task left."""
        for index, task in enumerate(tasks):
            if self._stop_requested.is_set():
                break
            try:
                dispatch_task(task, self._sender, self._queue)
            except UnreachableError as error:
                for remaining_task in tasks[index:]:
                    self._record_failure(remaining_task, DeliveryState.PENDING, str(error))
                return False
            except RejectedError as error:
                self._record_failure(task, DeliveryState.REFUSED, str(error))
            except (RemoteError, StorageError) as error:
                self._record_failure(task, DeliveryState.PENDING, str(error))
            except InputError as error:
                self._record_failure(task, DeliveryState.REFUSED, f"no document was written: {error.cause}")
            except Exception as error:  # One study's failure must not block the others.
                if not self._stop_requested.is_set():
                    log_exception(f"delivering a document to {self._name}", error)
                self._record_failure(task, DeliveryState.PENDING, "internal error; see the service's log")
            else:
                self._queue.record_attempt(task, DeliveryState.DELIVERED)
                self._last_logged_error = None
        return True

    def _record_failure(self, task: DeliveryTask, state: DeliveryState, error: str) -> None:
        if not self._stop_requested.is_set():
            self._queue.record_attempt(task, state, error, BACKOFFS[state].get_delay(task.attempt_count))
            self._log_error(error)

    def _log_error(self, error: str) -> None:
        if error != self._last_logged_error:
            _logger.warning("Delivery to %s failed, and will be retried: %s", self._name, error)
        self._last_logged_error = error
