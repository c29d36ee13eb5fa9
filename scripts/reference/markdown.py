"""Convert Google-style docstrings and tables to Markdown."""

import re
from collections.abc import Iterable, Sequence

_SECTION_PATTERN = re.compile(
    r"^(Args|Attributes|Returns|Yields|Raises):\n((?:(?:    .*)?\n)+)", re.MULTILINE
)
_ENTRY_PATTERN = re.compile(r"^    ([\w*., ]+): (.*(?:\n        .*)*)", re.MULTILINE)


def format_page(title: str, blocks: Iterable[str]) -> str:
    """Return a page with a title, a note that it is generated, and the non-empty `blocks`."""
    note = "<!-- Generated from the code by `python -m scripts.reference`. Do not edit. -->"
    return "\n\n".join([f"# {title}", note, *filter(None, blocks)]) + "\n"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table, or an empty string if there are no rows."""
    lines = [[join_lines(cell).replace("|", "\\|") for cell in row] for row in rows]
    if not lines:
        return ""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines])


def join_lines(text: str) -> str:
    """Return `text` with each run of white space replaced by one space."""
    return " ".join(text.split())


def split_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """Return a docstring's text without its sections, and the body of each section by title."""
    docstring += "\n"
    return _SECTION_PATTERN.sub("", docstring).strip(), dict(_SECTION_PATTERN.findall(docstring))


def parse_entries(section: str) -> dict[str, str]:
    """Return the description of each name in the body of an Args, Attributes or Raises section."""
    return {name: join_lines(description) for name, description in _ENTRY_PATTERN.findall(section)}


def format_docstring(docstring: str) -> str:
    """Return a docstring's text, followed by its sections as a list."""
    text, sections = split_docstring(docstring)
    items = []
    for title, section in sections.items():
        if title in ("Returns", "Yields"):
            items.append(f"- {title}: {join_lines(section)}")
        else:
            prefix = "Raises " if title == "Raises" else ""
            items += [
                f"- {prefix}`{name}`: {description}" for name, description in parse_entries(section).items()
            ]
    return "\n\n".join(filter(None, [text, "\n".join(items)]))
