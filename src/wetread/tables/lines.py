"""Read the lines of a text table, and the unquoted two-column formats that publishers use."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path

from wetread.errors import InputError
from wetread.tables.header import normalize_column_name
from wetread.tables.row import Row, build_row

MARKDOWN_FENCE = "```"  # ends a table that was copied from Markdown
MAX_LINE_LENGTH = 16_000_000
MAX_TABLE_BYTES = 2_000_000_000  # after decompression

_MAX_LINE_COUNT = 20_000_000
_BLOCK_BYTES = 2**20


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, with their line ends. A name that ends in `.gz` means gzip.

    Raises:
        InputError: If the file cannot be read or decoded. One that exceeds the size limits is refused before
            its first line.
    """
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if path.is_file():  # a pipe can be read only once
            with open_file(path, "rb") as file:
                _check_table_size(path, iter(lambda: file.read(_BLOCK_BYTES), b""))
        with open_file(path, "rt", encoding="utf-8-sig", newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(
                        path, f"line {number}: has over {MAX_LINE_LENGTH:,} characters, the limit"
                    )
                yield line
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(path, f"is damaged or truncated, or is not gzip ({error})") from None
    except UnicodeDecodeError:
        raise InputError(path, 'is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in Excel)') from None
    except OSError as error:
        raise InputError.from_os_error(path, error) from None


def read_pairs(path: Path, names: tuple[str, str], separator: str) -> Iterator[Row]:
    """Read an unquoted table of two columns, whose header is optional. A title is skipped.

    Args:
        path: The table.
        names: The names of the two columns.
        separator: What separates them.

    Yields:
        The nonempty rows.

    Raises:
        InputError: If the file cannot be read, or its header has more than two columns.
    """
    keys = [normalize_column_name(name) for name in names]
    numbered_lines = enumerate(read_lines(path), 1)
    for number, line in dropwhile(lambda item: not is_pair_line(item[1], separator), numbered_lines):
        first, _, second = map(str.strip, line.rstrip().rstrip(separator).partition(separator))
        is_header = normalize_column_name(first) == keys[0]
        if is_header and separator in second:
            raise InputError(path, f"has columns split by {separator}; save it as CSV")
        if not is_header and (first or second) and first != MARKDOWN_FENCE:
            yield build_row(path, number, names, keys, (first, second))


def is_pair_line(line: str, separator: str) -> bool:
    """Return whether `line` starts with a name and `separator`, and so is not a line of CSV or JSON."""
    name, found_separator, _ = line.strip().partition(separator)
    return bool(found_separator and re.fullmatch(r'[^,;="{\x00-\x1f]+', name))


def read_keyed_lines(path: Path) -> dict[str, str]:
    """Read a list without a header or quoting, in which each line is a key, a tab and any text.

    A line of several words without a tab continues the text above it.

    Returns:
        The texts by key.

    Raises:
        InputError: If the file cannot be read, starts without a key, or repeats a key with another text.
    """
    texts: dict[str, str] = {}
    last_key = None
    for number, line in enumerate(read_lines(path), 1):
        key, tab, text = line.partition("\t")
        key, text = key.strip(), text.strip()
        if not key:
            continue
        if tab or " " not in key:
            if texts.setdefault(key, text) != text:
                raise InputError(path, f'line {number}: "{key}" is repeated')
            last_key = key
        elif last_key is None:
            raise InputError(path, f"line {number}: there is no tab between the name and its text")
        else:
            texts[last_key] += f" {key}"
    return texts


def _check_table_size(path: Path, blocks: Iterable[bytes]) -> None:
    stored_size, size, line_count = path.stat().st_size, 0, 0
    for block in blocks:
        size += len(block)
        line_count += block.count(b"\n") or block.count(b"\r")
        if max(stored_size, size) > MAX_TABLE_BYTES or line_count > _MAX_LINE_COUNT:
            limits = f"{MAX_TABLE_BYTES / 1e9:g} GB or {_MAX_LINE_COUNT:,} lines"
            raise InputError(path, f"has over {limits}, the limits of a table; split it")
