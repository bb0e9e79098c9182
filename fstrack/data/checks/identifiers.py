"""Find the columns that identify rows instead of describing them. In a table sorted by class they score perfectly."""

from collections.abc import Sequence

import numpy as np

from fstrack.data.checks.names import has_identifier_name
from fstrack.records.dataset import Column

MIN_ROWS = 20  # with fewer rows, only the name can tell an identifier from chance
MIN_FRACTION = 0.85  # of rows that have to fit a pattern
MAX_YEAR = 2200  # consecutive integers that start below this may be ages, degrees or years
MAX_RECORD_NUMBER_INDEX = 2  # a table without a header has its record number in one of the first columns
MIN_RECORD_NUMBER = 10_000


def find_identifiers(X: np.ndarray, columns: Sequence[Column], classes: np.ndarray, named: bool) -> dict[int, str]:
    """Map the index of each identifier column to a description of it. `classes` is NaN for a row without a target."""
    can_be_counter = _find_possible_counters(X, classes)
    identifiers = {}
    for index, column in enumerate(columns):
        values = X[:, index]
        if column.kind != "date" and named and has_identifier_name(column.name) and _is_nearly_unique(values, 2):
            identifiers[index] = "an identifier"
        elif column.kind == "text" and _is_nearly_unique(values, MIN_ROWS):
            identifiers[index] = "a different text in nearly every row"
        elif column.kind != "number":
            continue
        elif can_be_counter[index] and (description := _describe_counter(values, classes, is_first=index == 0)):
            identifiers[index] = description
        elif not named and index <= MAX_RECORD_NUMBER_INDEX and _is_record_number(X, index):
            identifiers[index] = "a record number"
    return identifiers


def _find_possible_counters(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return which columns can be counters. One vectorized pass rules out nearly all columns of a wide table."""
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    min_range = np.unique(classes, return_counts=True)[1].max() / 2
    has_counter_start = (low == 0) | (low == 1) | (low > MAX_YEAR)
    is_integer = ~(X[:MIN_ROWS] % 1 > 0).any(axis=0)
    has_counter_range = (high - low >= min_range) & (high - low < 2 * len(X))
    return has_counter_start & is_integer & has_counter_range & (len(X) >= MIN_ROWS)


def _is_nearly_unique(values: np.ndarray, min_rows: int) -> bool:
    present = values[~np.isnan(values)]
    if len(present) < max(min_rows, len(values) / 2) or np.ptp(present) + 1 < MIN_FRACTION * len(present):
        return False
    return not (present % 1).any() and len(np.unique(present)) >= MIN_FRACTION * len(present)


def _describe_counter(values: np.ndarray, classes: np.ndarray, is_first: bool) -> str | None:
    present = values[~np.isnan(values)]
    if len(present) < MIN_FRACTION * len(values):
        return None
    if _has_unit_steps(np.diff(present)) or _has_unit_steps(-np.diff(present)):
        return "a row counter"
    if is_first and _has_unit_steps(np.diff(np.sort(present))):
        return "a row counter, shuffled"
    is_complete = ~np.isnan(values + classes)
    order = np.lexsort((values[is_complete], classes[is_complete]))
    sorted_values, is_same_class = values[is_complete][order], np.diff(classes[is_complete][order]) == 0
    restarts = np.count_nonzero(sorted_values <= 1) >= max(2, MIN_FRACTION * np.count_nonzero(~is_same_class))
    if restarts and is_same_class.mean() > 0.75 and _has_unit_steps(np.diff(sorted_values)[is_same_class]):
        return "a counter that restarts in each class"
    return None


def _has_unit_steps(steps: np.ndarray) -> bool:
    # Some steps may exceed 1, because rows may have been deleted after they were numbered.
    return bool((steps >= 1).all() and np.mean(steps == 1) >= MIN_FRACTION)


def _is_record_number(X: np.ndarray, index: int) -> bool:
    """Return True if large, nearly unique integers recur on differing rows far more often than by chance.

    Without a name, this is what distinguishes the number of a patient seen twice from an income or a population.
    """
    values = X[:, index]
    if not np.fmin.reduce(values) >= MIN_RECORD_NUMBER or not _is_nearly_unique(values, MIN_ROWS):
        return False
    if np.mean(values % 5 == 0) > 0.4:  # rounded measurements recur too
        return False
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    steps = np.diff(values[order])
    before, after = (np.nan_to_num(X[order[np.flatnonzero(steps == 0) + offset]]) for offset in (0, 1))
    recurring_count = len(np.unique(before[(before != after).any(axis=1), index]))
    # Of the steps between sorted measurements, about ln 2 / (2 × the median step) round to zero.
    expected_count = len(steps) * np.log(2) / (2 * np.median(steps[steps > 0]))
    # Numbers that were issued in series lie in narrow ranges that are far apart.
    is_in_series = steps[len(steps) // 20 : -len(steps) // 20].max() > 0.95 * steps.sum()
    return recurring_count >= max(8, 0.02 * len(values), (2 if is_in_series else 6) * expected_count)
