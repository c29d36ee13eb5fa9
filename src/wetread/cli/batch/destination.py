"""The output destinations of `report` and `caption`: a stream, a file, a directory or object storage."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from wetread.cli.output import (
    SNIFF_BYTES,
    check_output_path,
    check_overwritable,
    is_model_directory,
    is_stream,
    write_output,
)
from wetread.errors import InputError, WetreadError
from wetread.utils.atomic_write import PARTIAL_SUFFIX, write_file_atomically

Formatters = Mapping[str, Callable[[Iterable[Any]], Iterator[str]]]
"""The function that turns readings into text, for each value of `--format`."""


@dataclass(frozen=True)
class BatchOutput:
    """Where a batch writes its readings.

    Attributes:
        write: Writes all readings.
        journal_path: Where progress is saved. If it is set, `write` is called after the last study is read.
        is_stdout: Whether `write` writes to standard output.
    """

    write: Callable[[Iterable[Any]], object]
    journal_path: Path | None = None
    is_stdout: bool = False


def create_file_destination(
    output: str | None,
    output_format: str,
    formatters: Formatters,
    reading_type: type,
    inputs: Iterable[str | Path | None],
) -> BatchOutput:
    """Create a destination that writes all readings to one file or stream.

    Args:
        output: A path, an object storage URL, or None for standard output.
        output_format: A key of `formatters`, or "parquet".
        formatters: The text formats.
        reading_type: The class of the readings, which determines the Parquet schema.
        inputs: The paths that must not be overwritten.

    Raises:
        WetreadError: `output` cannot be written in this format, or writing it would destroy data.
    """
    from wetread.imaging.studies.grouping import is_remote_path

    path = None if output is None else Path(output)
    if output_format == "parquet":
        from wetread.formats.tabular.parquet import write_parquet

        if path is None or is_stream(path):
            raise WetreadError("--format parquet requires --out FILE")

    def save_readings(readings: Iterable[Any], target: Path | None) -> None:
        if target and output_format == "parquet":
            with write_file_atomically(target) as temporary:
                write_parquet(readings, reading_type, temporary)
        else:
            write_output(formatters[output_format](readings), target)

    if output and is_remote_path(output):
        return _create_remote_destination(output, save_readings, output_format, inputs)
    check_output_path(path, inputs, output_format)
    write = partial(save_readings, target=path)
    if path is None or is_stream(path):
        return BatchOutput(write, is_stdout=path is None)
    return BatchOutput(write, path.with_name(path.name + PARTIAL_SUFFIX))


def create_directory_destination(
    directory: Path, write: Callable[[Iterable[Any]], object] = lambda _: None
) -> BatchOutput:
    """Create a destination whose journal is in `directory`, and which calls `write` at the end.

    Raises:
        WetreadError: `check_output_directory` rejects `directory`.
    """
    check_output_directory(directory)
    return BatchOutput(write, directory / PARTIAL_SUFFIX)


def check_output_directory(directory: Path) -> None:
    """Check that result files can be written into `directory`.

    Raises:
        WetreadError: `directory` is a file, an object storage URL or a model directory.
    """
    if directory.exists() and not directory.is_dir():
        raise InputError(directory, "is a file; expected a directory")
    if directory.parts and directory.parts[0].endswith(":") and not directory.drive:
        raise WetreadError("an output directory cannot be in object storage; use a shared directory")
    if is_model_directory(directory):
        raise InputError(directory, "is a model directory; use another directory for the results")


def _create_remote_destination(
    url: str,
    save_readings: Callable[[Iterable[Any], Path], None],
    output_format: str,
    inputs: Iterable[str | Path | None],
) -> BatchOutput:
    from tempfile import TemporaryDirectory

    from wetread.cluster.object_storage import read_prefix, upload_file
    from wetread.inference.model_directory import ENCODER_FILE

    if url in inputs:
        raise InputError(url, "is an input, and --out would overwrite it")
    if url.endswith("/"):
        raise InputError(url, "--out must be a file")
    if (prefix := read_prefix(url, SNIFF_BYTES)) is not None:
        check_overwritable(url, prefix, output_format)
        if read_prefix(f"{url.rpartition('/')[0]}/{ENCODER_FILE}", 1):
            raise InputError(url, "is part of a model directory, and --out would overwrite it")

    def upload_readings(readings: Iterable[Any]) -> None:
        with TemporaryDirectory() as directory:
            local_path = Path(directory, "results")
            save_readings(readings, local_path)
            upload_file(local_path, url)

    url_hash = hashlib.sha256(ascii(url).encode()).hexdigest()[:8]
    return BatchOutput(upload_readings, Path(f"{Path(url).name}-{url_hash}{PARTIAL_SUFFIX}"))
