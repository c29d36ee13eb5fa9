"""Escaping spreadsheet formulas."""

import pytest

from wetread.tables.formulas import escape_formula


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\tx", "\rx", "- no edema"])
def test_escape_formula_prefixes_formula(text):
    assert escape_formula(text) == "'" + text


@pytest.mark.parametrize("text", ["", "Clear lungs.", "a=b", "-1", "-0.25"])
def test_escape_formula_keeps_other_text(text):
    assert escape_formula(text) == text
