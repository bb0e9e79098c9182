"""Decide which spellings are the same category, at training and at prediction."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from fstrack.data.normalization import find_indices, format_quoted, group_indices
from fstrack.data.numbers import parse_number
from fstrack.records.dataset import Column
from fstrack.records.notice import Notice, Notify

MAX_CODE_LENGTH = 2
MAX_MIXED_CASE_CODE_LENGTH = 4
ZIP_PLUS_4 = re.compile(r"(\d{5})[- ]\d{4}")
_REPEATED_LETTERS = re.compile(r"(?:([a-z])\1+)+")  # genotypes (AaBb) and credit ratings (Aaa)
_SHORT_WORDS = frozenset(["no", "ok", "on", "up", "ja", "si", "sí"])


def merge_case_variants(texts: Sequence[str]) -> list[int]:
    """Return, for each of the distinct `texts`, the index of the first text in the same category."""
    indices = list(range(len(texts)))
    for group in _find_variants(texts, str.casefold):
        if not _is_case_coded([texts[index] for index in group]):
            for index in group:
                indices[index] = group[0]
    return indices


def find_categories(texts: Sequence[str], column: Column) -> list[int]:
    """Return the index of each text in `column.categories`, or their count if the text is unseen."""
    categories = column.categories
    indices = find_indices(texts, categories)
    if not column.case_sensitive and not set(categories).issuperset(texts):
        indices = _match_case_variants(texts, categories, indices)
    # pandas and spreadsheets convert the category 01 to the number 1.
    numbers = {row: parse_number(strip_zip_suffix(texts[row])) for row, index in enumerate(indices) if index is None}
    if not np.isnan(list(numbers.values())).all():
        by_number = {parse_number(category): index for index, category in reversed(list(enumerate(categories)))}
        for row, number in numbers.items():
            indices[row] = None if np.isnan(number) else by_number.get(number)
    return [len(categories) if index is None else index for index in indices]


def strip_zip_suffix(text: str) -> str:
    """Return the five-digit prefix of a ZIP+4 code, or any other `text` unchanged."""
    return match[1] if (match := ZIP_PLUS_4.fullmatch(text)) else text


def report_similar_categories(name: str, texts: Sequence[str], notify: Notify) -> None:
    """Report the categories of column `name` that may be one value with several spellings."""
    groups = _find_variants(texts, lambda text: unicodedata.normalize("NFKC", text).casefold().rstrip("."))
    if similar := [texts[index] for group in groups for index in group]:
        message = (
            f"In column {name!r}, the values {format_quoted(similar)} differ only by case, character width or a "
            "trailing period, and remain distinct."
        )
        notify(Notice("similar_categories", message))


def _match_case_variants(
    texts: Sequence[str], categories: Sequence[str], indices: list[int | None]
) -> list[int | None]:
    """Refine `indices` with the rule of `merge_case_variants`. In a case-coded column, a code must match exactly."""
    by_key = {category.casefold(): index for index, category in enumerate(categories)}
    exact_matches, has_case_codes = set(categories), len(by_key) < len(categories)
    refined = list(indices)
    for row, text in enumerate(texts):
        if text not in exact_matches and (index := by_key.get(text.casefold())) is not None:
            refined[row] = None if has_case_codes and _is_case_coded([text, categories[index]]) else index
    return refined


def _is_case_coded(spellings: Sequence[str]) -> bool:
    """Return True if `spellings`, which differ only by case, are codes such as AA, Aa and aa, rather than a word."""
    key = spellings[0].casefold()
    if len(key) <= MAX_CODE_LENGTH or _REPEATED_LETTERS.fullmatch(key):
        return key not in _SHORT_WORDS
    is_mixed_case = any(text not in (text.lower(), text.upper(), text.title()) for text in spellings)
    return is_mixed_case and len(key) <= MAX_MIXED_CASE_CODE_LENGTH


def _find_variants(texts: Sequence[str], get_key: Callable[[str], str]) -> list[list[int]]:
    return [group for group in group_indices(map(get_key, texts)).values() if len(group) > 1]
