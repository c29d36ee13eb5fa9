"""Connect to a Ray cluster, and map a function over chunks of a sequence on it."""

import logging
import math
import pickle
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import ray
import ray.data
from ray.exceptions import RayError

from wetread.errors import WetreadError
from wetread.inference.backends.devices import is_cuda_available
from wetread.utils.parallel import THREADS_VARIABLE

Item = TypeVar("Item")
Result = TypeVar("Result")
NodeResources = Mapping[str, Mapping[str, float]]
"""The Ray resources of some nodes, such as "CPU" and "GPU", by node ID."""

_CONNECT_TIMEOUT_SECONDS = 10
_MAX_ATTEMPTS = 2
_MIN_CHUNKS_PER_WORKER = 4  # balances the load of a small job
_MAX_ERROR_LENGTH = 400
_NODE_ID_LABEL = "ray.io/node-id"


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Connect to a running Ray cluster for the duration of the block.

    Args:
        address: "HOST:PORT", or "auto" for the cluster that this machine belongs to.

    Raises:
        WetreadError: `address` is malformed, or the cluster is unreachable.
    """
    host, _, port = address.rpartition(":")
    if address != "auto" and not (host and port.isdecimal() and int(port) < 2**16 and "/" not in host):
        raise WetreadError(f'the address of a Ray cluster must be HOST:PORT or auto; got "{address}"')
    try:
        if address != "auto":  # ray.init retries an unreachable address for minutes
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (OSError, RuntimeError, ValueError) as error:
        raise WetreadError(
            f"cannot connect to the Ray cluster at {address}: {_summarize_error(error)}"
        ) from None
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        ray.shutdown()


def find_cuda_nodes() -> NodeResources:
    """Return the nodes on which wetread can use CUDA.

    Ray's "GPU" resource also counts Apple, AMD and Intel devices, so each node with one is probed.

    Raises:
        WetreadError: This process is not connected to a cluster, or a probe failed.
    """
    gpu_nodes = {node_id: resources for node_id, resources in _get_nodes().items() if resources.get("GPU")}
    probe: Any = ray.remote(num_cpus=0, num_gpus=0.01)(is_cuda_available)
    try:
        results = ray.get(
            [probe.options(label_selector={_NODE_ID_LABEL: node_id}).remote() for node_id in gpu_nodes]
        )
    except RayError as error:
        raise WetreadError(f"a Ray worker failed: {_summarize_error(error)}") from None
    return {node_id: gpu_nodes[node_id] for node_id, found in zip(gpu_nodes, results, strict=True) if found}


class _AttemptCounter:
    """Counts the unfinished attempts at each chunk. Ray itself retries a crashing task without limit."""

    def __init__(self) -> None:
        self._counts: Counter[object] = Counter()

    def start_attempt(self, key: object) -> bool:
        self._counts[key] += 1
        return self._counts[key] <= _MAX_ATTEMPTS

    def finish_attempt(self, key: object) -> None:
        del self._counts[key]


def map_on_cluster(
    function: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    max_chunk_size: int,
    on_crash: Callable[[Item], Result],
    gpu_nodes: NodeResources | None = None,
) -> Iterator[Result]:
    """Apply a function to chunks of `items` on the cluster.

    A chunk whose worker dies is retried. If it fails again, its items are processed one at a time.

    Args:
        function: Returns one result for each item of a chunk.
        items: The inputs.
        max_chunk_size: The most items in one chunk.
        on_crash: Returns the result for an item that kills every worker that processes it.
        gpu_nodes: The nodes on which to run one worker per GPU. By default, each CPU runs one worker.

    Yields:
        The results, in the order of `items`.

    Raises:
        WetreadError: This process is not connected to a cluster, or `function` raised an exception.
    """
    if not items:
        return
    worker_count = _count_resource(gpu_nodes, "GPU") if gpu_nodes else _count_resource(_get_nodes(), "CPU")
    chunk_size = min(max_chunk_size, math.ceil(len(items) / (_MIN_CHUNKS_PER_WORKER * worker_count)))
    rows = [
        {"start": start, "data": pickle.dumps(items[start : start + chunk_size])}
        for start in range(0, len(items), chunk_size)
    ]
    attempts: Any = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_AttemptCounter).remote()

    def try_chunk(key: object, chunk: Sequence[Item]) -> list[Result] | None:
        if not ray.get(attempts.start_attempt.remote(key)):
            return None
        results = function(chunk)
        ray.get(attempts.finish_attempt.remote(key))
        return results

    def process_row(row: dict[str, Any]) -> dict[str, bytes]:
        start, chunk = int(row["start"]), pickle.loads(row["data"])
        results = try_chunk(start, chunk)
        if results is None:
            results = []
            for index, item in enumerate(chunk):
                results += try_chunk((start, index), [item]) or [on_crash(item)]
        return {"data": pickle.dumps(results)}

    class RowProcessor:
        def __call__(self, row: dict[str, Any]) -> dict[str, bytes]:
            return process_row(row)

    dataset: Any = ray.data.from_items(rows, override_num_blocks=len(rows))
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    dataset.context.print_on_execution_start = False
    if gpu_nodes:  # Ray ends a GPU task's process after each call, whereas an actor keeps its loaded model
        cpus_per_gpu = min(int(node.get("CPU", 0) / node["GPU"]) for node in gpu_nodes.values())
        dataset = dataset.map(
            RowProcessor,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=worker_count),
            num_gpus=1,
            label_selector={_NODE_ID_LABEL: f"in({','.join(gpu_nodes)})"},
            **_make_cpu_options(cpus_per_gpu),
        )
    else:
        dataset = dataset.map(process_row, **_make_cpu_options(1))
    try:
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
            for data in batch["data"].to_pylist():
                yield from pickle.loads(data)
    except RayError as error:
        raise WetreadError(f"a Ray worker failed: {_summarize_error(error)}") from None


def _get_nodes() -> NodeResources:
    if not ray.is_initialized():  # otherwise Ray would start a local cluster
        raise WetreadError("not connected to a Ray cluster; call wetread.cluster.connect() first")
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def _count_resource(nodes: NodeResources, resource: str) -> int:
    """Return the total of `resource`, and at least 1: an autoscaling cluster may have no workers yet."""
    return max(1, int(sum(resources.get(resource, 0) for resources in nodes.values())))


def _make_cpu_options(cpu_count: int) -> dict[str, Any]:
    return {"num_cpus": cpu_count, "runtime_env": {"env_vars": {THREADS_VARIABLE: str(max(1, cpu_count))}}}


def _summarize_error(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[-1][:_MAX_ERROR_LENGTH]
