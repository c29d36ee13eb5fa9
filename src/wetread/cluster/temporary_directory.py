"""A temporary directory for a worker's copies of images, which is deleted even if the worker is killed."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

_CLEANUP_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a new directory. A child process deletes it when the pipe from this process closes."""
    directory = mkdtemp(prefix="wetread-")
    command = [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(directory)
