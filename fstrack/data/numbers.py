"""Parse formatted numbers: decimal commas, thousands separators, accounting negatives and units."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

BOOLEANS = {"true": True, "false": False}
_LITERALS = {**BOOLEANS, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf, "infinity": np.inf, "-infinity": -np.inf}
_UNIT = re.compile(
    r"[-−–+(]?([$€£¥₹]) ?[-−–\d.,' ]+\)?|[-−–+(]?[\d.,' ]*\d ?([$€£¥₹%]|°?[^\W\d_]{1,6}(?:/\w{1,3})?)\)?"
)
_MIN_VALUES_WITH_LETTER_UNIT = 10  # distinct values; a few, such as 3G and 4G, are category names


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def parse_number(text: str, decimal: str = ".", unit: str = "") -> float:
    """Parse the normalized `text` without `unit`, or return NaN. `decimal` only resolves ambiguous text (1,234)."""
    text = _normalize_number(text, unit)
    for mark in ",." if decimal == "," else ".,":
        if _PATTERNS[mark].fullmatch(text):
            return float(text.translate(_TO_PYTHON[mark]))
    return float(_LITERALS.get(text.lower(), np.nan))


def parse_numbers(values: Sequence[object], texts: Sequence[str], decimal: str = ".", unit: str = "") -> np.ndarray:
    """Return the numeric items of `values` unchanged, and `parse_number` of `texts` for the other items."""
    numbers = [
        value if isinstance(value, int | float | Decimal) else parse_number(text, decimal, unit)
        for value, text in zip(values, texts, strict=True)
    ]
    return np.array(numbers, dtype=np.float64)


def detect_decimal_mark(texts: Iterable[str], unit: str = "") -> str | None:
    """Return the decimal mark that the majority of unambiguous `texts` use, or None without a majority."""
    comma_margin = 0
    for text in texts:
        if "," in text or "." in text:
            number_text = _normalize_number(text, unit)
            comma_margin += bool(_PATTERNS[","].fullmatch(number_text)) - bool(_PATTERNS["."].fullmatch(number_text))
    return None if comma_margin == 0 else "," if comma_margin > 0 else "."


def detect_unit(texts: Sequence[str]) -> str:
    """Return the single currency sign or unit that at least 80% of `texts` have, or an empty string."""
    units = [match[1] or match[2] for match in map(_UNIT.fullmatch, texts) if match]
    if len(set(units)) != 1 or len(units) < 0.8 * len(texts):
        return ""
    return "" if units[0].isalpha() and len(units) < _MIN_VALUES_WITH_LETTER_UNIT else units[0]


def _normalize_number(text: str, unit: str) -> str:
    """Return `text` without `unit`, with ASCII digits and a leading sign."""
    if unit:
        text = text.replace(unit, "").strip()
    if not text.isascii():
        text = "".join(map(_to_half_width, text)).replace("−", "-").replace("–", "-")
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip()
    return "-" + text[:-1] if text.endswith("-") else text


def _to_half_width(character: str) -> str:
    # NFKC on other characters would convert 10² to 102.
    return unicodedata.normalize("NFKC", character) if unicodedata.east_asian_width(character) == "F" else character
