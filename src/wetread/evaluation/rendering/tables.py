"""An evaluation as tables for a paper or for analysis: Markdown, LaTeX and CSV."""

import math
import re
from collections.abc import Iterator, Mapping

from wetread.evaluation.rendering import layout
from wetread.evaluation.results import Evaluation, Scores, SubgroupScores, SystemScores
from wetread.formats.tabular.rows import format_csv_lines

RECORD_COLUMNS = (
    *("part", "system", "subgroup", "rows", "metric", "value", "lower", "upper", "constant", "shuffled"),
    *("difference", "difference_lower", "difference_upper", "p_value", "delong_p_value"),
)
MARKDOWN_SPECIAL_CHARACTERS = re.compile(r"[\\`*_\[\]<>|&~$]")
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, these two would be arguments of the preceding line break
        "*": "{*}",
    }
)


def iterate_records(evaluation: Evaluation) -> Iterator[dict[str, object]]:
    """Yield a record with `RECORD_COLUMNS` for each part, system, subgroup and metric.

    In another system's records, `difference` is the first system's value minus that system's.
    """
    for kind, part in evaluation.parts.items():
        first_keys = {"part": kind, "system": evaluation.system_name, "subgroup": "all", "rows": part.rows}
        for name, record in _iterate_estimates(first_keys, part):
            yield record | {
                "constant": part.constant_baseline.get(name),
                "shuffled": part.shuffled_control.get(name),
            }
        for system_name, system in part.systems.items():
            for name, record in _iterate_estimates(first_keys | {"system": system_name}, system):
                if comparison := system.comparison.get(name):
                    record["difference"], record["p_value"] = comparison.difference, comparison.p_value
                    record["difference_lower"], record["difference_upper"] = comparison.interval
                if name in system.delong:
                    record["delong_p_value"] = system.delong[name].p_value
                yield record
        for column, subgroups in part.subgroups.items():
            for value, subgroup in subgroups.items():
                keys = first_keys | {"subgroup": f"{column}={value}", "rows": subgroup.rows}
                yield from (record for _, record in _iterate_estimates(keys, subgroup))


def render_csv(evaluation: Evaluation) -> str:
    """Return `iterate_records` as CSV. An undefined value is an empty cell."""
    records = (
        {
            column: value
            for column, value in record.items()
            if not (isinstance(value, float) and math.isnan(value))
        }
        for record in iterate_records(evaluation)
    )
    return "".join(format_csv_lines(RECORD_COLUMNS, records))


def render_markdown(evaluation: Evaluation) -> str:
    """Return each table under a heading."""

    def escape(text: str) -> str:
        return MARKDOWN_SPECIAL_CHARACTERS.sub(r"\\\g<0>", " ".join(text.split()))

    sections = []
    for title, (header, *rows) in _iterate_grids(evaluation):
        alignments = ["---"] + ["---:"] * (len(header) - 1)
        lines = [list(map(escape, header)), alignments, *(list(map(escape, row)) for row in rows)]
        sections.append(f"### {escape(title)}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines))
    return "\n".join(sections)


def render_latex(evaluation: Evaluation) -> str:
    """Return each table as a float with a caption. The document needs the booktabs package."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(LATEX_ESCAPES)

    def format_row(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    sections = []
    for title, (header, *rows) in _iterate_grids(evaluation):
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(title)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            r"\toprule",
            format_row(header),
            r"\midrule",
            *map(format_row, rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        sections.append("".join(f"{line}\n" for line in lines))
    return "\n".join(sections)


def _iterate_estimates(
    keys: Mapping[str, object], scores: Scores | SystemScores | SubgroupScores
) -> Iterator[tuple[str, dict[str, object]]]:
    for name, value in scores.scores.items():
        lower, upper = scores.intervals.get(name, (None, None))
        yield name, {**keys, "metric": name, "value": value, "lower": lower, "upper": upper}


def _iterate_grids(evaluation: Evaluation) -> Iterator[tuple[str, layout.Grid]]:
    for kind, part in evaluation.parts.items():
        heading = layout.capitalize(kind)
        title = f"{heading}, on {part.rows:,} studies" + (", with 95% intervals" if part.intervals else "")
        yield title, layout.build_systems_grid(part, evaluation.system_name)
        for title, grid in layout.iterate_comparison_grids(part, evaluation.system_name):
            yield f"{heading}: {title}", grid
        for title, table in part.tables.items():
            yield f"{heading}: {title}", layout.build_table_grid(table, part.intervals)
