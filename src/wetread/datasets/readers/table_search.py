"""Find a data set's tables, which extracting an archive often leaves one or two directories down."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from wetread.errors import InputError
from wetread.tables.reader import has_columns

_DEPTH_PATTERNS = ("", "*/", "*/*/")


def iter_matches_by_depth(
    directory: Path, patterns: Sequence[str], columns: Sequence[str] = ()
) -> Iterator[list[Path]]:
    """Search `directory` breadth first, one depth at a time.

    Args:
        directory: The directory to search. Hidden files are skipped.
        patterns: Glob patterns. Each also matches a gzipped file.
        columns: Columns that a matching file must have.

    Yields:
        The sorted matches at each depth.
    """
    for depth_pattern in _DEPTH_PATTERNS:
        globs = [depth_pattern + pattern + suffix for pattern in patterns for suffix in ("", ".gz")]
        paths = (path for glob in globs for path in directory.glob(glob))
        visible_paths = (path for path in paths if not _is_hidden(path.relative_to(directory)))
        yield sorted(path for path in visible_paths if not columns or has_columns(path, *columns))


def find_table(directory: Path, *patterns: str) -> Path | None:
    """Return the match nearest to the top of `directory`. Of several in one directory, the last by name.

    Raises:
        InputError: If two directories at that depth hold a match.
    """
    for paths in iter_matches_by_depth(directory, patterns):
        if len({path.parent for path in paths}) > 1:
            first, last = paths[0].relative_to(directory), paths[-1].relative_to(directory)
            raise InputError(directory, f"holds both {first} and {last}; give the directory of one of them")
        if paths:
            return paths[-1]
    return None


def find_first_table(directory: Path, *patterns: str) -> Path | None:
    """Return the match of the first of `patterns` that has one.

    Raises:
        InputError: As `find_table` does.
    """
    return next(filter(None, (find_table(directory, pattern) for pattern in patterns)), None)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
