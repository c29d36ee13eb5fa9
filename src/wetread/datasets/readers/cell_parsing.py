"""Parse the cells of a data set's tables."""

import functools
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress

from wetread.datasets.example import SPLIT_NAMES, Position, Sex, Split, View
from wetread.observations import OBSERVATIONS, State
from wetread.records.heatmaps import Box
from wetread.tables import Row

# How R, pandas, SQL and Excel write a missing value.
_MISSING_VALUES = frozenset({"", "na", "n/a", "nan", "<na>", "null", "#n/a"})
_STATES = {
    **dict.fromkeys(("1", "present", "positive", "yes", "y", "true"), State.PRESENT),
    **dict.fromkeys(("0", "absent", "negative", "no", "n", "false"), State.ABSENT),
    **dict.fromkeys(("-1", "uncertain"), State.UNCERTAIN),
    "not assessed": State.NOT_ASSESSED,
}
_POSITIONS: Mapping[str, Position] = {
    "pa": "PA",
    "postero-anterior": "PA",
    "ap": "AP",
    "antero-posterior": "AP",
}
_FRONTAL_NAMES = ("frontal", *_POSITIONS)
_LATERAL_NAMES = ("lateral", "left lateral", "right lateral", "lat", "ll", "rl")
_SEXES: Mapping[str, Sex] = {"f": "F", "female": "F", "m": "M", "male": "M"}
_ZERO_FRACTION_PATTERN = re.compile(r"(?<=\d)(?:[.,]0+)?(?:e[+-]?0+)?$")
_QUOTED_PATTERN = re.compile(r"'[^']*'" r'|"[^"]*"')
_PYTHON_LIST_PATTERN = re.compile(rf"[\[({{]\s*(?:(?:{_QUOTED_PATTERN.pattern})[,\s]*)*[\])}}]|set\(\)")


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty, or holds a marker such as `NA` or `NaN`."""
    return cell.lower() in _MISSING_VALUES


@functools.lru_cache(maxsize=256)
def parse_state(cell: str) -> State | None:
    """Return the state of a code such as `1`, `0.0`, `-1.000e+00` or `yes`, or None if it is unknown."""
    code = cell.lower().replace("\N{MINUS SIGN}", "-")
    return _STATES.get(_ZERO_FRACTION_PATTERN.sub("", code))


def read_state(row: Row, column: str, default: State = State.NOT_ASSESSED) -> State:
    """Return the state in a cell, or `default` if the value or the column is missing.

    Raises:
        InputError: If the cell holds an unknown code.
    """
    cell = row.get(column)
    state = default if is_missing(cell) else parse_state(cell)
    if state is None:
        raise row.create_error(
            f'unknown code "{cell:.80}" for {column}; '
            "use 1, 0, -1, present, absent, uncertain or an empty cell"
        )
    return state


def read_labels(row: Row) -> Mapping[str, State]:
    """Return the states in a row's observation columns. A missing value is masked.

    Raises:
        InputError: If a cell holds an unknown code.
    """
    return _build_labels(tuple(read_state(row, name) for name in OBSERVATIONS))


def read_report_labels(row: Row) -> Mapping[str, State]:
    """Return the states that a labeler extracted from a report. A missing value is unmentioned, so absent.

    Raises:
        InputError: If a cell holds an unknown code.
    """
    return _build_labels(tuple(read_state(row, name, State.ABSENT) for name in OBSERVATIONS))


@functools.lru_cache(maxsize=2**15)  # equal rows share one mapping, which saves 100 MB on MIMIC-CXR
def _build_labels(states: tuple[State, ...]) -> Mapping[str, State]:
    return {
        name: state
        for name, state in zip(OBSERVATIONS, states, strict=True)
        if state is not State.NOT_ASSESSED
    }


def parse_list(cell: str) -> tuple[str, ...]:
    """Return the distinct items of a list that is joined by `;`, or written as `['a', 'b']` by pandas."""
    if _PYTHON_LIST_PATTERN.fullmatch(cell):
        items = [quoted[1:-1] for quoted in _QUOTED_PATTERN.findall(cell)]
    else:
        items = cell.split(";")
    return tuple(dict.fromkeys(filter(None, (" ".join(item.split()) for item in items))))


def parse_split(row: Row, column: str = "split") -> Split:
    """Return the split in a cell.

    Raises:
        InputError: If the cell is not the name of a split.
    """
    split = SPLIT_NAMES.get(row[column].lower())
    if split is None:
        raise row.create_error(f'unknown split "{row[column]}"; use train, val or test')
    return split


def parse_view(cell: str) -> View | None:
    """Return the view that a cell such as `PA` or `LL` names, or None."""
    if _normalize_code(cell) in _FRONTAL_NAMES:
        return "frontal"
    return "lateral" if _normalize_code(cell) in _LATERAL_NAMES else None


def parse_position(*cells: str) -> Position | None:
    """Return the first projection, AP or PA, that any of `cells` names."""
    return next((_POSITIONS[code] for code in map(_normalize_code, cells) if code in _POSITIONS), None)


def parse_sex(cell: str) -> Sex | None:
    """Return the sex that a cell names, or None."""
    return _SEXES.get(_normalize_code(cell))


def parse_number(row: Row, column: str) -> float:
    """Return a cell as a finite number. A decimal comma is accepted.

    Raises:
        InputError: If the cell is not a number.
    """
    with suppress(ValueError):
        if math.isfinite(number := float(row[column].replace(",", "."))):
            return number
    raise row.create_error(f'column "{column}" must be a number; got "{row[column]:.40}"')


def parse_pixel_box(row: Row, columns: Sequence[str], image_size: int) -> Box:
    """Return a box as fractions, from the `columns` of its left, top, width and height in pixels.

    Raises:
        InputError: If a cell is not a number.
    """
    left, top, width, height = (parse_number(row, column) / image_size for column in columns)
    return left, top, min(left + width, 1), min(top + height, 1)


def _normalize_code(cell: str) -> str:
    """Fold case and full-width letters, and drop periods, as in `P.A.`."""
    return unicodedata.normalize("NFKC", cell).lower().replace(".", "")
