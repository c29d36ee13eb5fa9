"""ROC, precision-recall and calibration curves as SVG, with one line for each system."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from wetread.evaluation.results import Curves, Evaluation, Points, Scores
from wetread.evaluation.scorers.baselines import make_names_unique
from wetread.utils.atomic_write import write_file_atomically
from wetread.utils.progress import escape_control_characters

# Okabe and Ito's palette, which is safe for color blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MAX_LEGEND_NAME_LENGTH = 30


@dataclass(frozen=True)
class _Series:
    name: str
    summary: str
    line: Points
    markers: Points = ()  # x, y and the fraction of the studies


@cache
def get_template(name: str) -> jinja2.Template:
    """Return one of this package's templates, with autoescaping."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def render_plots(part: Scores, finding: str, system_name: str) -> dict[str, str]:
    """Return the SVG documents "roc", "precision-recall" and "calibration" of one of `part.curves`."""
    first = part.curves[finding]
    curves_by_system: Mapping[str, Curves] = {system_name: first} | {
        name: system.curves[finding] for name, system in part.systems.items() if finding in system.curves
    }
    roc, precision_recall, calibration = [], [], []
    for name, curves in curves_by_system.items():
        name = escape_control_characters(name)
        if len(name) > MAX_LEGEND_NAME_LENGTH:  # the end of a path is its most specific part
            name = "\N{HORIZONTAL ELLIPSIS}" + name[1 - MAX_LEGEND_NAME_LENGTH :]
        roc.append(_Series(name, f"AUROC {curves.auroc:.3f}", curves.roc))
        steps = _build_steps(curves.precision_recall)
        precision_recall.append(_Series(name, f"AP {curves.average_precision:.3f}", steps))
        markers = [(x, y, size / curves.studies) for x, y, size in curves.calibration]
        line = [(x, y) for x, y, _ in markers]
        calibration.append(_Series(name, f"ECE {curves.calibration_error:.3f}", line, markers))

    def render(series: list[_Series], x_label: str, y_label: str, reference: tuple[float, float]) -> str:
        return get_template("plot.svg").render(
            title=escape_control_characters(finding),
            series=series,
            x_label=x_label,
            y_label=y_label,
            reference=reference,
            colors=COLORS,
        )

    prevalence = first.positives / first.studies
    return {
        "roc": render(roc, "1 \N{MINUS SIGN} specificity", "Sensitivity", (0, 1)),
        "precision-recall": render(precision_recall, "Recall", "Precision", (prevalence, prevalence)),
        "calibration": render(calibration, "Predicted probability", "Fraction positive", (0, 1)),
    }


def write_plots(evaluation: Evaluation, directory: Path) -> list[Path]:
    """Write FINDING-roc.svg and the other plots of each finding into `directory`, and return their paths."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for part in evaluation.parts.values():
        stems = make_names_unique(re.sub(r"\W+", "-", finding.lower()).strip("-") for finding in part.curves)
        for finding, stem in zip(part.curves, stems, strict=True):
            for plot_name, document in render_plots(part, finding, evaluation.system_name).items():
                path = directory / f"{stem}-{plot_name}.svg"
                with write_file_atomically(path) as temporary_path:
                    temporary_path.write_text(document, encoding="utf-8")
                paths.append(path)
    return paths


def _build_steps(points: Points) -> Points:
    """Return the step function whose area is the average precision."""
    steps = []
    previous_recall = 0.0
    for recall, precision in points:
        steps += [(previous_recall, precision), (recall, precision)]
        previous_recall = recall
    return steps
