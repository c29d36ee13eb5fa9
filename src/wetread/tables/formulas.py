"""Keep text in the CSV that wetread writes from running as a spreadsheet formula."""

import re


def escape_formula(text: str) -> str:
    """Return `text`, prefixed with an apostrophe if a spreadsheet would evaluate it. Numbers are kept."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not re.fullmatch(r"[+-]\d+(\.\d+)?", text) else text
