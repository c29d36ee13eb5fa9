"""The store's image files. File names are generated here and never taken from a request.

A file is written to `incoming/`, listed in the database, and then moved to `images/`. Deletion reverses
these steps. Crash recovery therefore needs one rule: keep a file in `incoming/` only if it is listed.
"""

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wetread.service.errors import StorageError
from wetread.utils.atomic_write import write_file_atomically

RESERVED_DISK_BYTES = 64 * 2**20  # kept free, so that readings and reviews fit after images no longer do
KEY_FILE_NAME = "wetread.key"

_RESERVED_FILE_BYTES = 2**20
_CHUNK_BYTES = 2**20
_MIN_EXPECTED_IMAGE_BYTES = 2 * 2**20
_FILE_NAME_PATTERN = re.compile(r"[0-9a-f]{32}")


class FileStore:
    """The files under a store's `directory`, which is created if it does not exist."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.incoming_directory = directory / "incoming"
        self._images_directory = directory / "images"
        self._latest_image_bytes = 0
        is_new = not directory.exists()
        for path in (directory, self._images_directory, self.incoming_directory):
            path.mkdir(0o700, parents=True, exist_ok=True)
        if is_new:  # the default directory is often inside a Git clone
            (directory / ".gitignore").write_text("*\n")
        _sync_directory(directory)

    def load_secret_key(self) -> bytes:
        """Return the store's random key, generating it on first use."""
        path = self.directory / KEY_FILE_NAME
        if not path.exists():
            with write_file_atomically(path) as temporary_path:
                temporary_path.touch(0o600)
                temporary_path.write_bytes(secrets.token_bytes(32))
        return path.read_bytes()

    def get_path(self, file_name: str) -> Path:
        """Return the permanent path of the file `file_name`."""
        return self._images_directory.joinpath(file_name[:2], file_name)

    def find_file(self, file_name: str) -> Path:
        """Return the current path of `file_name`, which is in `incoming/` during a transaction."""
        incoming_path = self.incoming_directory / file_name
        return incoming_path if incoming_path.exists() else self.get_path(file_name)

    def receive_file(self, stream: BinaryIO, durable: bool = True) -> tuple[Path, str]:
        """Write `stream` to a new file in `incoming/`.

        Args:
            stream: The seekable content.
            durable: Whether to sync the file to disk.

        Returns:
            The file's path and its SHA-256 digest.

        Raises:
            StorageError: If the disk is full or not writable.
        """
        path, digest = self.incoming_directory / secrets.token_hex(16), hashlib.sha256()
        self._latest_image_bytes = size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        self._check_free_space(size)
        try:
            path.touch(0o600, exist_ok=False)
            with path.open("wb") as file:
                while chunk := stream.read(_CHUNK_BYTES):
                    digest.update(chunk)
                    file.write(chunk)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
                    _sync_directory(self.incoming_directory)
                    # On a full disk this must fail before the database lists the file.
                    self.get_path(path.name).parent.mkdir(0o700, exist_ok=True)
        except BaseException as error:
            path.unlink(missing_ok=True)
            if isinstance(error, OSError):
                raise StorageError(f"the image cannot be stored: {error.strerror}") from error
            raise
        return path, digest.hexdigest()

    def check_capacity(self) -> None:
        """Check that an image as large as the latest one, and at least 2 MiB, could be stored.

        Raises:
            StorageError: If it could not. An upload needs twice its size, because it is spooled first.
        """
        self._check_free_space(2 * max(self._latest_image_bytes, _MIN_EXPECTED_IMAGE_BYTES))

    def _check_free_space(self, size: int) -> None:
        if shutil.disk_usage(self.incoming_directory).free < size + RESERVED_DISK_BYTES:
            raise StorageError("the disk is full; delete studies or free some space")

    @contextmanager
    def release_reserved_space(self) -> Iterator[None]:
        """Free 1 MiB during the block, because even a deletion writes to the database."""
        path = self.directory / "wetread.spare"
        path.unlink(missing_ok=True)
        try:
            yield
        finally:
            with suppress(OSError):
                path.write_bytes(os.urandom(_RESERVED_FILE_BYTES))  # random, so it cannot be compressed

    def stage_deletion(self, file_name: str) -> None:
        """Move `file_name` back to `incoming/`, before its row is deleted."""
        with suppress(FileNotFoundError):
            self.get_path(file_name).replace(self.incoming_directory / file_name)

    def finalize_file(self, file_name: str, is_listed: bool) -> None:
        """Move `file_name` from `incoming/` to `images/` if the database lists it, or else delete it."""
        incoming_path = self.incoming_directory / file_name
        if not is_listed:
            incoming_path.unlink(missing_ok=True)
        elif incoming_path.exists():
            self.get_path(file_name).parent.mkdir(0o700, exist_ok=True)
            incoming_path.replace(self.get_path(file_name))

    def list_incoming_files(self) -> list[str]:
        """Return the names of the store's own files in `incoming/`."""
        names = (path.name for path in self.incoming_directory.iterdir())
        return list(filter(_FILE_NAME_PATTERN.fullmatch, names))


def _sync_directory(directory: Path) -> None:
    """Make the directory's entries durable. Windows has no equivalent call."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
