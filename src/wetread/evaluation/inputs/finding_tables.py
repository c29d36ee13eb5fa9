"""Read predicted findings and reference labels from tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from wetread.datasets.readers.cell_parsing import is_missing, parse_state, read_state
from wetread.evaluation.inputs.keyed_values import KeyedValues
from wetread.evaluation.inputs.tables import StudyTable
from wetread.observations import OBSERVATIONS, State
from wetread.records.chest import Finding
from wetread.tables import Row

LabelColumns = Mapping[str, str]  # the column of each label

NO_LABEL_COLUMN_MESSAGE = (
    'no column is named after an observation, such as "Cardiomegaly", or after a label that both tables have'
)
POSITIVE_THRESHOLD = 0.5


def classify_probability(probability: float) -> Finding:
    """Return the finding for a bare probability: present from `POSITIVE_THRESHOLD`, and otherwise absent."""
    return Finding(probability, State.PRESENT if probability >= POSITIVE_THRESHOLD else State.ABSENT)


def find_label_columns(references: StudyTable, predicted_names: Sequence[str] = ()) -> dict[str, str]:
    """Find the label columns of a table of references.

    Args:
        references: The table.
        predicted_names: The predictions' column names. A further column of `references` is a label of the
            user's own if the predictions have it too and all its cells are label codes.

    Returns:
        The column of each label. For the records of `wetread label`, all 14 observations have one.
    """
    record_columns = {name: f"labels.{name}.state" for name in OBSERVATIONS}
    if any(column in references.columns.names for column in record_columns.values()):
        return record_columns
    label_columns = dict(references.columns.labels)
    predicted_keys = {name.casefold() for name in predicted_names}
    for column in references.columns.ignored:
        forms = (column, f"{column} probability", f"other_findings.{column}.state")
        if predicted_keys.isdisjoint(form.casefold() for form in forms):
            continue
        cells = {cell for row in references.rows if not is_missing(cell := row.get(column))}
        if cells and all(map(parse_state, cells)):
            label_columns[column] = column
    return label_columns


def read_reference_findings(table: StudyTable, label_columns: LabelColumns) -> KeyedValues:
    """Read reference states.

    As in CheXpert's tables, an empty cell is absent. A user's table of images masks it, as in training.

    Raises:
        InputError: If there is no label column, or a cell is not a label code.
    """

    def read_row(row: Row) -> dict[str, State]:
        is_user_table = "path" in row and "Frontal/Lateral" not in row  # CheXpert's table has paths too
        return _read_states(row, label_columns, State.NOT_ASSESSED if is_user_table else State.ABSENT)

    return table.extract_values(read_row)


def read_report_labels(table: StudyTable) -> KeyedValues:
    """Read the labels of reports. An empty cell is an observation that the report does not mention.

    Raises:
        InputError: If one of the 14 columns is missing, or a cell is not a label code.
    """
    label_columns = find_label_columns(table)
    if label_columns and (missing := [name for name in OBSERVATIONS if name not in label_columns]):
        raise table.rows[0].create_error(
            f'there is no column "{missing[0]}"; a table of labels has all 14 observations'
        )
    return table.extract_values(lambda row: _read_states(row, label_columns, State.NOT_ASSESSED))


def read_predicted_findings(table: StudyTable, label_columns: LabelColumns) -> KeyedValues:
    """Read the records of `wetread report`, or a column of probabilities or states for each finding.

    Args:
        table: The predictions.
        label_columns: The references' column for each label, which the predictions may use too.

    Returns:
        Each study's findings by name.

    Raises:
        InputError: If there is no such column, or a cell is neither a state nor a probability.
    """
    aliases = {name: label_columns.get(name, name) for name in (*OBSERVATIONS, *label_columns)}

    def read_row(row: Row) -> dict[str, Finding]:
        findings = {
            name: finding
            for name, alias in aliases.items()
            if (finding := _read_finding(row, name) or _read_finding(row, alias))
        }
        if not findings:
            raise row.create_error(NO_LABEL_COLUMN_MESSAGE)
        is_assessed = any(finding.state is not State.NOT_ASSESSED for finding in findings.values())
        return findings if is_assessed else {}

    return table.extract_values(read_row)


def _read_states(row: Row, label_columns: LabelColumns, empty_state: State) -> dict[str, State]:
    if not label_columns:
        raise row.create_error(NO_LABEL_COLUMN_MESSAGE)
    states = {
        name: read_state(row, column) if row.get(column) else empty_state
        for name, column in label_columns.items()
    }
    return {name: state for name, state in states.items() if state is not State.NOT_ASSESSED}


def _read_finding(row: Row, name: str) -> Finding | None:
    """Return None if `row` has no column for the finding `name`."""
    state_column, probability_column = name, f"{name} probability"
    for prefix in (f"findings.{name}", f"other_findings.{name}"):
        if f"{prefix}.state" in row:
            state_column, probability_column = f"{prefix}.state", f"{prefix}.probability"
    if state_column not in row and probability_column not in row:
        return None
    state_cell = row.get(state_column).lower()
    if probability_column not in row and state_cell not in tuple(State):
        state_cell, probability_column = "", state_column
    probability = _read_probability(row, probability_column)
    if not state_cell:
        return Finding(None, State.NOT_ASSESSED) if probability is None else classify_probability(probability)
    if state_cell not in tuple(State):
        raise row.create_error(
            f'unknown state "{row[state_column]}" in "{state_column}"; use {", ".join(State)}'
        )
    return Finding(probability, State(state_cell))


def _read_probability(row: Row, column: str) -> float | None:
    if not (cell := row.get(column)):
        return None
    with suppress(ValueError):
        if 0 <= (probability := float(cell.replace(",", "."))) <= 1:
            return probability
    raise row.create_error(f'"{cell}" in "{column}" is neither a state nor a probability from 0 to 1')
