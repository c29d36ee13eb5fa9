"""`wetread label`."""

from pathlib import Path
from typing import Annotated

import typer

from wetread.cli.output import FormatOption, OutOption, TableFormat, check_output_path, write_output
from wetread.formats.tabular import labels
from wetread.tables import read_table

_FORMATTERS = {
    TableFormat.TEXT: labels.format_text,
    TableFormat.JSONL: labels.format_jsonl,
    TableFormat.CSV: labels.format_csv,
}


def label_table(
    table: Annotated[Path, typer.Argument(help="A table file with one report per row.")],
    column: Annotated[str, typer.Option(help="The column that holds the text.")] = "report",
    id_column: Annotated[
        str | None,
        typer.Option(help="The column that identifies a row.", show_default="id, or else the row number"),
    ] = None,
    phrases: Annotated[Path | None, typer.Option(help="A TOML file of additional phrases.")] = None,
    output_format: FormatOption = TableFormat.TEXT,
    out: OutOption = None,
) -> None:
    """Label report text with the 14 CheXpert observations, and quote the evidence for each.

    Example: wetread label reports.csv --column findings --format jsonl
    """
    from wetread.evaluation.inputs.parallel_labeling import label_reports

    check_output_path(out, [table, phrases])
    rows = read_table(table, (column, id_column) if id_column else (column,))
    id_column = id_column or "id"
    reports = (
        (row[id_column] if id_column in row else str(row_number), row[column])
        for row_number, row in enumerate(rows, 1)
    )
    write_output(_FORMATTERS[output_format](label_reports(reports, phrases)), out)
