"""Find the columns that can order the rows in time."""

import re

import numpy as np
import pandas as pd

from fstrack.data.checks.names import has_birth_name, has_event_time_name, has_time_name, has_time_step_name
from fstrack.data.dates import to_epoch_days
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column
from fstrack.records.notice import Notice, Notify
from fstrack.utils.formatting import format_count

_SECONDS_PER_DAY = 86_400
_UNIX_SECONDS_RANGE = (3e8, 4.2e9)  # 1979 to 2103
_COMPACT_DATE_FORMATS = {"%Y%m": 10**2, "%Y%m%d": 10**4}  # with the factor by which each shifts the year
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/](?:0[1-9]|1[0-2])|-?Q[1-4])")
_MIN_TIME_STEPS = 61  # fewer may be days of the month, weeks of the year or minutes
_MIN_REGULAR_FRACTION = 0.7
_MIN_BIRTH_SPAN_DAYS = 15 * 365


def parse_times(column: Column, values: np.ndarray) -> np.ndarray | None:
    """Return `values` as times (days since 1970, or steps) if `column` is plainly time, and None otherwise."""
    if column.kind == "date":
        return np.array(values, dtype=np.float64)
    if column.kind == "text":
        return _parse_periods(column.categories, values)
    if not has_time_name(column.name) or np.isnan(values).all():
        return None
    low, high = np.nanmin(values), np.nanmax(values)
    for units_per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS_RANGE[0] <= low / units_per_second and high / units_per_second <= _UNIX_SECONDS_RANGE[1]:
            return values / units_per_second / _SECONDS_PER_DAY
    for date_format, factor in _COMPACT_DATE_FORMATS.items():
        if 1900 * factor <= low and high < 2100 * factor:
            return _parse_compact_dates(values, date_format)
    is_time_step = has_time_step_name(column.name) and len(pd.unique(values)) >= _MIN_TIME_STEPS
    return values.copy() if is_time_step and _is_regular(values) else None


def parse_time_column(column: Column, values: np.ndarray, notify: Notify) -> np.ndarray:
    """Return the times of a column that the user named as the time column, without NaN."""
    times = values if column.kind == "number" else parse_times(column, values)
    if times is None:
        problem = f"must hold dates or numbers, but holds text such as {column.categories[0]!r}"
    elif (missing_fraction := np.isnan(times).mean()) > 0.5:
        problem = f"is missing in {missing_fraction:.0%} of the rows"
    elif np.nanmin(times) == np.nanmax(times):
        problem = "is constant, so it cannot order the rows"
    else:
        return fill_missing_times(column.name, times, notify)
    raise InputError(f"Time column {column.name!r} {problem}.", "time_column")


def is_birth_date(name: str, times: np.ndarray) -> bool:
    """Return True if `name` says so, or if `times` are scattered over decades and `name` denotes no event."""
    if has_birth_name(name):
        return True
    span = np.nanmax(times) - np.nanmin(times)
    return bool(span >= _MIN_BIRTH_SPAN_DAYS and not has_event_time_name(name) and not _is_regular(times))


def fill_missing_times(name: str, times: np.ndarray, notify: Notify) -> np.ndarray:
    """Replace NaN in `times` with the earliest time, so that such rows are never scored as the future."""
    is_missing = np.isnan(times)
    if is_missing.any():
        rows = format_count(int(is_missing.sum()), "row")
        message = f"Time column {name!r} is missing in {rows}; such rows are ordered first and used for training only."
        notify(Notice("missing_times", message))
    return np.where(is_missing, np.nanmin(times), times)


def _parse_periods(categories: tuple[str, ...], codes: np.ndarray) -> np.ndarray | None:
    """Parse months and quarters such as 2024-03 and 2024Q1, which are text as features."""
    if not categories or not all(map(_PERIOD.fullmatch, categories)):
        return None
    days = to_epoch_days(np.array([pd.Period(category).start_time.to_datetime64() for category in categories]))
    return np.append(days, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _parse_compact_dates(values: np.ndarray, date_format: str) -> np.ndarray | None:
    codes, numbers = pd.factorize(values)
    dates = pd.to_datetime(numbers.astype(np.int64).astype(str), format=date_format, errors="coerce")
    if (numbers % 1).any() or dates.hasnans:
        return None
    return np.append(to_epoch_days(dates.to_numpy()), np.nan)[codes]


def _is_regular(times: np.ndarray) -> bool:
    """Return True if `times` are mostly evenly spaced with equally many rows each, as in a series or a panel."""
    distinct_times, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    steps = np.diff(distinct_times)
    is_even = np.isclose(steps, np.median(steps), rtol=0.11)  # months have 28 to 31 days
    return bool(min(is_even.mean(), np.mean(counts == np.median(counts))) >= _MIN_REGULAR_FRACTION)
