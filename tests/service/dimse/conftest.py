"""A receiver on a store."""

from contextlib import ExitStack

import pytest

from wetread.service.dimse import DicomOptions
from wetread.service.dimse.receiver import run_receiver


@pytest.fixture
def start_receiver(store):
    """A function that starts a receiver with the given options, and returns its port."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            run_receiver(store, DicomOptions(**{"port": 0, "settle": 0} | options))
        )
