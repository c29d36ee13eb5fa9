"""Back up and restore a store, for `wetread backup` and `wetread restore`."""

import os
import shutil
from pathlib import Path

from wetread.errors import InputError
from wetread.service.storage.audit import COMMAND_LINE_USER, AuditAction, AuditEvent
from wetread.service.storage.database import DATABASE_FILE_NAME
from wetread.service.storage.files import KEY_FILE_NAME, FileStore
from wetread.service.storage.snapshot import verify_store, write_snapshot
from wetread.service.storage.store import Store, open_existing_store
from wetread.utils.atomic_write import write_directory_atomically


def backup_store(data: str | os.PathLike[str], output_directory: str | os.PathLike[str]) -> int:
    """Write a consistent copy of a store, which may be in use. The copy is created atomically.

    Args:
        data: The store's directory.
        output_directory: A new or empty directory.

    Returns:
        The number of studies in the backup.

    Raises:
        InputError: If `data` is not a store or has lost an image, or `output_directory` is not empty.
    """
    with (
        open_existing_store(data) as store,
        write_directory_atomically(output_directory) as temporary_directory,
    ):
        temporary_directory.chmod(0o700)
        store.audit.record_events([AuditEvent(user=COMMAND_LINE_USER, action=AuditAction.BACKUP)])
        return write_snapshot(store, FileStore(temporary_directory))


def restore_store(backup_directory: str | os.PathLike[str], data: str | os.PathLike[str]) -> int:
    """Verify a backup and copy it into a new store. The backup is not changed.

    Args:
        backup_directory: A directory that `backup_store` wrote.
        data: The new store's directory, which must be new or empty.

    Returns:
        The number of restored studies.

    Raises:
        InputError: If the backup is incomplete or damaged, or `data` is not empty.
    """
    for name in (DATABASE_FILE_NAME, KEY_FILE_NAME):
        path = Path(backup_directory, name)
        if not path.is_file() or not path.stat().st_size:
            raise InputError(backup_directory, f"not a wetread backup: {name} is missing or empty")
    with write_directory_atomically(data) as temporary_directory:
        shutil.copytree(
            backup_directory, temporary_directory, copy_function=shutil.copyfile, dirs_exist_ok=True
        )
        for path in (temporary_directory, *temporary_directory.rglob("*")):  # a backup may be read-only
            path.chmod(0o700 if path.is_dir() else 0o600)
        try:
            with Store(temporary_directory) as store:
                study_count = verify_store(store)
                store.audit.record_events([AuditEvent(user=COMMAND_LINE_USER, action=AuditAction.RESTORE)])
        except InputError as error:
            source = error.source.removeprefix(f"{temporary_directory}{os.sep}")
            raise InputError(Path(backup_directory, source), error.cause) from None
    return study_count
