"""`wetread evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wetread.cli.options import (
    DEFAULT_SAMPLE_COUNT,
    DEFAULT_SPECIFICITY,
    EvaluationFormatOption,
    LabelerOption,
    MetricOption,
    PhrasesOption,
    PlotsOption,
    SamplesOption,
    SpecificityOption,
    SubgroupOption,
    check_output_outside_inputs,
    check_plots_directory,
    write_evaluation,
)
from wetread.cli.output import DeviceOption, ModelOption, OutOption
from wetread.errors import InputError
from wetread.records.base import Status


def evaluate(
    data: Annotated[Path, typer.Argument(help="The directory of a public set, or your own table.")],
    model: ModelOption = None,
    split: Annotated[
        str | None,
        typer.Option(
            help="train, val, test or all.",
            show_default="test; of a table without one, all that is new to the model",
        ),
    ] = None,
    against: Annotated[
        list[str] | None, typer.Option(help="Another model, to compare with. Repeatable.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(help="In a collection, score only this source set, such as siim. Repeatable."),
    ] = None,
    reference_labels: Annotated[
        Literal["auto", "radiologists", "all"],
        typer.Option(
            help="auto uses only the set's reference labels, if it has any. radiologists also skips the "
            "studies without theirs. all adds the labels that were mined from reports."
        ),
    ] = "auto",
    predictions: Annotated[
        Path | None, typer.Option(help="Save the model's readings in this .jsonl or .csv file.")
    ] = None,
    protocol: Annotated[
        Literal["r2gen", "plain", "imageclef"] | None,
        typer.Option(
            help="How word overlap is scored.",
            show_default="r2gen for IU X-ray, imageclef for captions, else plain",
        ),
    ] = None,
    labeler: LabelerOption = None,
    phrases: PhrasesOption = None,
    metrics: MetricOption = None,
    by: SubgroupOption = None,
    specificity: SpecificityOption = DEFAULT_SPECIFICITY,
    samples: SamplesOption = DEFAULT_SAMPLE_COUNT,
    device: DeviceOption = "auto",
    output_format: EvaluationFormatOption = "text",
    out: OutOption = None,
    plots: PlotsOption = None,
) -> None:
    """Run a model on a data set, and score all of its output.

    The exit status is 1 if any study was refused or unreadable; it is scored as an empty prediction.

    Example: wetread evaluate iu-xray/ --format html --out scores.html
    """
    from wetread.evaluation.evaluate import evaluate

    inputs = [data, phrases, model, *(against or ())]
    check_output_outside_inputs(out, inputs)
    check_output_outside_inputs(predictions, inputs)
    check_plots_directory(plots)
    if out and predictions and out.resolve() == predictions.resolve():
        raise InputError(out, "is given as both --out and --predictions")
    evaluation = evaluate(
        data,
        model,
        split,
        against=against,
        source=source or (),
        reference_labels=reference_labels,
        by=by or (),
        predictions=predictions,
        protocol=protocol,
        labeler=labeler,
        phrases=phrases,
        metrics=metrics or (),
        specificity=specificity,
        samples=samples,
        device=device,
    )
    write_evaluation(evaluation, output_format, out, plots)
    if evaluation.statuses[Status.OK] < sum(evaluation.statuses.values()):
        raise typer.Exit(1)
