"""Parse and format a patient's age, for DICOM headers and tables alike."""

import re
import unicodedata

MAX_AGE_YEARS = 120  # a greater age is a placeholder or a typing error
DAYS_PER_YEAR = 365.25

_YEARS_PER_UNIT = {"M": 1 / 12, "W": 7 / DAYS_PER_YEAR, "D": 1 / DAYS_PER_YEAR}
_AGE_PATTERN = re.compile(
    r"(?:[<>~]|[A-Z]+[.:]? )? *"  # a prefix such as "about"
    r"(?P<number>\d+(?:[.,]\d+)?(?:E[+-]?\d+)?)(?:\+|-\d+)?[ -]*(?:(?P<unit>[A-Z]).*)?"
)


def parse_age(text: str) -> float | None:
    """Parse an age such as `58`, `90+`, `6 months` or DICOM's `058Y`.

    Args:
        text: A number, optionally with a unit. Of a range such as `40-49`, the lower bound counts.

    Returns:
        The age in years, or None if `text` is not an age or exceeds `MAX_AGE_YEARS`.
    """
    match = _AGE_PATTERN.fullmatch(unicodedata.normalize("NFKC", text).strip().upper())
    if not match:
        return None
    years = float(match["number"].replace(",", ".")) * _YEARS_PER_UNIT.get(match["unit"], 1)
    return years if years <= MAX_AGE_YEARS else None


def format_age(years: float) -> str:
    """Return an age in days under one month, in months under two years, and else in years: `45 y`."""
    months = int(round(years * 12, 6))
    if months < 1:
        return f"{round(years * DAYS_PER_YEAR)} d"
    return f"{months} mo" if months < 24 else f"{months // 12} y"
