"""`wetread score`."""

import re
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
from wetread.cli.output import DeviceOption, OutOption
from wetread.utils.progress import ProgressReporter


def score(
    kind: Annotated[
        Literal["reports", "captions", "concepts", "tags", "findings"], typer.Argument(help="What to score.")
    ],
    predictions: Annotated[Path, typer.Argument(help="A table, wetread's own output, or an ImageCLEF run.")],
    references: Annotated[
        Path, typer.Argument(help="A table with the same ids, or the directory of a data set.")
    ],
    against: Annotated[
        list[Path] | None, typer.Option(help="Another system's predictions, to compare with. Repeatable.")
    ] = None,
    corpus: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Training data, for the constant baseline and r2gen's words."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(help="train, val, test or all.", show_default="test of a data set; all of a table"),
    ] = None,
    protocol: Annotated[
        Literal["plain", "r2gen", "imageclef"] | None,
        typer.Option(help="How word overlap is scored.", show_default="plain; imageclef for captions"),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(help="A table of the reference reports' 14 labels, in place of the labeler's."),
    ] = None,
    labeler: LabelerOption = None,
    phrases: PhrasesOption = None,
    metrics: MetricOption = None,
    manual: Annotated[Path | None, typer.Option(help="The release's table of manual concepts.")] = None,
    leave_out: Annotated[
        str, typer.Option(metavar="CUI,...", help="Also give micro F1 without these, or without modalities.")
    ] = "",
    images: Annotated[Path | None, typer.Option(help="A directory of images named by id.")] = None,
    column: Annotated[
        str | None, typer.Option(help="The column to score.", show_default="report, caption, ...")
    ] = None,
    id_column: Annotated[str, typer.Option(help="The column that identifies a row.")] = "id",
    reference_column: Annotated[
        str | None, typer.Option(help="--column, where the references differ.")
    ] = None,
    reference_id_column: Annotated[
        str | None, typer.Option(help="--id-column, where the references differ.")
    ] = None,
    by: SubgroupOption = None,
    specificity: SpecificityOption = DEFAULT_SPECIFICITY,
    samples: SamplesOption = DEFAULT_SAMPLE_COUNT,
    device: DeviceOption = "auto",
    output_format: EvaluationFormatOption = "text",
    out: OutOption = None,
    plots: PlotsOption = None,
) -> None:
    """Score any system's output, with intervals, a constant baseline and a shuffled control.

    Example: wetread score reports drafts.csv reports.csv --protocol r2gen --corpus iu-xray/
    """
    from wetread.evaluation.score import score

    check_output_outside_inputs(
        out, [predictions, references, *(against or ()), corpus, labels, phrases, manual]
    )
    check_plots_directory(plots)
    with ProgressReporter().track_task("scoring"):
        evaluation = score(
            kind,
            predictions,
            references,
            against=against,
            corpus=corpus,
            split=split,
            protocol=protocol,
            labels=labels,
            labeler=labeler,
            phrases=phrases,
            metrics=metrics or (),
            manual=manual,
            leave_out=re.findall(r"[^,;\s]+", leave_out),
            images=images,
            column=column,
            id_column=id_column,
            reference_column=reference_column,
            reference_id_column=reference_id_column,
            by=by or (),
            specificity=specificity,
            samples=samples,
            device=device,
            processes=True,
        )
    write_evaluation(evaluation, output_format, out, plots)
