"""Format the result of `check_data` for the terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wetread.datasets.validation.check import DataCheck, LabelCounts
from wetread.observations import OBSERVATIONS
from wetread.utils.progress import escape_control_characters

_MAX_LISTED_ITEMS = 10
_NAME_WIDTH = 32
_COLUMN_WIDTH = 16


def format_data_check(check: DataCheck) -> str:
    """Return the contents and the faults as text, with one column for each split."""
    lines = [*_format_contents(check), *_format_list("Notes", check.notes), *_format_faults(check)]
    return "\n".join(escape_control_characters(line).rstrip() for line in lines) + "\n"


def _format_contents(check: DataCheck) -> Iterator[str]:
    splits = list(check.splits.values())
    has_captions = any(split.captions for split in splits)
    yield f"Data: {check.credit or check.data}"
    yield ""
    yield _format_row("", check.splits)
    yield _format_row("studies", (split.studies for split in splits))
    yield _format_row(
        "patients or articles" if has_captions else "patients", (split.patients for split in splits)
    )
    yield _format_row("images", (split.images for split in splits))
    optional_rows = {f"  {view} view": [split.views[view] for split in splits] for view in splits[0].views}
    optional_rows["reports"] = [split.reports for split in splits]
    optional_rows["captions"] = [split.captions for split in splits]
    yield from (_format_row(name, counts) for name, counts in optional_rows.items() if any(counts))

    used_names = [name for split in splits for name in split.labels]
    if used_names:
        yield ""
        yield "Studies that are positive, of those with a label. Uncertain counts as positive."
        if any(split.reports for split in splits):
            yield "Where the data gives no label, wetread's labeler reads the report (model-labelled)."
        for name in dict.fromkeys((*OBSERVATIONS, *used_names)):
            if name in used_names:
                yield _format_row(name, (_format_prevalence(split.labels.get(name)) for split in splits))
    yield from _format_most_common("concepts", [split.concepts for split in splits], check.concept_names)
    yield from _format_most_common("tags", [split.tags for split in splits], {})


def _format_faults(check: DataCheck) -> Iterator[str]:
    yield from _format_list("Missing images", check.missing_images)
    yield from _format_list("Studies with no image", check.studies_without_images)
    unreadable = [f"{path}: {cause}" for path, cause in check.unreadable_images.items()]
    yield from _format_list("Unreadable images", unreadable)
    for kind in dict.fromkeys(leak.kind for leak in check.leaks):
        yield from _format_list(f"Leaks by {kind}", [str(leak) for leak in check.leaks if leak.kind == kind])
    duplicates = [
        f"{duplicate.image} ({duplicate.split}) is {duplicate.other_image} ({duplicate.other_split})"
        for duplicate in check.duplicates
    ]
    yield from _format_list("Duplicate images that cross a split", duplicates)
    yield ""
    if not any(split.studies for split in check.splits.values()):
        yield "No study has an image."
    elif not check.ok:
        yield "Faults found."
    elif check.ignored_columns:
        yield "No faults found in the columns that were read. The notes name those that were ignored."
    else:
        yield "No faults found."
    if not check.decoded:
        yield "Images were not decoded, so damaged files and resized copies were not looked for."


def _format_most_common(
    kind: str, counts_by_split: Sequence[Mapping[str, int]], names: Mapping[str, str]
) -> Iterator[str]:
    if totals := sum(map(Counter, counts_by_split), Counter[str]()):
        yield ""
        yield f"Studies with each of the most common {kind}, of {len(totals):,}"
        for key, _ in totals.most_common(_MAX_LISTED_ITEMS):
            yield _format_row(
                f"{key} {names.get(key, '')}", (counts.get(key, 0) for counts in counts_by_split)
            )


def _format_list(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield ""
        yield f"{title}: {len(items):,}"
        yield from (f"  {item}" for item in items[:_MAX_LISTED_ITEMS])
        if len(items) > _MAX_LISTED_ITEMS:
            yield f"  and {len(items) - _MAX_LISTED_ITEMS:,} more; --format json lists all"


def _format_prevalence(counts: LabelCounts | None) -> str:
    if counts is None:
        return "-"
    positive_count = counts.present + counts.uncertain
    return f"{positive_count:,} {positive_count / (positive_count + counts.absent):>6.1%}"


def _format_row(name: str, cells: Iterable[int | str]) -> str:
    texts = (cell if isinstance(cell, str) else f"{cell:,}" for cell in cells)
    return f"{name:<{_NAME_WIDTH}.{_NAME_WIDTH}}" + "".join(f"{text:>{_COLUMN_WIDTH}}" for text in texts)
