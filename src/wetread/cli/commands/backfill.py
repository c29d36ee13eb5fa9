"""`wetread backfill`."""

import os
from dataclasses import astuple
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from wetread.cli.commands.serve import DEFAULT_DATA_DIRECTORY, DataOption
from wetread.cli.output import DeviceOption, ModelOption, WordingOption
from wetread.utils.progress import ProgressReporter

_PROGRESS_INTERVAL = 50  # Studies between two progress lines.

_create_date_option = partial(typer.Option, formats=["%Y-%m-%d", "%Y%m%d"], metavar="DATE")
_create_connection_option = partial(typer.Option, rich_help_panel="Connection")


def run_backfill(
    source: Annotated[str, typer.Option("--from", help="The PACS, as AE@HOST:PORT or a DICOMweb URL.")],
    since: Annotated[datetime, _create_date_option(help="The first study date, as YYYY-MM-DD.")],
    until: Annotated[
        datetime | None, _create_date_option(help="The last study date.", show_default="today")
    ] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    modality: Annotated[
        list[str] | None, typer.Option(help="A modality to pull. Repeat it for each.", show_default="CR, DX")
    ] = None,
    rate: Annotated[float, typer.Option(min=0, help="The most studies a minute, or 0 for no limit.")] = 120,
    deliver: Annotated[
        bool, typer.Option("--deliver", help="Queue the results for the service's destinations.")
    ] = False,
    model: ModelOption = None,
    wording: WordingOption = None,
    device: DeviceOption = "auto",
    ae_title: Annotated[str, _create_connection_option(help="The AE title that the PACS knows.")] = "WETREAD",
    move_port: Annotated[
        int | None,
        _create_connection_option(
            min=1, max=65535, help="Retrieve by C-MOVE to this port, instead of by C-GET."
        ),
    ] = None,
    page_size: Annotated[
        int,
        _create_connection_option(min=2, help="Matches a query. It must not exceed the limit of the PACS."),
    ] = 100,
    username: Annotated[
        str | None,
        _create_connection_option(help="A DICOMweb user, whose password is in WETREAD_PACS_PASSWORD."),
    ] = None,
    tls: Annotated[bool, _create_connection_option("--tls", help="Use TLS for DICOM.")] = False,
    ca_file: Annotated[
        Path | None, _create_connection_option(help="PEM certificates that verify the PACS.")
    ] = None,
    cert_file: Annotated[Path | None, _create_connection_option(help="A PEM client certificate.")] = None,
    key_file: Annotated[Path | None, _create_connection_option(help="Its PEM key.")] = None,
) -> None:
    """Pull earlier studies from a PACS and read them. Run it again to resume.

    The studies stay off the live worklist. A DICOMweb bearer token is taken from WETREAD_PACS_TOKEN.

    Example: wetread backfill --from PACS@192.0.2.7:104 --since 2025-01-01 --data wetread-data
    """
    from wetread.service import PacsOptions, PullResult, backfill_studies

    pacs = PacsOptions(
        address=source,
        ae_title=ae_title,
        retrieve="get" if move_port is None else "move",
        modalities=[name.upper() for name in modality] if modality else PacsOptions.modalities,
        page_size=page_size,
        rate=rate,
        token=os.environ.get("WETREAD_PACS_TOKEN") or None,
        username=username,
        password=os.environ.get("WETREAD_PACS_PASSWORD", "") if username else None,
        tls=tls,
        ca_file=ca_file,
        cert_file=cert_file,
        key_file=key_file,
    )
    progress = ProgressReporter()

    def format_counts(result: PullResult) -> str:
        return "{} retrieved, {} skipped, {} failed".format(*astuple(result))

    def log_progress(result: PullResult) -> None:
        if sum(astuple(result)) % _PROGRESS_INTERVAL == 0:
            progress.log(f"Studies so far: {format_counts(result)}.")

    result = backfill_studies(
        pacs,
        since.date(),
        until.date() if until else None,
        data=data,
        deliver=deliver,
        move_port=move_port,
        model=model or "chest",
        device=device,
        wording=wording,
        on_progress=log_progress,
    )
    progress.log(f"Studies: {format_counts(result)}.")
    if result.failed_count:
        progress.log("Run the same command again to retry the failed studies.")
        raise typer.Exit(1)
