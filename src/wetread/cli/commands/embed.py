"""The `wetread embed` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from wetread.cli.output import DeviceOption, ModelOption, check_output_path, write_output
from wetread.errors import InputError
from wetread.utils.atomic_write import write_file_atomically
from wetread.utils.progress import ProgressReporter


def run_embed(
    paths: Annotated[list[Path], typer.Argument(help="Image files, and directories to search at any depth.")],
    out: Annotated[Path, typer.Option(help="The file to write: FILE.parquet or FILE.csv.")],
    model: ModelOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Write one feature vector for each image.

    Example: wetread embed examples/chest.dcm --out embeddings.parquet
    """
    output_format = out.suffix.lower().removeprefix(".")
    if output_format not in ("parquet", "csv"):
        raise InputError(out, "--out must end in .parquet or .csv")
    check_output_path(out, paths, output_format)
    for path in paths:
        if not path.exists():
            raise InputError(path, "no such file or directory")

    from wetread.formats.tabular.embeddings import format_embeddings_csv, write_embeddings_parquet
    from wetread.inference.loader import load
    from wetread.records.embeddings import Embedding

    loaded_model = load(model or "chest", device=device)
    progress = ProgressReporter()
    image_count = error_count = 0

    def track_embeddings() -> Iterator[Embedding]:
        nonlocal image_count, error_count
        with progress.track_task("images") as advance:
            for embedding in loaded_model.iterate_embeddings(paths):
                image_count += 1
                if embedding.error:
                    error_count += 1
                    progress.log(f"error: {embedding.error}")
                advance()
                yield embedding

    if output_format == "csv":
        write_output(format_embeddings_csv(track_embeddings()), out)
    else:
        with write_file_atomically(out) as temporary_path:
            write_embeddings_parquet(track_embeddings(), temporary_path)
    progress.log(f"embedded {image_count - error_count:,} of {image_count:,} images in {out}")
    if error_count:
        raise typer.Exit(1)
