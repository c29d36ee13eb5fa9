"""`wetread data check` and `wetread data fetch`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from wetread.cli.options import check_output_outside_inputs
from wetread.cli.output import OutOption, write_output
from wetread.utils.progress import ProgressReporter

data_app = typer.Typer(
    no_args_is_help=True,
    help="Check a data set, or download an open one.\n\nExample: wetread data check iu-xray/",
)


@data_app.command("check")
def check_dataset(
    data: Annotated[Path, typer.Argument(help="The directory of a public data set, or your own table.")],
    seed: Annotated[int, typer.Option(help="The seed of any split that the data does not define.")] = 0,
    labels: Annotated[
        str,
        typer.Option(metavar="NAME,NAME", help="Your own label columns, to count beside the standard ones."),
    ] = "",
    quick: Annotated[
        bool, typer.Option("--quick", help="Decode no images, and find only byte-identical duplicates.")
    ] = False,
    output_format: Annotated[
        Literal["text", "json"], typer.Option("--format", help="The output format.")
    ] = "text",
    out: OutOption = None,
) -> None:
    """Summarize a data set and list its errors.

    The exit status is 1 if an image is missing or damaged, or a patient, study or image is in two splits.

    Example: wetread data check studies.csv --format json
    """
    from wetread.datasets.validation.check import check_data
    from wetread.datasets.validation.summary import format_data_check

    check_output_outside_inputs(out, [data])
    label_names = [name.strip() for name in labels.split(",") if name.strip()]
    result = check_data(data, seed, labels=label_names, quick=quick)
    text = (
        format_data_check(result) if output_format == "text" else json.dumps(asdict(result), indent=2) + "\n"
    )
    write_output([text], out)
    raise typer.Exit(0 if result.ok else 1)


@data_app.command("fetch")
def fetch_dataset(
    name: Annotated[
        str,
        typer.Argument(
            help="iu-xray, nih or rocov2. For chexpert, mimic-cxr, mimic-cxr-jpg, imageclef, imageclef-2018, "
            "siim, rsna, roco and peir-gross, the command prints where to get them."
        ),
    ],
    directory: Annotated[
        Path | None, typer.Argument(help="The output directory.", show_default="the data set's name")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(help="The URL of a copy of the publisher's files, to use instead.")
    ] = None,
) -> None:
    """Download an open data set from its publisher, and extract it.

    The same command resumes an interrupted download. The exit status is 1 if a download failed.

    Example: wetread data fetch iu-xray data/iu-xray
    """
    from wetread.datasets.download.fetch import fetch_data
    from wetread.datasets.download.transfer import DownloadError

    try:
        fetch_data(name, directory or name, mirror=mirror)
    except DownloadError as error:
        ProgressReporter().log(f"wetread: {error}")
        raise typer.Exit(1) from None
