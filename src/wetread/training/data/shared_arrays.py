"""Arrays that may exceed memory, which the processes of a host share as one memory-mapped file."""

import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wetread.training.engine.distributed import wait_for_all_ranks
from wetread.training.engine.run import TrainingRun
from wetread.utils.atomic_write import write_file_atomically


def write_shared_array(
    run: TrainingRun, path: Path, chunks: Iterable[NDArray[Any]], dtype: DTypeLike, shape: tuple[int, ...]
) -> NDArray[Any]:
    """Write an array from a stream. All processes consume `chunks`, and the first of each host writes them.

    Args:
        run: The training run.
        path: The .npy file to write.
        chunks: Consecutive rows or batches of rows. If they end early, the rest of the array is zero.
        dtype: The array's type.
        shape: The array's shape.

    Returns:
        The array, memory-mapped.
    """
    if run.accelerator.is_local_main_process:
        # Not through a memory map, with which a full disk raises SIGBUS instead of OSError.
        with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            file_size = file.tell() + np.dtype(dtype).itemsize * math.prod(shape)
            file.writelines(chunk.astype(dtype, copy=False).tobytes() for chunk in chunks)
            file.truncate(file_size)
    else:
        deque(chunks, maxlen=0)  # producing the chunks involves collective operations
    wait_for_all_ranks()
    return open_shared_array(path)


def open_shared_array(path: Path) -> NDArray[Any]:
    """Open an array that `write_shared_array` wrote.

    Args:
        path: The .npy file.

    Returns:
        A copy-on-write memory map.
    """
    array: NDArray[Any] = np.load(path, mmap_mode="c")
    return array
