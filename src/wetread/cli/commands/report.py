"""`wetread report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from wetread.cli.batch.destination import (
    check_output_directory,
    create_directory_destination,
    create_file_destination,
)
from wetread.cli.batch.runner import (
    BatchJob,
    ManifestOption,
    PathsArgument,
    RayOption,
    resolve_inputs,
    run_batch,
)
from wetread.cli.output import DeviceOption, ModelOption, WordingOption
from wetread.errors import InputError, WetreadError
from wetread.formats.readings import as_csv, as_jsonl, as_text, from_record
from wetread.records.chest import Reading

_FORMATTERS = {"text": as_text, "jsonl": as_jsonl, "csv": as_csv}


def report_studies(
    paths: PathsArgument = None,
    manifest: ManifestOption = None,
    model: ModelOption = None,
    wording: WordingOption = None,
    output_format: Annotated[
        Literal["text", "jsonl", "csv", "parquet", "sr", "fhir", "html"],
        typer.Option("--format", help="The output format. sr, fhir and html write one file per study."),
    ] = "text",
    out: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Write to this file, or for sr, fhir and html into this directory. "
            "If the run is interrupted, the same command resumes it.",
        ),
    ] = None,
    heatmap_directory: Annotated[
        Path | None,
        typer.Option(
            "--heatmaps",
            help="Save images in this directory: each study with its findings outlined and labeled, "
            "and a heat map of each finding.",
        ),
    ] = None,
    device: DeviceOption = "auto",
    ray_address: RayOption = None,
) -> None:
    """Read chest X-rays: findings, a draft report and a priority for each study.

    The exit status is 1 if any study was refused or unreadable; the others are still written.

    Example: wetread report archive/ --format csv --out readings.csv
    """
    from wetread.inference.chest.model import Model
    from wetread.inference.model_directory import CHEST_MODEL_DIRECTORY, find_model

    inputs = resolve_inputs(paths, manifest, ray_address, device, "wetread report chest.dcm")
    model_directory = CHEST_MODEL_DIRECTORY if model is None else find_model(model)
    document_directory = None
    if output_format in (*_FORMATTERS, "parquet"):
        destination = create_file_destination(out, output_format, _FORMATTERS, Reading, inputs.list_paths())
    elif out is None:
        raise WetreadError(f"--format {output_format} writes one file per study and requires --out DIRECTORY")
    else:
        from wetread.formats.documents import check_document_format

        check_document_format(output_format)
        document_directory = Path(out)
        destination = create_directory_destination(document_directory)

    chest_model = Model(model_directory, device=inputs.local_device, wording=wording)
    if heatmap_directory:
        check_output_directory(heatmap_directory)
        if not chest_model.config.mapped:
            raise InputError(chest_model.identity.name, "this model has no heat maps; omit --heatmaps")
        heatmap_directory.mkdir(parents=True, exist_ok=True)

    job = BatchJob("studies", chest_model, from_record, [(out, "")], wording=wording)
    if heatmap_directory or document_directory:
        from wetread.cli.batch.exports import DOCUMENT_PATTERN, HEATMAP_PATTERN, StudyExporter

        exporter = StudyExporter(
            heatmap_directory and heatmap_directory.resolve(),
            document_directory and document_directory.resolve(),
            output_format,
        )
        job = replace(
            job,
            postprocess=exporter,
            is_exported=exporter.create_export_check(chest_model.config.mapped),
            output_patterns=[
                *job.output_patterns,
                (heatmap_directory, HEATMAP_PATTERN),
                (document_directory, DOCUMENT_PATTERN),
            ],
        )
    raise typer.Exit(run_batch(inputs, job, destination, has_reasons=output_format == "text"))
