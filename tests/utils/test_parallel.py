"""The CPU count and the ordered thread map."""

import os
import queue
import threading

import pytest

from wetread import WetreadError
from wetread.utils.parallel import get_cpu_count, map_in_batches, map_in_threads


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system has no CPU affinity")
def test_cpu_count_follows_affinity_mask(monkeypatch):
    monkeypatch.delenv("WETREAD_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    assert get_cpu_count() == 1


@pytest.mark.parametrize(("quota_count", "expected"), [(16, 8), (3, 3)])
def test_cpu_count_follows_container_quota(monkeypatch, quota_count, expected):
    monkeypatch.delenv("WETREAD_THREADS", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 32)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: quota_count)
    assert get_cpu_count() == expected


def test_cpu_count_prefers_environment_variable(monkeypatch):
    monkeypatch.setenv("WETREAD_THREADS", "5")
    assert get_cpu_count() == 5
    monkeypatch.setenv("WETREAD_THREADS", "0")
    with pytest.raises(WetreadError, match=r'WETREAD_THREADS.*"0"'):
        get_cpu_count()


def test_map_in_batches_preserves_order():
    assert list(map_in_batches(str, range(5), 2)) == [["0", "1"], ["2", "3"], ["4"]]


def test_map_in_threads_can_be_closed_from_pool_thread():
    first_result_taken, close_results = threading.Event(), queue.Queue()

    def close_stream(number):
        if number == 1:
            first_result_taken.wait()
            try:
                close_results.put(stream.close())
            except RuntimeError as error:
                close_results.put(error)

    stream = map_in_threads(close_stream, range(2), prefetch=2)
    next(stream)
    first_result_taken.set()
    assert close_results.get(timeout=60) is None
