"""Word search."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.service.storage.studies.search import build_search_text, parse_query


def is_match(field, query):
    return all(f" {term}" in build_search_text([field]) for term in parse_query(query))


@pytest.mark.parametrize(
    ("field", "query"),
    [
        ("Østergaard^Søren", "ostergaard soren"),
        ("Ostergaard", "Østergaard"),
        ("O'Brien^Pat", "O\u2019Brien"),
        ("O\u2019Brien", "obrien"),
        ("O'Brien", "brien"),
        ("Smith Jones", "smith-jones"),
        ("Łukasz^Weiß", "lukasz WEISS"),
        ("Nu\u0301n\u0303ez", "núñez"),
        ("Nguyễn^Đức", "nguyen, duc"),
        ("Иванов", "иван"),
        ("王小明", "小明"),
        ("AB-0012345", "ab0012345"),
        ("AB0012345", "12345"),
    ],
)
def test_search_matches_spelling_variants(field, query):
    assert is_match(field, query)


@pytest.mark.parametrize(("field", "query"), [("Lung Opacity", "Ng"), ("P912345", "12345"), ("王", "汪")])
def test_search_ignores_word_interior_and_homophones(field, query):
    assert not is_match(field, query)


@given(st.text(), st.text(), st.text())
def test_search_finds_every_name_component(before, component, after):
    assert is_match(f"{before}^{component} {after}", component)
