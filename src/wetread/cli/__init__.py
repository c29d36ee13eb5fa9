"""The `wetread` command. Each subcommand imports its libraries when it runs, to keep `--help` fast."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from wetread.cli.commands.backfill import run_backfill
from wetread.cli.commands.calibrate import run_calibrate
from wetread.cli.commands.caption import caption
from wetread.cli.commands.data import data_app
from wetread.cli.commands.embed import run_embed
from wetread.cli.commands.evaluate import evaluate
from wetread.cli.commands.label import label_table
from wetread.cli.commands.maintenance import run_backup, run_reread, run_restore
from wetread.cli.commands.report import report_studies
from wetread.cli.commands.score import score
from wetread.cli.commands.serve import run_serve
from wetread.cli.commands.train import train
from wetread.cli.commands.users import users_app
from wetread.errors import WetreadError
from wetread.utils.progress import escape_control_characters

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
app.command("report")(report_studies)
app.command("caption")(caption)
app.command("label")(label_table)
app.command("score")(score)
app.command("evaluate")(evaluate)
app.command("train")(train)
app.command("calibrate")(run_calibrate)
app.command("embed")(run_embed)
app.command("serve")(run_serve)
app.command("backfill")(run_backfill)
app.command("backup")(run_backup)
app.command("restore")(run_restore)
app.command("reread")(run_reread)
app.add_typer(users_app, name="users")
app.add_typer(data_app, name="data")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"wetread {version('wetread')}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Findings, a draft report and a priority for chest X-rays; concepts and a caption for figures.

    Research software, not a medical device.

    Example: wetread report examples/chest.dcm
    """


def main() -> None:
    """Run the command line. An invalid call or input prints one line and exits with status 2."""
    gc.set_threshold(50_000)  # imports allocate many objects and create no garbage
    atexit.register(gc.freeze)  # skips the full garbage collection at interpreter exit
    try:
        app(prog_name="wetread")
    except (WetreadError, OSError) as error:
        print(f"wetread: {escape_control_characters(str(error))}", file=sys.stderr)
        sys.exit(2)
