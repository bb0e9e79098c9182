"""Parse formatted dates to days since 1970-01-01."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

_TIME = r"((?:[ T]|, )\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年](\d\d?)[-/.月](\d\d?)日?{_TIME}")
# Periods require a four-digit year: 1.2.24 could be a time or a version number.
_YEAR_LAST = re.compile(rf"(\d\d?)(?:[-/]|\.(?=\d\d?\.\d{{4}}))(\d\d?)[-/.](\d{{4}}|\d\d){_TIME}")
_MONTH_NAMED = re.compile(rf"(?:[a-z]+,? )?(?:{_DAY}[-. ]*{_MONTH}|{_MONTH} {_DAY})[-, ]*(?:\d{{4}}|\d\d){_TIME}", re.I)
_CENTURY_PIVOT = 69  # the POSIX pivot for two-digit years


def is_date_like(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED))


def detect_date_order(texts: Sequence[str]) -> tuple[str, str | None]:
    """Return the date order of `texts` and, if the order is only assumed, an ambiguous example.

    The order is "dmy", "mdy", or "" if no text has a numeric day and month before the year.
    """
    matches = [match for match in map(_YEAR_LAST.fullmatch, texts) if match]
    if not matches:
        return "", None
    day_first_count, month_first_count = (sum(int(match[part]) > 12 for match in matches) for part in (1, 2))
    if day_first_count or month_first_count:
        return "dmy" if day_first_count >= month_first_count else "mdy", None
    if matches[0][0][matches[0].end(1)] == ".":
        return "dmy", None
    return "mdy", next((match[0] for match in matches if int(match[1]) != int(match[2])), None)


def parse_dates(texts: Sequence[str], order: str) -> np.ndarray:
    """Return `texts` as days since 1970-01-01, with NaN for invalid dates. `order` is "dmy" or "mdy"."""
    normalized = pd.Series([normalize_date(text, order) for text in texts], dtype=object)
    days = _parse_with_format(normalized, "ISO8601")
    is_unparsed = np.isnan(days) & normalized.notna().to_numpy()
    if is_unparsed.any():  # month names and 12-hour times, which pandas parses slowly, per element
        days[is_unparsed] = _parse_with_format(normalized[is_unparsed], "mixed")
    return days


def to_epoch_days(timestamps: np.ndarray) -> np.ndarray:
    return timestamps.astype("datetime64[us]").astype("timedelta64[us]") / np.timedelta64(1, "D")


def _parse_with_format(texts: pd.Series, date_format: str) -> np.ndarray:
    timestamps = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    return to_epoch_days(timestamps.dt.tz_localize(None).to_numpy())


def normalize_date(text: str, order: str) -> str | None:
    """Return `text` in an unambiguous format (year first or month name), or None if it is not a date."""
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, time = match.groups("")
    elif match := _YEAR_LAST.fullmatch(text):
        month, day, year, time = match.groups("")
        if order == "dmy":
            month, day = day, month
        if len(year) == 2:
            year = ("19" if int(year) >= _CENTURY_PIVOT else "20") + year
    else:
        return text if _MONTH_NAMED.fullmatch(text) else None
    return f"{year}-{month:0>2}-{day:0>2}{time.lstrip(',')}" if int(month) <= 12 else None
