"""The options and the output that `wetread score` and `wetread evaluate` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wetread.cli.output import check_output_path, write_output
from wetread.errors import InputError

if TYPE_CHECKING:
    from wetread.evaluation.results import Evaluation

EvaluationFormat = Literal["text", "json", "html", "csv", "markdown", "latex"]

# These repeat the library's defaults, whose import would slow down the start of every command.
DEFAULT_SAMPLE_COUNT = 1000
DEFAULT_SPECIFICITY = 0.9

EvaluationFormatOption = Annotated[
    EvaluationFormat,
    typer.Option("--format", help="The output format. html is one page with plots and the worst cases."),
]
LabelerOption = Annotated[
    str | None,
    typer.Option(
        help="The report labeler: wetread, chexbert or chexbert=CHECKPOINT.", show_default="wetread"
    ),
]
PhrasesOption = Annotated[
    Path | None, typer.Option(help="A TOML file of additional phrases for wetread's labeler.")
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(
        "--metric",
        metavar="NAME[=MODEL]",
        help="Also compute bertscore, bertscore-idf, bertscore-recall, bleurt, clipscore or radgraph. "
        "imageclef is the BERTScore and BLEURT of ImageCLEF's scorer. Repeatable.",
    ),
]
SubgroupOption = Annotated[
    list[str] | None,
    typer.Option(
        "--by", metavar="COLUMN", help="Also score subgroups: sex, age, view or any column. Repeatable."
    ),
]
SpecificityOption = Annotated[
    float, typer.Option(min=0, max=1, help="The specificity at which each finding's sensitivity is given.")
]
SamplesOption = Annotated[
    int, typer.Option(min=0, help="The number of bootstrap samples. 0 gives no intervals.")
]
PlotsOption = Annotated[
    Path | None,
    typer.Option(help="Write ROC, precision-recall and calibration curves into this directory, as SVG."),
]


def check_output_outside_inputs(path: Path | None, inputs: Sequence[str | Path | None]) -> None:
    """Check an output path as `check_output_path` does, and against the directories among `inputs`.

    Raises:
        InputError: If `path` is an existing file in an input directory, unless it is an HTML page.
    """
    check_output_path(path, inputs)
    if not path or not path.is_file() or path.suffix == ".html":
        return
    for directory in (Path(source) for source in inputs if source):
        if any(
            target.is_relative_to(directory.resolve()) for target in (path.resolve(), path.parent.resolve())
        ):
            raise InputError(
                path, f"may be an input, since it lies in {directory}; the output would overwrite it"
            )


def check_plots_directory(directory: Path | None) -> None:
    """Raise `InputError` if the value of `--plots` is a file."""
    if directory and directory.exists() and not directory.is_dir():
        raise InputError(directory, "--plots must be a directory")


def write_evaluation(
    evaluation: "Evaluation", output_format: EvaluationFormat, path: Path | None, plots_directory: Path | None
) -> None:
    """Write an evaluation to `path` or to standard output, and its plots if `plots_directory` is given."""
    from wetread.evaluation.rendering import page, tables, terminal
    from wetread.utils.progress import ProgressReporter

    renderers = {
        "text": terminal.render_text,
        "json": type(evaluation).to_json,
        "html": page.render_page,
        "csv": tables.render_csv,
        "markdown": tables.render_markdown,
        "latex": tables.render_latex,
    }
    write_output([renderers[output_format](evaluation)], path)
    if plots_directory and not evaluation.save_plots(plots_directory):
        ProgressReporter().log("--plots wrote nothing: no finding has probabilities, positives and negatives")
