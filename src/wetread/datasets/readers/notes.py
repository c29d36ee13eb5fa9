"""Notes that tell the user what a reader skipped."""

from collections.abc import Sequence

_MAX_LISTED_NAMES = 3


def format_note(description: str, names: Sequence[str]) -> tuple[str, ...]:
    """Return one note that counts `names` and lists the first few, or no note if `names` is empty."""
    return (f"{description}: {len(names):,} ({format_first_names(names)})",) if names else ()


def format_first_names(names: Sequence[str]) -> str:
    """Return the first few `names`, with an ellipsis if there are more."""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (", ..." if len(names) > _MAX_LISTED_NAMES else "")
