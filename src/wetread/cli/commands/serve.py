"""`wetread serve`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from wetread.cli.output import DeviceOption, ModelOption, WordingOption
from wetread.errors import WetreadError

DEFAULT_DATA_DIRECTORY = Path("wetread-data")

DataOption = Annotated[
    Path, typer.Option(envvar="WETREAD_STORE", help="The directory of the service's store.")
]

_create_network_option = partial(typer.Option, rich_help_panel="Network access")
_create_dicom_option = partial(typer.Option, rich_help_panel="DICOM receiver")

# The key in the configuration's [dicom] table that each parameter sets.
_DICOM_KEYS = {
    "dicom_port": "port",
    "ae_title": "ae_title",
    "allow_caller": "allow",
    "send_to": "send_to",
    "settle": "settle",
    "send_tls": "send_tls",
    "dicom_ca": "authority",
    "dicom_tls": "tls",
}


def run_serve(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of options. Those given here override it.")
    ] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port of the page and the API.")] = 8000,
    model: ModelOption = None,
    wording: WordingOption = None,
    figure_model: Annotated[str, typer.Option(help="The model for figures.")] = "figures",
    device: DeviceOption = "auto",
    max_upload: Annotated[int, typer.Option(min=1, help="The largest request, in MiB.")] = 256,
    max_queue: Annotated[int, typer.Option(min=1, help="How many studies may wait to be read.")] = 10_000,
    idle_minutes: Annotated[
        float, typer.Option(help="Sign a user out after this long without activity.")
    ] = 30,
    retention_days: Annotated[
        float | None,
        typer.Option(help="Delete delivered studies this long after their review. Off by default."),
    ] = None,
    host: Annotated[
        str, _create_network_option(help="The address to listen on, such as 0.0.0.0.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, _create_network_option(envvar="WETREAD_TOKEN", help="A secret that all callers share.")
    ] = None,
    tls_cert: Annotated[
        Path | None, _create_network_option(help="A PEM certificate, to serve over TLS.")
    ] = None,
    tls_key: Annotated[Path | None, _create_network_option(help="The certificate's PEM key.")] = None,
    dicom_port: Annotated[
        int | None, _create_dicom_option(help="Receive images on this port, such as 11112.")
    ] = None,
    ae_title: Annotated[str, _create_dicom_option(help="This node's AE title.")] = "WETREAD",
    allow_caller: Annotated[
        list[str] | None,
        _create_dicom_option(help="Who may send: AE@ADDRESS, ADDRESS or AE. Repeat it for each."),
    ] = None,
    send_to: Annotated[
        str | None, _create_dicom_option(help="Where to send results, as AE@HOST:PORT.")
    ] = None,
    settle: Annotated[float, _create_dicom_option(help="Seconds to wait for a study's further images.")] = 5,
    send_tls: Annotated[bool, _create_dicom_option("--send-tls", help="Send results over TLS.")] = False,
    dicom_ca: Annotated[
        Path | None, _create_dicom_option(help="PEM certificates that verify the peers.")
    ] = None,
    dicom_tls: Annotated[bool, _create_dicom_option(help="Use --tls-cert for the receiver too.")] = True,
) -> None:
    """Run the worklist page, the HTTP API and, optionally, the DICOM receiver.

    Example: wetread serve --data wetread-data
    """
    import logging

    from wetread import service

    options = service.load_options(config, _collect_overrides(context))
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("wetread")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        service.serve(options)
    finally:
        logger.removeHandler(handler)


def _collect_overrides(context: typer.Context) -> dict[str, Any]:
    """Return the parameters that the user gave, in the layout of the configuration file."""
    overrides: dict[str, Any] = {}
    for name, value in context.params.items():
        source = context.get_parameter_source(name)
        if name == "config" or source is None or source.name == "DEFAULT":
            continue
        if name not in _DICOM_KEYS:
            overrides[name] = value
        elif context.params["dicom_port"] is None and context.params["config"] is None:
            raise WetreadError(f"--{name.replace('_', '-')} needs --dicom-port")
        else:
            overrides.setdefault("dicom", {})[_DICOM_KEYS[name]] = value
    return overrides
