import pytest

from fstrack.artifacts.csv import escape_formula


@pytest.mark.parametrize("text", ["+", "-", "++", "+/-", "=", "-1.5", "a=b"])
def test_escape_formula_keeps_literal(text):
    assert escape_formula(text) == text


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =A1", "\tA1", "-\n=A1"])
def test_escape_formula_prefixes_formula(text):
    assert escape_formula(text) == f"'{text}"
