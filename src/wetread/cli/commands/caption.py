"""`wetread caption`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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
from wetread.cli.output import DeviceOption, check_output_path
from wetread.errors import WetreadError
from wetread.formats import figures
from wetread.records.figures import FigureReading
from wetread.utils.progress import ProgressReporter

if TYPE_CHECKING:
    from wetread.imaging import Study

_FORMATTERS = {"text": figures.as_text, "jsonl": figures.as_jsonl, "csv": figures.as_csv}
# The end of an attention image's path, after the --attention directory.
_ATTENTION_IMAGE_PATTERN = r".[\w.-]+[/\\]\d\d+-[\w.-]+\.png"


def caption(
    paths: PathsArgument = None,
    manifest: ManifestOption = None,
    model: Annotated[
        str, typer.Option(help="A model directory, a Hugging Face repository or a shipped model.")
    ] = "figures",
    output_format: Annotated[
        Literal["text", "jsonl", "csv", "parquet", "imageclef"],
        typer.Option("--format", help="How to write the results."),
    ] = "text",
    style: Annotated[
        Literal["brief", "full"] | None,
        typer.Option(
            help="brief states only the attributes that the model is confident of. full is free text.",
            show_default="brief, or full for --format imageclef",
        ),
    ] = None,
    year: Annotated[
        int | None, typer.Option(min=2023, help="The year of ImageCLEF whose run files to write.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Write to this file, or for imageclef into this directory: by default the current one. "
            "If the run is stopped, the same command resumes it.",
        ),
    ] = None,
    frame: Annotated[
        int | None,
        typer.Option(
            min=0, help="Which frame of a file that has several, from 0.", show_default="the middle"
        ),
    ] = None,
    printed_text: Annotated[
        bool,
        typer.Option(
            "--printed-text",
            help="Favor words printed in each image, in a full caption. Such text can be a patient's name.",
        ),
    ] = False,
    attention: Annotated[
        Path | None,
        typer.Option(help="Save an LSTM model's attention in this directory, one image per word."),
    ] = None,
    device: DeviceOption = "auto",
    ray: RayOption = None,
) -> None:
    """Give radiology figures a caption, their attributes and their UMLS concepts.

    The exit status is 1 if any figure was refused or unreadable; the others are still written.

    Example: wetread caption test/ --format imageclef --year 2023 --out run/
    """
    from wetread.formats.imageclef import get_run_paths, write_runs
    from wetread.inference.figures.model import FigureModel
    from wetread.inference.model_directory import find_model

    if (output_format == "imageclef") != (year is not None):
        raise WetreadError("--format imageclef and --year go together, as in: --format imageclef --year 2023")
    if style == "brief" and (printed_text or attention):
        raise WetreadError("--printed-text and --attention apply to the decoder's text; use --style full")
    if attention and ray:
        raise WetreadError("--attention is for a few figures on one machine; leave out --ray")
    inputs = resolve_inputs(paths, manifest, ray, device, "wetread caption figure.jpg")

    def write_run_files(readings: Iterable[FigureReading]) -> None:
        assert year
        rows = (
            (reading.id if manifest else Path(reading.id).stem, reading.caption, reading.cuis)
            for reading in readings
        )
        ProgressReporter().log("wrote {} and {}".format(*write_runs(rows, out or ".", year)))

    if year:
        destination = create_directory_destination(Path(out or "."), write_run_files)
        for file in filter(Path.exists, get_run_paths(out or ".")):
            check_output_path(file, inputs.list_paths())
    else:
        destination = create_file_destination(
            out, output_format, _FORMATTERS, FigureReading, inputs.list_paths()
        )
    job = BatchJob(
        "figures",
        FigureModel(find_model(model), device=inputs.local_device),
        figures.from_record,
        [(file, "") for file in (get_run_paths(out or ".") if year else [out])]
        + [(attention, _ATTENTION_IMAGE_PATTERN)],
        {
            "style": style or ("full" if year else "brief"),
            "frame": "middle" if frame is None else frame,
            "printed_text": printed_text,
        },
    )
    if year and not manifest:
        job = replace(job, preprocess=_split_studies)
    if attention:
        check_output_directory(attention)
        job = replace(job, options={**job.options, "attention": True}, postprocess=_AttentionSaver(attention))
    raise typer.Exit(run_batch(inputs, job, destination, has_reasons=output_format == "text"))


def _split_studies(studies: Iterable["Study"]) -> Iterator["Study"]:
    """A run file has a line for each file, even where DICOM files share a study."""
    from wetread.imaging import Study

    return (Study(str(image), (image,)) for study in studies for image in study.images)


@dataclass(frozen=True)
class _AttentionSaver:
    directory: Path

    def __call__(self, readings: Iterator[FigureReading]) -> Iterator[FigureReading]:
        from wetread.formats.attention import save_attention_images

        for reading in readings:
            if reading.attention:
                save_attention_images(reading.attention, self.directory, Path(reading.images[0]).stem)
            yield reading
