"""Delivery workers with short delays."""

from contextlib import ExitStack

import pytest

from wetread.service.delivery import Destination, run_delivery, worker
from wetread.service.storage.study import DeliveryState


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setitem(worker.BACKOFFS, DeliveryState.PENDING, worker.Backoff(0.01, 0.01))
    monkeypatch.setattr(worker, "POLL_INTERVAL_SECONDS", 0.05)


@pytest.fixture
def start_delivery(store):
    """A function that starts delivery to one destination, and stops any that it started before."""
    with ExitStack() as stack:

        def start(kind, address, **options):
            stack.close()
            destination = Destination(name="peer", kind=kind, address=address, **options)
            stack.enter_context(run_delivery(store, [destination]))

        yield start
