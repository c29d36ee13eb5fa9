"""Read a manifest: a table that groups image files into studies."""

import os
from collections import defaultdict

from wetread.errors import InputError
from wetread.imaging.age import parse_age
from wetread.imaging.studies.grouping import Study, find_images, is_remote_path, scan_file
from wetread.tables import read_table

_REQUIRED_COLUMNS = ("id", "path")
AGE_COLUMNS = ("age", "patient age", "patient's age", "age years", "age (years)")


def read_manifest(path: str | os.PathLike[str]) -> list[Study]:
    """Read the studies of a manifest.

    Args:
        path: A table with the columns `id` and `path`, and optionally `age`. Rows with one `id` are one
            study. A path is relative to the table, and may be a directory or a URL.

    Returns:
        The studies, in the order of their first rows. Of several ages, a study has the lowest.

    Raises:
        InputError: If the table cannot be read, has no rows, or has an empty `id` or `path`.
    """
    paths_by_id: dict[str, list[str]] = defaultdict(list)
    ages_by_id: dict[str, list[float]] = defaultdict(list)
    for row in read_table(path, required=_REQUIRED_COLUMNS):
        for column in _REQUIRED_COLUMNS:
            if not row[column]:
                raise row.create_error(f'"{column}" is empty')
        image_path = row["path"] if is_remote_path(row["path"]) else str(row.get_path("path"))
        if os.path.isdir(image_path):  # noqa: PTH112 (never raises)
            paths_by_id[row["id"]] += [file for file, _ in find_images([image_path], scan_file)]
        else:
            paths_by_id[row["id"]].append(image_path)
        ages = (parse_age(row.get(column)) for column in AGE_COLUMNS)
        ages_by_id[row["id"]] += [age for age in ages if age is not None]
    if not paths_by_id:
        raise InputError(path, "lists no images")
    return [
        Study(study_id, tuple(dict.fromkeys(paths)), min(ages_by_id[study_id], default=None))
        for study_id, paths in paths_by_id.items()
    ]
