"""Score any system's output against references, joined by ID."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard, get_args

from wetread.datasets import Dataset
from wetread.datasets.example import resolve_split_name
from wetread.datasets.loader import read_unchecked_dataset
from wetread.datasets.readers.image_index import ImageIndex
from wetread.errors import InputError, WetreadError
from wetread.evaluation.inputs import finding_tables, in_memory
from wetread.evaluation.inputs.keyed_values import KeyedValues, Kind, align_ids
from wetread.evaluation.inputs.references import (
    References,
    ScoringOptions,
    build_references,
    get_corpus,
    index_examples,
)
from wetread.evaluation.inputs.selection import ALL_SPLITS, select_split
from wetread.evaluation.inputs.tables import (
    VALUE_COLUMNS,
    StudyTable,
    read_cell_value,
    read_corpus,
    read_study_table,
)
from wetread.evaluation.results import Evaluation
from wetread.evaluation.scorers.baselines import Systems, check_comparable, make_names_unique
from wetread.evaluation.scorers.chest.findings import DEFAULT_SPECIFICITY
from wetread.evaluation.scorers.chest.labelers import ReportLabeler
from wetread.inference.backends.devices import check_device
from wetread.metrics.classification.probabilities import check_specificity
from wetread.metrics.intervals import DEFAULT_SAMPLE_COUNT
from wetread.tables import TableSource, get_table_name
from wetread.tables.reader import has_columns

Source = TableSource | Mapping[str, Any] | Sequence[Any]
"""A table file, a DataFrame, values by ID, or a list of values."""

TEXT_KINDS = ("reports", "captions")


def score(
    kind: Kind,
    predictions: Source,
    references: Source,
    *,
    against: Source | None = None,
    corpus: TableSource | Sequence[Any] | None = None,
    split: str | None = None,
    protocol: str | None = None,
    labels: Source | None = None,
    labeler: str | None = None,
    phrases: str | os.PathLike[str] | None = None,
    metrics: Sequence[str] = (),
    manual: Source | None = None,
    leave_out: Sequence[str] = (),
    images: str | os.PathLike[str] | None = None,
    column: str | None = None,
    id_column: str = "id",
    reference_column: str | None = None,
    reference_id_column: str | None = None,
    by: str | Sequence[str] = (),
    specificity: float = DEFAULT_SPECIFICITY,
    samples: int = DEFAULT_SAMPLE_COUNT,
    device: str = "auto",
    processes: bool = False,
) -> Evaluation:
    """Score any system's reports, captions, concepts, tags or findings.

    Args:
        kind: What to score.
        predictions: A table file, a DataFrame, a dict or Series by ID, or a list.
        references: The same, or the directory of a data set.
        against: Another system's predictions; or for several systems, a list of tables or a dict of tables
            by name.
        corpus: The training data, for the constant baseline and the r2gen protocol.
        split: The references' split. By default test for a data set, and every row of a table.
        protocol: "plain", "r2gen" or "imageclef". By default "imageclef" for captions and otherwise "plain".
        labels: The 14 labels of each reference report, in place of the labeler's.
        labeler: "wetread", "chexbert" or "chexbert=CHECKPOINT".
        phrases: A TOML file of additional phrases for wetread's labeler.
        metrics: Model-based metrics, each NAME or NAME=MODEL.
        manual: Each image's manually validated concepts.
        leave_out: CUIs, or "modalities". Adds a micro F1 without them.
        images: A directory of images that are named by ID.
        column: The column to score.
        id_column: The ID column.
        reference_column: `column`, if it differs in the references.
        reference_id_column: `id_column`, if it differs in the references.
        by: Columns of the references whose subgroups are scored too.
        specificity: The specificity at which each finding's sensitivity is given.
        samples: The number of bootstrap samples. 0 gives no intervals.
        device: Where model-based metrics run.
        processes: Whether to label thousands of reports on every core. The calling script then needs an
            `if __name__ == "__main__"` guard.

    Returns:
        An evaluation with the one part `kind`.

    Raises:
        WetreadError: If an option is invalid or does not apply to `kind`.
        InputError: If an input cannot be read, or its IDs do not match the references'.
    """
    if kind not in get_args(Kind):
        raise WetreadError(f'cannot score "{kind}"; use {", ".join(get_args(Kind))}')
    _check_options(kind, TEXT_KINDS, protocol=protocol, metric=metrics or None)
    _check_options(kind, ("reports",), labels=labels, labeler=labeler, phrases=phrases)
    _check_options(kind, ("concepts",), manual=manual, leave_out=leave_out or None)
    _check_options(kind, (*TEXT_KINDS, "concepts", "tags"), corpus=corpus, column=column or reference_column)
    check_specificity(specificity)
    check_device(device)
    id_columns = tuple(dict.fromkeys((id_column, "id")))
    reference_id_columns = (reference_id_column, *id_columns) if reference_id_column else id_columns
    reader = _InputReader(kind, column, id_columns, reference_column, reference_id_columns)

    sources = [reader.open_predictions(predictions, "predictions")]
    sources += [reader.open_predictions(source, "against", name) for name, source in _list_systems(against)]
    truth, label_columns = reader.read_references(
        references, sources[0], split, [by] if isinstance(by, str) else by
    )
    ids = truth.ids
    if not ids:
        raise InputError(truth.truth.name, f"has no {kind}")
    if len(sources) > 1:
        check_comparable(len(ids), samples)
    first, *others = (
        align_ids(reader.read_predictions(source, truth.truth, label_columns), truth.truth, ids)
        for source in sources
    )

    image_paths = {
        **first.images,
        **truth.truth.images,
        **(_find_images(Path(images), ids) if images else {}),
    }
    truth = replace(truth, truth=replace(truth.truth, images=image_paths))
    if labels is not None:
        truth = replace(
            truth, labels=align_ids(reader.read_labels(labels), truth.truth, ids, allow_extra=True)
        )
    if manual is not None:
        truth = replace(
            truth, manual=align_ids(reader.read_manual(manual), truth.truth, ids, allow_extra=True)
        )
    if corpus is not None:
        truth = reader.add_corpus(truth, corpus)

    _, *other_names = make_names_unique([first.name, *(other.name for other in others)])
    systems = Systems(
        [first.values[study_id] for study_id in ids],
        {
            name: [other.values[study_id] for study_id in ids]
            for name, other in zip(other_names, others, strict=True)
        },
    )
    options = ScoringOptions(
        protocol=protocol,
        labeler=ReportLabeler(labeler, phrases, use_processes=processes, device=device)
        if kind == "reports"
        else None,
        metrics=metrics,
        leave_out=leave_out,
        specificity=specificity,
        sample_count=samples,
        device=device,
    )
    about = {"predictions": first.name, "references": truth.truth.name}
    if others:
        about["against"] = ", ".join(other_names)
    if (row_count := len(truth.truth.values)) > len(ids):
        about["left out"] = f"{row_count - len(ids):,} of {row_count:,} rows, which have no reference"
    return Evaluation(about, {kind: truth.score(systems, options)})


@dataclass(frozen=True)
class _InputReader:
    """Reads each input of `score` from a table, a data set or Python values."""

    kind: Kind
    column: str | None
    id_columns: Sequence[str]
    reference_column: str | None
    reference_id_columns: Sequence[str]

    @property
    def section(self) -> str | None:
        """The section of a data set's reports that the column stands for, if any."""
        name = (self.reference_column or self.column or "").lower().removeprefix("report.")
        return name if self.kind == "reports" and name in ("findings", "impression") else None

    def open_predictions(
        self, source: Source, parameter: str, name: str | None = None
    ) -> StudyTable | KeyedValues:
        """A table is not parsed yet, since its findings depend on the references' labels."""
        if not _is_table(source):
            return in_memory.convert_values(
                source, parameter, in_memory.get_converter(self.kind, is_reference=False)
            )
        table = read_study_table(source, self.id_columns, self.column or VALUE_COLUMNS[self.kind][0])
        return replace(
            table, name=name or (table.name if isinstance(source, str | os.PathLike) else parameter)
        )

    def read_predictions(
        self, source: StudyTable | KeyedValues, truth: KeyedValues, label_columns: Mapping[str, str]
    ) -> KeyedValues:
        if isinstance(source, KeyedValues):
            if self.kind == "findings":
                in_memory.check_finding_names(source, truth)
            return source
        if self.kind == "findings":
            return finding_tables.read_predicted_findings(source, label_columns)
        return source.extract_values(lambda row: read_cell_value(row, self.kind, self.column, "--column"))

    def read_references(
        self, source: Source, predictions: StudyTable | KeyedValues, split: str | None, by: Sequence[str]
    ) -> tuple[References, Mapping[str, str]]:
        """Return the references, and for findings the column of each of their labels."""
        if dataset := _read_dataset_directory(source):
            references = self._read_dataset_references(dataset, str(source), split or "test", by)
        elif _is_table(source):
            return self._read_table_references(source, predictions, split, by)
        elif by:
            raise WetreadError("--by needs references that have columns: a table, a DataFrame or a data set")
        else:
            convert = in_memory.get_converter(self.kind, is_reference=True)
            references = References(self.kind, in_memory.convert_values(source, "references", convert))
        names = _list_finding_names(references.truth) if self.kind == "findings" else ()
        return references, {name: name for name in names}

    def read_labels(self, source: Source) -> KeyedValues:
        if not _is_table(source):
            return in_memory.convert_values(source, "labels", in_memory.convert_report_labels)
        return finding_tables.read_report_labels(
            read_study_table(source, self.reference_id_columns, is_reference=True)
        )

    def read_manual(self, source: Source) -> KeyedValues:
        if not _is_table(source):
            return in_memory.convert_values(
                source, "manual", in_memory.get_converter(self.kind, is_reference=True)
            )
        table = read_study_table(
            source, self.reference_id_columns, VALUE_COLUMNS[self.kind][0], is_reference=True
        )
        return table.extract_values(lambda row: read_cell_value(row, self.kind, None, "--reference-column"))

    def add_corpus(self, references: References, corpus: TableSource | Sequence[Any]) -> References:
        if not _is_table(corpus):
            convert = in_memory.get_converter(self.kind, is_reference=True)
            values = in_memory.convert_values(list(corpus), "corpus", convert).values  # type: ignore[arg-type]
            return replace(references, corpus=[value for value in values.values() if value not in (None, "")])
        if dataset := _read_dataset_directory(corpus):
            references = replace(
                references,
                corpus=get_corpus(dataset, self.kind, self.section),
                concept_names=references.concept_names or dataset.concept_names,
            )
        else:
            references = replace(
                references, corpus=read_corpus(corpus, self.kind, self.reference_column or self.column)
            )
        if not any(references.corpus):
            raise InputError(get_table_name(corpus), f"has no training {self.kind}")
        return references

    def _read_dataset_references(
        self, dataset: Dataset, name: str, split: str, by: Sequence[str]
    ) -> References:
        if self.reference_column and not self.section:
            raise InputError(name, "is a data set, so --reference-column must be findings or impression")
        index = index_examples(select_split(dataset, name, split), f"the {split} split of {name}", by)
        return build_references(dataset, index, self.kind, self.section)

    def _read_table_references(
        self, source: TableSource, predictions: StudyTable | KeyedValues, split: str | None, by: Sequence[str]
    ) -> tuple[References, Mapping[str, str]]:
        column = self.reference_column
        if not column and self.column:
            has_column = has_columns(source, self.column) or has_columns(source, f"report.{self.column}")
            column = self.column if has_column else None
        table = read_study_table(
            source,
            self.reference_id_columns,
            column or VALUE_COLUMNS[self.kind][0],
            is_reference=True,
            split=resolve_split_name(split) if split and split != ALL_SPLITS else None,
        )
        label_columns = {}
        if self.kind == "findings":
            names = (
                predictions.columns.names
                if isinstance(predictions, StudyTable)
                else _list_finding_names(predictions)
            )
            excluded = {name.casefold() for name in (*by, *self.reference_id_columns)}
            names = [name for name in names if name.casefold() not in excluded]
            label_columns = finding_tables.find_label_columns(table, names)
            values = finding_tables.read_reference_findings(table, label_columns)
        else:
            values = table.extract_values(
                lambda row: read_cell_value(row, self.kind, column, "--reference-column")
            )
        return References(self.kind, table.add_groups(values, by)), label_columns


def _check_options(kind: Kind, supported_kinds: Sequence[str], **options: object) -> None:
    """Raise `WetreadError` if one of `options` is given and `kind` is not among `supported_kinds`."""
    if kind not in supported_kinds and (
        names := [name for name, value in options.items() if value is not None]
    ):
        raise WetreadError(
            f"--{names[0].replace('_', '-')} is for {', '.join(supported_kinds)}, not for {kind}"
        )


def _is_table(source: object) -> TypeGuard[TableSource]:
    return isinstance(source, str | os.PathLike) or hasattr(source, "itertuples")


def _list_systems(against: Any) -> list[tuple[str | None, Source]]:
    """Return each system in `against`, with its name if it has one.

    A list or a dict holds several systems if its items are tables. Otherwise it is one system's values.
    """

    def are_tables(items: Iterable[object]) -> bool:
        # A str is a table only if it names a file, since it may also be one report.
        return all(os.path.isfile(item) if isinstance(item, str) else _is_table(item) for item in items)  # noqa: PTH113

    if against is None:
        return []
    if isinstance(against, Mapping) and are_tables(against.values()):
        return [(str(name), table) for name, table in against.items()]
    if isinstance(against, list | tuple) and are_tables(against):
        return [(None, table) for table in against]
    return [(None, against)]


def _list_finding_names(source: KeyedValues) -> list[str]:
    return list(dict.fromkeys(name for findings in source.values.values() for name in findings or ()))


def _read_dataset_directory(source: object) -> Dataset | None:
    """Read a public set, given its directory or R2Gen's file in it. Its images need not exist."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    directory = path.parent if path.name == "annotation.json" and path.is_file() else path
    return read_unchecked_dataset(directory, seed=0) if directory.is_dir() else None


def _find_images(directory: Path, ids: Sequence[str]) -> dict[str, tuple[str, ...]]:
    if not directory.is_dir():
        raise InputError(directory, "is not a directory of images")
    index = ImageIndex(directory)
    return {study_id: (path,) for study_id in ids if (path := index.get_path(study_id))}
