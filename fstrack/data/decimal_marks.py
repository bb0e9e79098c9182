"""Resolve numbers such as 3.125 in inference data, whose two interpretations differ by a factor of 1,000."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fstrack.data.numbers import detect_decimal_mark, parse_number
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column

MAX_MAGNITUDE_FACTOR = 10


@dataclass(frozen=True)
class DecimalEvidence:
    """What the values of one column imply about its decimal mark."""

    ambiguous_text: str | None  # an example
    text_mark: str | None  # required by unambiguous values, such as 0.5
    range_mark: str | None  # the only mark that puts the ambiguous values near the training range


def collect_decimal_evidence(column: Column, values: Iterable[object]) -> DecimalEvidence:
    """Inspect the distinct raw `values` of the numeric `column`."""
    texts = [value.strip() for value in values if isinstance(value, str) and ("." in value or "," in value)]
    if text_mark := detect_decimal_mark(texts, column.unit):
        return DecimalEvidence(None, text_mark, None)
    parsed = {mark: np.abs([parse_number(text, mark, column.unit) for text in texts]) for mark in ".,"}
    ambiguous = np.flatnonzero((parsed["."] != parsed[","]) & ~np.isnan(parsed["."]))
    if not len(ambiguous):
        return DecimalEvidence(None, None, None)
    marks = [mark for mark, magnitudes in parsed.items() if _is_plausible(magnitudes[ambiguous], column)]
    return DecimalEvidence(texts[ambiguous[0]], None, marks[0] if len(marks) == 1 else None)


def resolve_decimal_marks(evidence: Mapping[Column, DecimalEvidence], separator: str | None) -> dict[str, str]:
    """Return the decimal mark by column name, for the columns of a file that need one; raise if it is ambiguous."""
    file_marks = {item.text_mark or item.range_mark for item in evidence.values()} - {None}
    file_mark = file_marks.pop() if len(file_marks) == 1 else None
    marks = {}
    for column, item in evidence.items():
        if item.text_mark:
            marks[column.name] = item.text_mark
        elif item.ambiguous_text:
            marks[column.name] = _choose_mark(column, item.ambiguous_text, item.range_mark or file_mark, separator)
    return marks


def _choose_mark(column: Column, text: str, implied_mark: str | None, separator: str | None) -> str:
    symbol = "." if "." in text else ","
    if separator == ",":
        # A comma-separated file does not group thousands with a period, whatever the training range implies.
        if symbol == "," or implied_mark != ",":
            return implied_mark or "."
    elif implied_mark:
        return implied_mark
    elif symbol == column.decimal or (separator == ";" and symbol == ","):
        return symbol
    elif separator == ";":
        return ","
    candidates = " or ".join(f"{parse_number(text, mark, column.unit):g}" for mark in ".,")
    raise InputError(
        f"The value {text!r} in column {column.name!r} could be {candidates}; specify the decimal mark.",
        option="decimal",
    )


def _is_plausible(magnitudes: np.ndarray, column: Column) -> bool:
    if column.minimum is None or column.maximum is None:
        return False
    max_magnitude = max(-column.minimum, column.maximum)
    median = np.median(magnitudes)
    return bool(column.min_magnitude / MAX_MAGNITUDE_FACTOR <= median <= max_magnitude * MAX_MAGNITUDE_FACTOR)
