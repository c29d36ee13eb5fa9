"""Parsing and formatting ages."""

import pytest

from wetread.imaging.age import format_age, parse_age


@pytest.mark.parametrize(
    ("text", "years"),
    [
        ("4y 3m", 4),
        ("4-year-old", 4),
        ("<1", 1),
        ("about 4.5", 4.5),
        ("\uff14", 4),
        ("40-49", 40),
        ("018M", 1.5),
        ("121", None),
        ("12/04/1961", None),
    ],
)
def test_parse_age_returns_years(text, years):
    assert parse_age(text) == pytest.approx(years)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("045Y", "45 y"), ("007M", "7 mo"), ("024M", "2 y"), ("002W", "14 d"), ("64.9", "64 y")],
)
def test_format_age_selects_unit(text, expected):
    assert format_age(parse_age(text)) == expected
