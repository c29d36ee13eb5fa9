"""Shared output options, and writing results to standard output or to the file given by `--out`."""

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from wetread.errors import InputError
from wetread.utils.atomic_write import write_file_atomically

SNIFF_BYTES = 512  # how much of an existing file `check_overwritable` needs
_STDOUT_DESCRIPTOR = 1
_TEXT_LIKE_IMAGE_SIGNATURE = re.compile(rb"\xff\xd8|P[1-6]\s+[#\d]")  # JPEG and Netpbm may have no NUL byte


class TableFormat(StrEnum):
    """The output formats of a command that writes one record per row."""

    TEXT = "text"
    JSONL = "jsonl"
    CSV = "csv"


FormatOption = Annotated[TableFormat, typer.Option("--format", help="The output format.")]
OutOption = Annotated[
    Path | None, typer.Option("--out", help="Write to this file instead of standard output.")
]
WordingOption = Annotated[
    Path | None,
    typer.Option("--wording", metavar="FILE", help="A TOML file that overrides the wording of chest drafts."),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="A model directory, a Hugging Face repository or a shipped model.",
        show_default="chest",
    ),
]
DeviceOption = Annotated[
    str,
    typer.Option("--device", help="cpu, cuda, cuda:1 and so on, or mps. auto uses a GPU if one is usable."),
]


def check_output_path(
    path: Path | None, inputs: Iterable[str | Path | None], output_format: str = "text"
) -> None:
    """Check before any work is done that `path` can be written without destroying data.

    Args:
        path: The value of `--out`, or None for standard output.
        inputs: The command's input paths. None entries are ignored.
        output_format: The value of `--format`.

    Raises:
        InputError: `path` is a directory, has no parent directory, or is an input, an image or a model file.
    """
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(path, "--out must be a file in an existing directory")
    if not path.is_file():
        return
    # Unlike Path.exists, os.path.exists does not raise for a name that is too long.
    if any(source and os.path.exists(source) and path.samefile(source) for source in inputs):  # noqa: PTH110
        raise InputError(path, "is an input, and --out would overwrite it")
    if is_model_directory(path.parent) or is_model_directory(path.resolve().parent):
        raise InputError(path, "is part of a model directory, and --out would overwrite it")
    if not is_stream(path):
        with path.open("rb+") as file:  # raises for a write-protected file
            check_overwritable(path, file.read(SNIFF_BYTES), output_format)


def check_overwritable(path: str | Path, prefix: bytes, output_format: str) -> None:
    """Check that the file at `path`, which starts with `prefix`, is text, or Parquet for Parquet output.

    Raises:
        InputError: The file is an image or other binary data.
    """
    if output_format == "parquet" and prefix.startswith(b"PAR1"):
        return
    if b"\0" in prefix or _TEXT_LIKE_IMAGE_SIGNATURE.match(prefix):
        raise InputError(path, "is an image or another binary file, and --out would overwrite it")


def is_model_directory(directory: Path) -> bool:
    """Return whether `directory` has a model's config.json and at least one ONNX file."""
    return (directory / "config.json").exists() and any(directory.glob("*.onnx"))


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or an open descriptor, which a rename cannot replace."""
    return path.exists() and (not path.is_file() or str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")))


def write_output(chunks: Iterable[str], path: Path | None) -> None:
    """Write text as UTF-8. A stream is flushed after each chunk, and a file is written atomically.

    Args:
        chunks: The text, which is consumed lazily.
        path: The target, or None for standard output.
    """
    remaining = iter(chunks)
    # The first chunk may be a constant header. Computing the second raises input errors before any output.
    first_chunks = list(islice(remaining, 2))
    is_streaming = path is None or is_stream(path)
    with ExitStack() as stack:
        if path is None:
            file = stack.enter_context(open(_STDOUT_DESCRIPTOR, "wb", closefd=False))
        else:
            target = path if is_streaming else stack.enter_context(write_file_atomically(path))
            file = stack.enter_context(target.open("wb"))
        for chunk in chain(first_chunks, remaining):
            file.write(chunk.encode(errors="backslashreplace"))
            if is_streaming:
                file.flush()
