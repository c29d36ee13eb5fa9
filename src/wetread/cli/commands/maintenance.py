"""`wetread backup`, `wetread restore` and `wetread reread`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from wetread.cli.commands.serve import DEFAULT_DATA_DIRECTORY, DataOption
from wetread.cli.output import DeviceOption, ModelOption, WordingOption


def run_backup(
    out: Annotated[Path, typer.Option(help="A new or empty directory for the backup.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Copy the service's store as it is at one instant. The service may be running.

    Example: wetread backup --data wetread-data --out backup
    """
    from wetread import service

    print(f"Wrote {out}. Studies: {service.backup_store(data, out)}")


def run_restore(
    backup: Annotated[Path, typer.Argument(help="A directory that `wetread backup` wrote.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Verify a backup and copy it into a new store. An existing store is never overwritten.

    Example: wetread restore backup --data restored-data
    """
    from wetread import service

    print(f"Restored {data}. Studies: {service.restore_store(backup, data)}")


def run_reread(
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    model: ModelOption = None,
    wording: WordingOption = None,
    device: DeviceOption = "auto",
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="Only studies received on this date or later."),
    ] = None,
    send: Annotated[bool, typer.Option("--send", help="Deliver the new drafts to the destinations.")] = False,
) -> None:
    """Read the store's unsigned chest studies again with a new model. Signed reports are not changed.

    Example: wetread reread --data wetread-data --model site-model
    """
    from wetread import service

    first_date = since.date() if since else None
    count = service.reread_studies(
        data, model or "chest", device=device, wording=wording, since=first_date, send=send
    )
    print(f"Studies with a new draft: {count}")
