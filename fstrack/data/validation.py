"""Compare encoded inference data with the statistics of the training data."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fstrack.exceptions import InputError
from fstrack.records.dataset import Column
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_count, format_list

Severity = Literal["info", "warning", "error"]

MIN_ROWS_FOR_ERROR = 10  # a smaller batch can be atypical by chance
MIN_ROWS_FOR_WARNING = 3
MAX_MISSING_RATE = 0.75  # a sparser training column may be empty in a batch
MAX_EMPTY_PROBABILITY = 1e-4
MIN_UNSEEN_RATE = 0.95
MAX_CATEGORIES = 100  # above this, new categories are expected
MIN_EXCESS_RATE = 0.1
MIN_OFF_SCALE_RATE = 0.8
MAX_OUTLIER_RATE = 0.05
MIN_UNIT_RATIO = 1.5  # a smaller change in magnitude is a shift, such as a later year
MAX_FRACTION = 0.2  # of a training magnitude; below it, values are in a larger unit
EXTREME_FACTOR = 10
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_SUMMARIES = {
    "missing_values": "Missing values are imputed",
    "unseen_categories": "Categories absent from the training data are treated as rare categories",
    "off_scale_values": "Values are far outside the training range",
}


@dataclass(frozen=True)
class _Mismatch:
    code: str
    severity: Severity
    column_name: str
    row_count: int
    error_message: str


def validate_features(X: np.ndarray, columns: Sequence[Column], force: bool, notify: Notify) -> None:
    """Raise if an entire column of `X` is empty, unseen or off-scale, unless `force`; report other mismatches."""
    mismatches = [
        mismatch for values, column in zip(X.T, columns, strict=True) for mismatch in _find_mismatches(values, column)
    ]
    errors = [mismatch.error_message for mismatch in mismatches if mismatch.severity == "error"]
    if errors and not force:
        raise InputError(f"The data does not match the training data: {format_list(errors, 5)}.", option="force")
    for code, summary in _SUMMARIES.items():
        if matches := [mismatch for mismatch in mismatches if mismatch.code == code]:
            matches.sort(key=lambda match: (match.severity == "info", -match.row_count))
            counts = format_list(
                f"{match.column_name!r} in {match.row_count:,} of {format_count(len(X), 'row')}" for match in matches
            )
            notify(Notice(code, f"{summary}: {counts}.", is_warning=matches[0].severity != "info"))


def _find_mismatches(values: np.ndarray, column: Column) -> Iterator[_Mismatch]:
    if column.missing_rate is None or not len(values):  # a format 1 model has no statistics
        return
    present = values[~np.isnan(values)]
    if len(present) < len(values):
        yield from _check_missing(len(values) - len(present), len(values), column.name, column.missing_rate)
    if len(present):
        yield from _check_categories(present, column) if column.kind == "text" else _check_scale(present, column)


def _check_missing(missing_count: int, row_count: int, name: str, training_rate: float) -> Iterator[_Mismatch]:
    severity: Severity = "warning" if _is_excessive(missing_count, row_count, training_rate) else "info"
    is_improbable = training_rate <= MAX_MISSING_RATE and training_rate**row_count < MAX_EMPTY_PROBABILITY
    if missing_count == row_count >= MIN_ROWS_FOR_ERROR and is_improbable:
        severity = "error"
    if severity != "info" or training_rate == 0:
        message = f"column {name!r} is empty in all {row_count:,} rows ({training_rate:.0%} missing in training)"
        yield _Mismatch("missing_values", severity, name, missing_count, message)


def _check_categories(codes: np.ndarray, column: Column) -> Iterator[_Mismatch]:
    categories = column.categories
    unseen_count = int(np.count_nonzero(codes == len(categories)))
    if not unseen_count:
        return
    # The rate of singletons is the Good-Turing estimate of the probability of an unseen category.
    severity: Severity = "warning" if _is_excessive(unseen_count, len(codes), column.singleton_rate) else "info"
    is_high_cardinality = len(categories) > np.clip(column.row_count / 10, 10, MAX_CATEGORIES)
    if all(map(_YEAR.search, categories)):  # periods, such as 2024-Q3
        severity = "info"
    elif not is_high_cardinality and len(codes) >= MIN_ROWS_FOR_ERROR and unseen_count >= MIN_UNSEEN_RATE * len(codes):
        severity = "error"
    message = (
        f"column {column.name!r} has an unseen category in {unseen_count:,} of {len(codes):,} values "
        f"(expected {format_list(map(repr, categories), 5)})"
    )
    yield _Mismatch("unseen_categories", severity, column.name, unseen_count, message)


def _check_scale(values: np.ndarray, column: Column) -> Iterator[_Mismatch]:
    if column.minimum is None or column.maximum is None:
        return
    row_count = len(values)
    if column.minimum <= 0 <= column.maximum:
        values = values[values != 0]  # zero is the same in every unit
    if not len(values):
        return
    magnitudes = np.abs(values)
    # The distance from the training range, in multiples of its width; negative inside the range.
    distances = np.maximum(column.minimum - values, values - column.maximum) / (column.maximum - column.minimum)
    max_distance = EXTREME_FACTOR if column.is_trending else 1
    count = int(np.count_nonzero((distances > max_distance) | (magnitudes < column.min_magnitude / EXTREME_FACTOR)))
    if column.unit == "%" and magnitudes.max() < 1 < column.low_magnitude:  # fractions, in a batch of any size
        count = len(values)
    # A heavy-tailed column has occasional outliers in any sample.
    is_suspect = count == row_count or _is_excessive(count, row_count, 0) or distances.max() > EXTREME_FACTOR**2
    severity: Severity = "warning" if is_suspect else "info"
    if len(values) >= MIN_ROWS_FOR_ERROR and _is_rescaled(magnitudes, distances, max_distance, column):
        severity, count = "error", len(values)
    elif count <= MAX_OUTLIER_RATE * row_count and distances.max() <= EXTREME_FACTOR:
        return
    message = (
        f"column {column.name!r} is on another scale ({values.min():.4g} to {values.max():.4g}; "
        f"{column.minimum:.4g} to {column.maximum:.4g} in training)"
    )
    yield _Mismatch("off_scale_values", severity, column.name, count, message)


def _is_rescaled(magnitudes: np.ndarray, distances: np.ndarray, max_distance: float, column: Column) -> bool:
    """Return True if the values look like the training values in another unit, rather than a continued trend."""
    median = float(np.median(magnitudes))
    ratio = median / column.median_magnitude
    if np.mean(distances > 0) >= MIN_OFF_SCALE_RATE:
        distance = np.median(distances)
        if distance > max_distance and not 1 / MIN_UNIT_RATIO < ratio < MIN_UNIT_RATIO:
            return True
        # A larger unit moves positive values toward 0, so their distance from the range stays small.
        max_ratio = 1 / MIN_UNIT_RATIO if distance > 0.5 else MAX_FRACTION
        if ratio < (1 / EXTREME_FACTOR if column.is_trending else max_ratio):
            return True
    # Fractions for percentages stay inside a range that includes 0. A constant is a partial dependence grid point.
    return bool(
        median <= MAX_FRACTION * column.low_magnitude
        and np.mean(magnitudes < column.low_magnitude) >= MIN_OFF_SCALE_RATE
        and len(np.unique(magnitudes)) > 2
    )


def _is_excessive(count: int, row_count: int, expected_rate: float) -> bool:
    """Return True if `count` of `row_count` exceeds `expected_rate` by a margin that is both large and significant."""
    if row_count < MIN_ROWS_FOR_ERROR and not count == row_count >= MIN_ROWS_FOR_WARNING:
        return False
    standard_error = math.sqrt(expected_rate * (1 - expected_rate) / row_count)
    return count >= MIN_ROWS_FOR_WARNING and count / row_count > expected_rate + MIN_EXCESS_RATE + 3 * standard_error
