"""An evaluation as plain text."""

import io
from collections.abc import Iterator, Mapping

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from wetread.evaluation.rendering import layout
from wetread.evaluation.results import Evaluation, Scores
from wetread.utils.progress import escape_control_characters

PROSE_WIDTH = 100
MAX_TABLE_WIDTH = 1000  # a table is never squeezed, since that would cut its numbers
COLUMN_ABBREVIATIONS = {"average precision": "AP", "calibration error": "calib."}


def render_text(evaluation: Evaluation) -> str:
    """Return the text that `--format text` writes."""
    blocks: list[RenderableType] = [_build_definition_list(layout.describe_evaluation(evaluation))]
    for kind, part in evaluation.parts.items():
        blocks += ["", _build_paragraph(f"{kind.upper()}: {layout.format_counts(part)}")]
        blocks += _iterate_part_blocks(part, evaluation.system_name)
    blocks += [
        "",
        f"{layout.UNDEFINED} is undefined on these rows, not assessed by the system, or not labeled.",
    ]
    output = io.StringIO()
    console = Console(file=output, width=MAX_TABLE_WIDTH, color_system=None, force_jupyter=False)
    for block in blocks:
        console.print(block, width=PROSE_WIDTH if isinstance(block, Text) else None, highlight=False)
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())


def _iterate_part_blocks(part: Scores, system_name: str) -> Iterator[RenderableType]:
    if part.primary_metrics:
        yield _build_table(layout.build_summary_grid(part))
    if part.not_computed:
        yield from ("", "Not computed", _build_definition_list(part.not_computed))
    if len(part.systems) > 1:
        yield from ("", "All systems", _build_table(layout.build_systems_grid(part, system_name)))
    for title, grid in layout.iterate_comparison_grids(part, system_name):
        yield from ("", _build_paragraph(title), _build_table(grid))
    for title, table in part.tables.items():
        # Each interval goes under its value where they would make the table too wide side by side.
        grid = layout.build_table_grid(table, part.intervals)
        if sum(max(map(len, column)) + 2 for column in zip(*grid, strict=True)) > PROSE_WIDTH + 20:
            grid = layout.build_table_grid(table, part.intervals, "\n")
        yield from ("", _build_paragraph(layout.capitalize(title)), _build_table(grid))
    yield from ("", "Method", _build_definition_list(part.method))
    for note in part.notes:
        yield _build_paragraph(f"Note: {note}")


def _build_paragraph(text: str) -> Text:
    """Wrap in `Text`, since rich would parse a `str` as markup."""
    return Text(escape_control_characters(text))


def _build_definition_list(definitions: Mapping[str, str]) -> Table:
    table = Table.grid(padding=(0, 1))
    name_width = max(map(len, definitions), default=0) + 2
    table.add_column()
    table.add_column(max_width=max(PROSE_WIDTH - name_width, 60), overflow="fold")
    for name, definition in definitions.items():
        table.add_row(_build_paragraph(f"{name}:"), _build_paragraph(definition))
    return table


def _build_table(grid: layout.Grid) -> Table:
    (_, *columns), *rows = grid
    table = Table(box=None, pad_edge=False)
    table.add_column()
    for column in columns:
        table.add_column(_build_paragraph(COLUMN_ABBREVIATIONS.get(column, column)), justify="right")
    for name, *cells in rows:
        table.add_row(_build_paragraph(name), *map(Text, cells))
    return table
