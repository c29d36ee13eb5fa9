"""Collective operations. Every process runs the whole recipe and must call these in the same order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from torch import Tensor

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def get_world_size() -> int:
    """Return the number of processes in the run."""
    return int(PartialState().num_processes)


def get_rank() -> int:
    """Return the index of this process, from 0."""
    return int(PartialState().process_index)


def broadcast_object(value: ItemT) -> ItemT:
    """Send a value from rank 0 to all processes.

    Args:
        value: A picklable value. It is ignored on other ranks.

    Returns:
        The value of rank 0.
    """
    result: ItemT = broadcast_object_list([value])[0]
    return result


def broadcast_tensors(tensors: Iterable[Tensor]) -> None:
    """Overwrite tensors with their values on rank 0.

    Args:
        tensors: The tensors, in the same order in all processes.
    """
    if get_world_size() > 1:
        for tensor in tensors:
            tensor.data.copy_(broadcast_object(tensor.detach().cpu()))


def all_gather_object(value: ItemT) -> list[ItemT]:
    """Collect one value from each process.

    Args:
        value: This process's picklable value.

    Returns:
        The values in rank order.
    """
    return list(gather_object([value]))


def wait_for_all_ranks() -> None:
    """Block until all processes have reached this call."""
    all_gather_object(None)


def map_across_ranks(
    function: Callable[[Sequence[ItemT]], Iterable[ResultT]], items: Sequence[ItemT], chunk_size: int = 1
) -> Iterator[ResultT]:
    """Divide items among the processes, and give every process all results.

    Args:
        function: Maps this process's items to one result each.
        items: The items, identical in all processes.
        chunk_size: The number of results that each process sends per exchange.

    Yields:
        One result per item, in the order of `items`.
    """
    world_size = get_world_size()
    local_results = iter(function(items[get_rank() :: world_size]))
    for _ in range(0, len(items), chunk_size * world_size):
        chunks = all_gather_object(list(islice(local_results, chunk_size)))
        for index in range(len(chunks[0])):
            yield from (chunk[index] for chunk in chunks if index < len(chunk))


def shard_batch(indices: Tensor, sample_weights: Tensor | None) -> tuple[Tensor, float]:
    """Select this process's part of a batch. A batch smaller than the world size is replicated.

    Args:
        indices: The sample indices of the whole batch.
        sample_weights: Each sample's weight in the batch mean, or None for equal weights.

    Returns:
        The shard's indices, and the weight of its mean loss in the mean loss of the batch.
    """
    world_size = get_world_size()
    if world_size == 1 or len(indices) < world_size:
        return indices, 1 / world_size
    shard = indices.tensor_split(world_size)[get_rank()]
    if sample_weights is None:
        return shard, len(shard) / len(indices)
    return shard, float(sample_weights[shard].sum() / sample_weights[indices].sum())
