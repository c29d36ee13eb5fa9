"""Run a batch: find the studies, read them locally or on a cluster, and resume from a journal."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wetread.cli.batch.destination import BatchOutput
from wetread.cli.batch.journal import Journal, Record
from wetread.cli.batch.progress import BatchProgress
from wetread.errors import InputError, WetreadError

if TYPE_CHECKING:
    from wetread.imaging import Study

PathsArgument = Annotated[
    list[str] | None, typer.Argument(metavar="PATH...", help="Image files, or directories to search.")
]
ManifestOption = Annotated[
    Path | None,
    typer.Option("--manifest", help="A table with the columns id and path, to group images into studies."),
]
RayOption = Annotated[
    str | None,
    typer.Option(
        "--ray",
        metavar="ADDRESS",
        help="Read on the Ray cluster at HOST:PORT, or auto. PATH may then be a URL such as s3://bucket/path.",
    ),
]


@dataclass(frozen=True)
class BatchInputs:
    """What a batch reads, and where it runs.

    Attributes:
        paths: The files and directories to search. Empty if there is a manifest.
        manifest: The value of `--manifest`.
        manifest_studies: The studies that the manifest lists.
        ray_address: The value of `--ray`.
        device: The value of `--device`.
    """

    paths: Sequence[str]
    manifest: Path | None
    manifest_studies: Sequence["Study"]
    ray_address: str | None
    device: str

    @property
    def local_device(self) -> str:
        """The device for this process's model. With a cluster, `device` applies to the workers only."""
        return "cpu" if self.ray_address else self.device

    def list_paths(self) -> list[str]:
        """Return every path that the command line or the manifest names, and the manifest's own."""
        manifest_paths = [str(self.manifest)] if self.manifest else []
        image_paths = [str(image) for study in self.manifest_studies for image in study.images]
        return [*manifest_paths, *self.paths, *image_paths]


@dataclass(frozen=True)
class BatchJob:
    """What a command does with its studies.

    Attributes:
        unit: What progress messages count: "studies" or "figures".
        model: The loaded model.
        parse_record: Converts a journal record to a reading.
        output_patterns: Pairs of an output path and a regular expression for the rest of a file's path.
            Matching files are the command's own output, and are not read as studies.
        options: Keyword arguments for the model's `read_studies`.
        preprocess: Transforms the stream of studies.
        postprocess: Transforms the stream of readings on the machine that has the images. Its `repr` is
            part of the journal's settings.
        is_exported: Returns whether the files that `postprocess` wrote for a record still exist.
        wording: The file that overrides the wording of drafts.
    """

    unit: str
    model: Any
    parse_record: Callable[[Record], Any]
    output_patterns: Sequence[tuple[str | Path | None, str]]
    options: Mapping[str, Any] = field(default_factory=dict)
    preprocess: Callable[[Iterable["Study"]], Iterable["Study"]] = lambda studies: studies
    postprocess: Callable[[Iterator[Any]], Iterator[Any]] = iter
    is_exported: Callable[[Record], bool] = lambda _: True
    wording: Path | None = None


def resolve_inputs(
    paths: Sequence[str] | None, manifest: Path | None, ray_address: str | None, device: str, example: str
) -> BatchInputs:
    """Validate a command's input options and read its manifest.

    Args:
        paths: The positional arguments.
        manifest: The value of `--manifest`.
        ray_address: The value of `--ray`.
        device: The value of `--device`.
        example: A valid command line, for the error message.

    Raises:
        WetreadError: Both or neither of `paths` and `manifest` are given, or a URL is given without `--ray`.
    """
    from wetread.imaging import read_manifest
    from wetread.imaging.studies.grouping import is_remote_path

    if bool(paths) == bool(manifest):
        raise WetreadError(f"give either files and directories or --manifest, as in: {example}")
    studies = read_manifest(manifest) if manifest else ()
    inputs = BatchInputs(paths or (), manifest, studies, ray_address, device)
    if not ray_address and (url := next(filter(is_remote_path, inputs.list_paths()), None)):
        raise InputError(url, "object storage requires --ray; otherwise copy the files to this machine")
    return inputs


def run_batch(inputs: BatchInputs, job: BatchJob, destination: BatchOutput, has_reasons: bool) -> int:
    """Read every study and write the readings.

    Args:
        inputs: What to read.
        job: How to read it.
        destination: Where to write the readings.
        has_reasons: Whether the output format shows why a study was not read.

    Returns:
        The exit code: 0 if every study was read, else 1.
    """
    progress = BatchProgress(job.unit, writes_to_stdout=destination.is_stdout, output_has_reasons=has_reasons)
    with ExitStack() as stack:
        if inputs.ray_address:
            from wetread.cluster import connect

            stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints worker failures to standard output
            stack.enter_context(connect(inputs.ray_address))
        stack.enter_context(progress.bars)
        found = list(inputs.manifest_studies) or _find_studies(inputs, job, progress)
        studies = progress.track_total(job.preprocess(found))
        if destination.journal_path is None:
            destination.write(_read_studies(studies, inputs, job, progress))
        else:
            journal = _open_journal(destination.journal_path, inputs, job, progress)
            is_complete = False
            try:
                unread = journal.filter_unread(
                    studies, lambda record: progress.count_reading(record["status"], record["reason"])
                )
                for reading in _read_studies(unread, inputs, job, progress):
                    journal.append(reading.to_dict())
                destination.write(map(job.parse_record, journal.read_records()))
                is_complete = True
            finally:
                journal.close(is_complete)
    progress.log_summary()
    return progress.exit_code


def _open_journal(path: Path, inputs: BatchInputs, job: BatchJob, progress: BatchProgress) -> Journal:
    from importlib.metadata import version

    path.parent.mkdir(parents=True, exist_ok=True)
    # The config has a hash of the weights. The package version covers the view gate and the image decoders.
    settings = (version("wetread"), job.model.config.model_dump_json(), job.options, job.postprocess)
    wording = job.wording.read_bytes().hex() if job.wording else ""
    journal = Journal(path, repr(settings) + wording, job.is_exported, _get_remote_states(inputs))
    if len(journal):
        progress.reporter.log(f"resuming from {len(journal):,} {job.unit} in {path}")
    return journal


def _get_remote_states(inputs: BatchInputs) -> Mapping[str, object]:
    from wetread.imaging.studies.grouping import is_remote_path

    urls = list(filter(is_remote_path, inputs.list_paths()))
    if not urls:
        return {}
    from wetread.cluster.object_storage import get_file_states

    return get_file_states(urls)


def _find_studies(inputs: BatchInputs, job: BatchJob, progress: BatchProgress) -> Iterable["Study"]:
    from wetread.imaging.studies.grouping import FileScan, find_studies, scan_file

    patterns = [re.escape(os.path.realpath(path)) + suffix for path, suffix in job.output_patterns if path]
    output_pattern = re.compile("|".join(patterns), re.DOTALL)
    explicit_paths = set(inputs.paths)

    def is_input(study: "Study") -> bool:
        if not patterns or study.id in explicit_paths:
            return True
        return not output_pattern.fullmatch(os.path.realpath(study.id))

    def count_scan(scan: FileScan) -> FileScan:
        progress.count_file(scan.is_image)
        return scan

    if inputs.ray_address:
        from wetread import cluster

        return list(filter(is_input, cluster.find_studies(inputs.paths, count_scan)))
    return filter(is_input, find_studies(inputs.paths, lambda path: count_scan(scan_file(path))))


def _read_studies(
    studies: Iterable["Study"], inputs: BatchInputs, job: BatchJob, progress: BatchProgress
) -> Iterator[Any]:
    if inputs.ray_address:
        from wetread.cluster import read_studies

        readings = read_studies(
            studies,
            job.model.folder,
            device=inputs.device,
            wording=job.wording,
            postprocess=job.postprocess,
            **job.options,
        )
    else:
        readings = job.postprocess(job.model.read_studies(studies, **job.options))
    for reading in readings:
        progress.count_reading(reading.status, reading.reason)
        yield reading
