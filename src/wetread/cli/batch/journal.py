"""An append-only journal of a batch's records, from which an interrupted command resumes."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wetread.records.base import Status

if TYPE_CHECKING:
    from wetread.imaging import Study

Record = dict[str, Any]

_FINGERPRINT_FIELD = "stamp"


class Journal:
    """A JSON Lines file of records. A record is reused if its study's files and the settings are unchanged.

    Args:
        path: The file, which is created with mode 0600.
        settings: A description of everything besides the images that affects a reading.
        is_exported: Returns whether the files that were exported for a record still exist.
        remote_states: The size and modification time of each image in object storage.
    """

    def __init__(
        self,
        path: Path,
        settings: str,
        is_exported: Callable[[Record], bool],
        remote_states: Mapping[str, object],
    ) -> None:
        self._path = path
        self._remote_states = remote_states
        self._settings_hash = hashlib.sha256(settings.encode(errors="backslashreplace"))
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "a+b")
        self._offsets: dict[str, int] = {}  # byte offset of each reusable line, by fingerprint
        self._fingerprints: dict[str, str] = {}  # by study ID, in the order of this run
        self._index_lines(is_exported)

    def __len__(self) -> int:
        return len(self._offsets)

    def filter_unread(
        self, studies: Iterable["Study"], on_reuse: Callable[[Record], None]
    ) -> Iterator["Study"]:
        """Yield the studies without a reusable record, and call `on_reuse` with the record of each other."""
        for study in studies:
            fingerprint = self._compute_fingerprint(study)
            self._fingerprints[study.id] = fingerprint
            if fingerprint in self._offsets:
                on_reuse(self._read_record(fingerprint))
            else:
                yield study

    def append(self, record: Record) -> None:
        """Append and flush the record of a study that `filter_unread` yielded."""
        fingerprint = self._fingerprints[record["id"]]
        line = json.dumps(record | {_FINGERPRINT_FIELD: fingerprint}).encode() + b"\n"
        self._file.seek(0, os.SEEK_END)
        self._file.write(line)
        self._file.flush()
        self._offsets[fingerprint] = os.lseek(self._file.fileno(), 0, os.SEEK_CUR) - len(line)

    def read_records(self) -> Iterator[Record]:
        """Return one record for each study that was passed to `filter_unread`, in that order."""
        return map(self._read_record, self._fingerprints.values())

    def close(self, is_complete: bool) -> None:
        """Close the file, and delete it if the batch `is_complete` or there is nothing to resume from."""
        self._file.close()
        if is_complete or not self._offsets:
            self._path.unlink(missing_ok=True)

    def _index_lines(self, is_exported: Callable[[Record], bool]) -> None:
        self._file.seek(0)
        offset, line = 0, b"\n"
        for line in self._file:
            with suppress(ValueError, KeyError, TypeError):  # a killed process leaves a truncated line
                record = json.loads(line)
                # Errors are retried: the cause may have been temporary, such as an unmounted disk.
                if record["status"] != Status.ERROR and is_exported(record):
                    self._offsets[record[_FINGERPRINT_FIELD]] = offset
            offset += len(line)
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def _read_record(self, fingerprint: str) -> Record:
        self._file.seek(self._offsets[fingerprint])
        record: Record = json.loads(self._file.readline())
        del record[_FINGERPRINT_FIELD]
        return record

    def _compute_fingerprint(self, study: "Study") -> str:
        file_states = [
            self._remote_states.get(path) or _get_file_state(path) for path in map(str, study.images)
        ]
        digest = self._settings_hash.copy()
        digest.update(ascii((study, file_states)).encode())
        return digest.hexdigest()[:24]


def _get_file_state(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
