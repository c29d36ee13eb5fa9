"""The `wetread calibrate` command."""

from pathlib import Path
from typing import Annotated

import typer

from wetread.cli.output import DeviceOption, ModelOption
from wetread.errors import InputError

_METAVAR = "[FINDING=]FRACTION"


def run_calibrate(
    data: Annotated[Path, typer.Argument(help="A table of your studies, with reports or labels.")],
    out: Annotated[Path, typer.Option(help="The model directory to write. It must be new or empty.")],
    model: ModelOption = None,
    rule_out_sensitivity: Annotated[
        list[str] | None,
        typer.Option(metavar=_METAVAR, help="The fraction of positives that must not be called absent."),
    ] = None,
    study_sensitivity: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION", help="The fraction of abnormal studies that must not be called normal."
        ),
    ] = None,
    sensitivity: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_METAVAR,
            help="The fraction of positives to call uncertain or present. By default, the best F1.",
        ),
    ] = None,
    urgent: Annotated[
        list[str] | None,
        typer.Option(metavar="FINDING,FINDING", help="The findings that can make a study urgent."),
    ] = None,
    urgent_sensitivity: Annotated[
        list[str] | None,
        typer.Option(metavar=_METAVAR, help="The fraction of an urgent finding's positives to call urgent."),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Refit probabilities, rule-out thresholds and urgency to a site's own studies.

    Example: wetread calibrate studies.csv --out site-model --rule-out-sensitivity Pneumothorax=0.95
    """
    from wetread.evaluation.calibration.calibrate import calibrate

    calibrate(
        data,
        model,
        out=out,
        sensitivity=_parse_sensitivities("--sensitivity", sensitivity),
        rule_out_sensitivity=_parse_sensitivities("--rule-out-sensitivity", rule_out_sensitivity),
        study_sensitivity=study_sensitivity,
        urgent=[name for names in urgent for name in names.split(",")] if urgent else None,
        urgent_sensitivity=_parse_sensitivities("--urgent-sensitivity", urgent_sensitivity),
        device=device,
    )


def _parse_sensitivities(option: str, values: list[str] | None) -> dict[str, float]:
    from wetread.evaluation.calibration.calibrate import ALL_FINDINGS

    sensitivities = {}
    for value in values or ():
        name, _, fraction = value.rpartition("=")
        try:
            sensitivities[name or ALL_FINDINGS] = float(fraction)
        except ValueError:
            raise InputError(f"{option} {value}", "expected 0.9, or Pneumothorax=0.9") from None
    return sensitivities
