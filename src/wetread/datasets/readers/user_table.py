"""A user's own table of images, with reports, captions, tags, concepts, labels, boxes or masks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wetread.datasets.example import Dataset, Example, ExampleImage, Marked, Split
from wetread.datasets.labels import get_binary_state
from wetread.datasets.masks import FileMask
from wetread.datasets.readers.cell_parsing import (
    is_missing,
    parse_list,
    parse_position,
    parse_sex,
    parse_split,
    parse_view,
    read_state,
)
from wetread.datasets.readers.notes import format_note
from wetread.datasets.readers.user_columns import PATH_NAMES, TableColumns, resolve_columns
from wetread.datasets.splits import split_by_patient
from wetread.imaging.age import parse_age
from wetread.language.labeler.sections import split_findings_and_impression
from wetread.observations import FINDINGS, OTHER_FINDINGS, State
from wetread.tables import Row, TableSource, normalize_column_name, read_table

NAME = "table"


def read_user_table(source: TableSource, seed: int, own_labels: Sequence[str] = ()) -> Dataset:
    """Read a table that has one row for each image.

    Args:
        source: The table.
        seed: Determines the split if the table gives none.
        own_labels: Label columns to read beside the standard ones.

    Returns:
        Every listed study. A study that is listed in two splits is two examples.

    Raises:
        InputError: If the table cannot be read, a cell is invalid, or the rows of a study disagree.
    """
    rows = list(read_table(source, (PATH_NAMES,)))
    columns = resolve_columns(rows, own_labels)
    rows_by_study: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if not (path_cell := columns.get_cell(row, "path")):
            raise row.create_error('the cell "path" is empty')
        rows_by_study[columns.get_cell(row, "id") or path_cell].append(row)

    has_split = any(columns.get_cell(row, "split") for row in rows)
    examples = []
    for study_id, study_rows in rows_by_study.items():
        if has_split:
            for split, split_rows in _group_by_split(study_id, study_rows, columns).items():
                examples.append(_build_example(study_id, split_rows, split, columns))
        else:
            examples.append(_build_example(study_id, study_rows, "train", columns))
    if not has_split:
        examples = split_by_patient(examples, seed)

    paths = (image.path for example in examples for image in example.images)
    missing_paths = {path for path in paths if not os.path.isfile(path)}  # noqa: PTH113 (never raises)
    texts = (example.findings or example.caption for example in examples if example.split == "train")
    return Dataset(
        NAME,
        tuple(
            replace(
                example, images=tuple(image for image in example.images if image.path not in missing_paths)
            )
            for example in examples
        ),
        columns.format_notes() + _format_value_notes(rows, columns),
        corpus=tuple(filter(None, texts)),
        missing_images=tuple(sorted(map(str, missing_paths))),
        unsplit=not has_split,
        ignored_columns=columns.ignored,
        renamed_columns=columns.renamed,
    )


def read_captions(source: TableSource) -> list[Example]:
    """Read the captions of a table that need not name any image.

    Raises:
        InputError: If the table cannot be read, or names an unknown split.
    """
    rows = list(read_table(source, ("caption",)))
    columns = resolve_columns(rows)
    examples = []
    for row in rows:
        example_id = columns.get_cell(row, "id") or columns.get_cell(row, "path") or f"line {row.line}"
        examples.append(
            Example(
                id=example_id,
                source=NAME,
                patient=columns.get_cell(row, "patient") or example_id,
                split=_read_split(row, columns) or "train",
                images=(),
                caption=row["caption"] or None,
                concepts=parse_list(columns.get_cell(row, "concepts")),
            )
        )
    return examples


def _build_example(study_id: str, rows: Sequence[Row], split: Split, columns: TableColumns) -> Example:
    def get_study_cell(field: str) -> str:
        """Any row of the study may give the value, and those that do must agree."""
        for column in columns.fields.get(field, ()):
            filled_rows = [row for row in rows if row.get(column)]
            for row in filled_rows:
                if row[column] != filled_rows[0][column]:
                    raise row.create_error(
                        f'the study "{study_id}" has another "{column}" on line {filled_rows[0].line}'
                    )
            if filled_rows:
                return filled_rows[0][column]
        return ""

    findings, impression = split_findings_and_impression(get_study_cell("report"))
    return Example(
        id=study_id,
        source=NAME,
        patient=get_study_cell("patient") or study_id,
        split=split,
        images=_read_images(rows, columns),
        findings=get_study_cell("findings") or findings or None,
        impression=get_study_cell("impression") or impression or None,
        labels=_read_study_labels(study_id, rows, columns),
        tags=parse_list(get_study_cell("tags")),
        caption=get_study_cell("caption") or None,
        concepts=parse_list(get_study_cell("concepts")),
        age=parse_age(get_study_cell("age")),
        sex=parse_sex(get_study_cell("sex")),
        position=parse_position(
            *(row.get(column) for row in rows for column in columns.fields.get("view", ()))
        ),
        metadata={
            column: cell for row in reversed(rows) for column in columns.names if (cell := row.get(column))
        },
    )


def _read_study_labels(study_id: str, rows: Sequence[Row], columns: TableColumns) -> dict[str, State]:
    labels: dict[str, State] = {}
    for row in rows:
        for name, column in columns.labels.items():
            state = read_state(row, column)
            if state is not State.NOT_ASSESSED and labels.setdefault(name, state) != state:
                raise row.create_error(
                    f'the study "{study_id}" has {name} as both {labels[name]} and {state}'
                )
    lesion_states = {labels.get("Mass"), labels.get("Nodule")}
    if lesion_states <= {State.PRESENT, State.ABSENT}:
        labels.setdefault("Lung Lesion", get_binary_state(State.PRESENT in lesion_states))
    return labels


def _read_images(rows: Sequence[Row], columns: TableColumns) -> tuple[ExampleImage, ...]:
    """An image may have several rows, such as one for each box."""
    images: dict[Path, ExampleImage] = {}
    for row in rows:
        path = row.get_path(columns.fields["path"][0])
        earlier = images.get(path, ExampleImage(path))
        images[path] = ExampleImage(
            path,
            parse_view(columns.get_cell(row, "view")) or earlier.view,
            (*earlier.boxes, *_iter_boxes(row, columns)),
            (*earlier.masks, *_iter_masks(row, columns)),
        )
    return tuple(images.values())


def _iter_boxes(row: Row, columns: TableColumns) -> Iterator[Marked]:
    """Parse a cell such as `Pneumothorax 0.1 0.05 0.4 0.3; Pleural Effusion 0.6 0.7 0.9 0.9`."""
    cell = columns.get_cell(row, "boxes")
    if is_missing(cell):
        return
    labels_by_key = {normalize_column_name(name): name for name in (*FINDINGS, *OTHER_FINDINGS)}
    labels_by_key |= {normalize_column_name(column): name for name, column in columns.labels.items()}
    for item in parse_list(cell):
        name, *numbers = item.rsplit(maxsplit=4)
        try:
            left, top, right, bottom = (float(number.rstrip(",").replace(",", ".")) for number in numbers)
        except ValueError:
            left = top = right = bottom = 0
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise row.create_error(
                f'the box "{item:.80}" must be a finding, then its left, top, right and bottom '
                "as fractions of the image from 0 to 1"
            )
        if label := labels_by_key.get(normalize_column_name(name)):
            yield Marked(label, (left, top, right, bottom))
        elif name not in row:  # otherwise it is of an own label that was not requested
            raise row.create_error(
                f'the box of "{name:.80}" is of no column, and of none of {", ".join(FINDINGS)}'
            )


def _iter_masks(row: Row, columns: TableColumns) -> Iterator[FileMask]:
    for label, column in columns.masks.items():
        if not is_missing(row.get(column)):
            path = row.get_path(column)
            if not os.path.isfile(path):  # noqa: PTH113 (never raises)
                raise row.create_error(
                    f'"{column}" must be empty or the path of a mask file; {path} is not a file'
                )
            yield FileMask(label, path)


def _read_split(row: Row, columns: TableColumns) -> Split | None:
    return parse_split(row, columns.fields["split"][0]) if columns.get_cell(row, "split") else None


def _group_by_split(study_id: str, rows: Sequence[Row], columns: TableColumns) -> dict[Split, list[Row]]:
    """A row without a split joins each group. More than one group is a leak, which the caller reports."""
    row_splits = [_read_split(row, columns) for row in rows]
    if not any(row_splits):
        raise rows[0].create_error(
            f'the study "{study_id}" has no split; give one to every study, or to none'
        )
    return {
        split: [row for row, row_split in zip(rows, row_splits, strict=True) if row_split in (None, split)]
        for split in row_splits
        if split
    }


def _format_value_notes(rows: Sequence[Row], columns: TableColumns) -> tuple[str, ...]:
    views = {columns.get_cell(row, "view") for row in rows}
    ages = {columns.get_cell(row, "age") for row in rows}
    unknown_views = sorted(view for view in views if not is_missing(view) and not parse_view(view))
    unknown_ages = sorted(age for age in ages if not is_missing(age) and parse_age(age) is None)
    return (
        *format_note("Views that are neither frontal nor lateral, taken as unknown", unknown_views),
        *format_note("Ages that are not understood, taken as unknown", unknown_ages),
    )
