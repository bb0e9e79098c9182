"""Infer whether a column holds numbers, dates or text, and encode its cells as floats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fstrack.data.categories import (
    ZIP_PLUS_4,
    find_categories,
    merge_case_variants,
    report_similar_categories,
    strip_zip_suffix,
)
from fstrack.data.dates import detect_date_order, is_date_like, parse_dates, to_epoch_days
from fstrack.data.decimal_marks import collect_decimal_evidence
from fstrack.data.normalization import MISSING_MARKERS, NUMERIC_MISSING_MARKERS, format_quoted, normalize_text
from fstrack.data.numbers import detect_decimal_mark, detect_unit, parse_number, parse_numbers
from fstrack.data.table import RawColumn
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column, ReadOptions
from fstrack.records.notice import Notice, Notify

SAMPLE_SIZE = 500  # distinct values inspected to rule out a kind
MIN_VALID_RATE = 0.9
MAX_INVALID_VALUES = 5  # more distinct words than this among numbers are categories, not typos
MAX_NUMERIC_CATEGORIES = 10  # this few distinct numbers beside a word are categories: 1, 2, 3, more
ZERO_PADDED = re.compile(r"0\d+")
_POSTAL_CODE_NAME = re.compile(r"(?<![a-z])(zip|post(al)?[ _]?code|postal|plz)(code)?(?![a-z])", re.I)


@dataclass
class FactorizedColumn:
    """A column as `codes` (-1 for missing) into its distinct `values`, whose normalized forms are `texts`."""

    codes: np.ndarray
    values: list[object]
    texts: list[str]

    @classmethod
    def from_column(cls, cells: RawColumn, na: Sequence[str], categories: Sequence[str] = ()) -> FactorizedColumn:
        """Factorize `cells`. Texts in `na` are missing, and so are the default markers not in `categories`."""
        codes, values = cells.factorize()
        markers = MISSING_MARKERS.difference(categories).union(map(normalize_text, na))
        by_text: dict[str, tuple[int, object]] = {}
        merged_codes = [
            -1 if text in markers else by_text.setdefault(text, (len(by_text), value))[0]
            for value, text in zip(values, map(normalize_text, values), strict=True)
        ]
        return cls(np.array([*merged_codes, -1])[codes], [value for _, value in by_text.values()], list(by_text))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def map_rows(self, numbers: Sequence[float] | np.ndarray) -> np.ndarray:
        """Expand `numbers`, one per distinct value, to one float per row."""
        return np.append(np.asarray(numbers, dtype=np.float64), np.nan)[self.codes]

    def parse_values(self, column: Column) -> np.ndarray:
        """Parse the distinct values as `column.kind`, with NaN for a failure."""
        if column.kind == "date":
            return parse_dates(self.texts, column.date_order)
        return parse_numbers(self.values, self.texts, column.decimal, column.unit)

    def find_invalid_values(self, parsed: np.ndarray) -> list[int]:
        """Return the indices of the distinct values that are NaN in `parsed` and are not missing-value markers."""
        indices = np.flatnonzero(np.isnan(parsed)).tolist()
        return [index for index in indices if self.texts[index].lower() not in NUMERIC_MISSING_MARKERS]

    def make_invalid_value_error(self, column: Column, index: int) -> InputError:
        row_number = int(np.argmax(self.codes == index)) + 1
        return InputError(
            f"Column {column.name!r} holds {column.kind}s, but data row {row_number:,} has {self.texts[index]!r}; "
            "correct it, or declare it as a missing-value marker.",
            option="na",
        )


def read_column(name: str, cells: RawColumn, options: ReadOptions, notify: Notify) -> tuple[Column, np.ndarray]:
    """Return the inferred description of `cells` and their encoded values. Assumptions are sent to `notify`."""
    numbers = None if cells.is_category else cells.to_numeric()
    if numbers is not None and numbers.dtype.kind == "M":
        return Column(name, "date"), to_epoch_days(numbers)
    if numbers is not None:
        return Column(name, decimal=options.decimal or "."), numbers
    factorized = FactorizedColumn.from_column(cells, options.na)
    if not factorized.texts:
        return Column(name), factorized.map_rows([])
    if not cells.is_category and (
        inferred := _infer_date_format(name, factorized, options) or _infer_number_format(name, factorized, options)
    ):
        column, notices = inferred
        parsed = factorized.parse_values(column)
        if _check_kind(column, factorized, parsed, notify):
            for notice in notices:
                notify(notice)
            return column, factorized.map_rows(parsed)
    return _read_text_column(name, factorized, options.case_sensitive, notify)


def encode_column(column: Column, cells: RawColumn, na: Sequence[str]) -> np.ndarray:
    """Encode `cells` as `read_column` encoded the training cells that `column` describes."""
    numbers = None if column.kind == "text" else cells.to_numeric()
    if numbers is not None and (numbers.dtype.kind == "M") == (column.kind == "date"):
        return to_epoch_days(numbers) if column.kind == "date" else numbers
    factorized = FactorizedColumn.from_column(cells, na, column.categories)
    if column.kind == "text":
        return factorized.map_rows(find_categories(factorized.texts, column))
    if column.kind == "number":
        evidence = collect_decimal_evidence(column, factorized.values)
        column = replace(column, decimal=evidence.text_mark or evidence.range_mark or column.decimal)
    elif not column.date_order:  # the training dates all began with the year
        order, ambiguous_text = detect_date_order(factorized.texts)
        if ambiguous_text:
            raise InputError(
                f"The date {ambiguous_text} in column {column.name!r} could be day or month first; use YYYY-MM-DD."
            )
        column = replace(column, date_order=order)
    return parse_column(column, factorized)


def parse_column(column: Column, factorized: FactorizedColumn) -> np.ndarray:
    """Parse each row in the number or date format of `column`, and raise on an invalid value."""
    parsed = factorized.parse_values(column)
    for index in factorized.find_invalid_values(parsed):
        if column.kind == "date" or not ZIP_PLUS_4.fullmatch(factorized.texts[index]):
            raise factorized.make_invalid_value_error(column, index)
        parsed[index] = float(strip_zip_suffix(factorized.texts[index]))
    return factorized.map_rows(parsed)


def mask_missing(values: np.ndarray, na: Sequence[str], is_number: np.ndarray | bool = True) -> np.ndarray:
    """Replace infinities and the numbers in `na` with NaN, in place. Return whether each column had an infinity."""
    for number in (parse_number(normalize_text(marker)) for marker in na):
        if not np.isnan(number):
            values[(values == number) & is_number] = np.nan
    is_infinite = np.isinf(values)
    values[is_infinite] = np.nan
    return is_infinite.any(axis=0)


def _read_text_column(
    name: str, factorized: FactorizedColumn, case_sensitive: bool, notify: Notify
) -> tuple[Column, np.ndarray]:
    texts = factorized.texts
    first_indices, codes = np.unique(
        range(len(texts)) if case_sensitive else merge_case_variants(texts), return_inverse=True
    )
    categories = tuple(texts[index] for index in first_indices.tolist())
    if len(categories) < len(texts):
        variants = format_quoted(texts[index] for index in np.flatnonzero(np.bincount(codes)[codes] > 1))
        message = f"In column {name!r}, values that differ only by case are one category: {variants}."
        notify(Notice("merged_categories", message, option="case_sensitive"))
    report_similar_categories(name, categories, notify)
    return Column(name, "text", categories, case_sensitive=case_sensitive), factorized.map_rows(codes)


def _infer_date_format(
    name: str, factorized: FactorizedColumn, options: ReadOptions
) -> tuple[Column, list[Notice]] | None:
    sample = factorized.texts[:SAMPLE_SIZE]
    if sum(map(is_date_like, sample)) * 2 < len(sample):
        return None
    order, ambiguous_text = (options.date_order, None) if options.date_order else detect_date_order(factorized.texts)
    message = (
        f"Dates in column {name!r}, such as {ambiguous_text}, could be day or month first and are read month first."
    )
    notices = [Notice("ambiguous_date_order", message, option="date_order")] if ambiguous_text else []
    return Column(name, "date", date_order=order), notices


def _infer_number_format(
    name: str, factorized: FactorizedColumn, options: ReadOptions
) -> tuple[Column, list[Notice]] | None:
    sample = factorized.texts[:SAMPLE_SIZE]
    unit = detect_unit(sample)
    if np.isnan(parse_numbers(factorized.values[:SAMPLE_SIZE], sample, unit=unit)).all():
        return None
    texts = [text for value, text in zip(factorized.values, factorized.texts, strict=True) if isinstance(value, str)]
    decimal = detect_decimal_mark(texts, unit) or options.decimal
    notices = (
        [Notice("unit_removed", f"Column {name!r} is read as numbers, without the unit {unit!r}.")] if unit else []
    )
    if decimal is None and (ambiguous_text := next((text for text in texts if "," in text), None)):
        message = f"The comma in column {name!r}, as in {ambiguous_text}, is read as a thousands separator."
        notices.append(Notice("ambiguous_decimal_mark", message, option="decimal"))
    return Column(name, decimal=decimal or ".", unit=unit), notices


def _check_kind(column: Column, factorized: FactorizedColumn, parsed: np.ndarray, notify: Notify) -> bool:
    """Return whether `column.kind` fits. A typo among measurements raises, because text would lose their order."""
    invalid_indices = factorized.find_invalid_values(parsed)
    valid_count = int(np.count_nonzero(~np.isnan(parsed)))
    if not invalid_indices:
        # The values none, 1, 2 are categories.
        return valid_count > MAX_NUMERIC_CATEGORIES or "none" not in map(str.lower, factorized.texts)
    cell_count = factorized.counts.sum()
    is_invalid_rare = factorized.counts[invalid_indices].sum() <= max(1, (1 - MIN_VALID_RATE) * cell_count)
    max_categories = 2 * MAX_NUMERIC_CATEGORIES
    if is_invalid_rare:
        max_categories = np.clip(cell_count / 2, MAX_NUMERIC_CATEGORIES / 2, MAX_NUMERIC_CATEGORIES)
    elif valid_count <= max_categories:
        return False
    invalid_texts = [factorized.texts[index] for index in invalid_indices]
    has_typos = len(invalid_texts) <= MAX_INVALID_VALUES and valid_count > max_categories
    if has_typos and not _is_code_column(column, factorized.texts, invalid_texts):
        raise factorized.make_invalid_value_error(column, invalid_indices[0])
    examples = format_quoted(invalid_texts[:MAX_INVALID_VALUES])
    message = f"Column {column.name!r} is read as text, because it has {examples} among its {column.kind}s."
    notify(Notice("column_read_as_text", message))
    return False


def _is_code_column(column: Column, texts: Sequence[str], invalid_texts: Sequence[str]) -> bool:
    """Return True if the numbers among `texts` are identifiers, such as postal codes, rather than measurements."""
    if column.kind != "number":
        return False
    if _POSTAL_CODE_NAME.search(column.name) or all(map(ZIP_PLUS_4.fullmatch, invalid_texts)):
        return True
    numbers = [text for text in texts if text.isdecimal()]
    # Two digits are often an hour or a month, and a word without a digit is more likely a missing-value marker.
    is_padded = any(len(text) > 2 and ZERO_PADDED.fullmatch(text) for text in numbers)
    has_digits = all(any(map(str.isdecimal, text)) for text in invalid_texts)
    return is_padded and has_digits and len(set(map(len, numbers))) == 1
