"""The daily, weekly and yearly cycles of a date, which is encoded as days since 1970."""

import numpy as np

PERIODS = (1.0, 7.0, 365.2425)  # in days
MIN_CYCLE_COUNT = 1.5  # in the training rows; with fewer, a cycle cannot be told from a trend
MIN_STATISTIC = 13.8  # the 99.9% quantile of chi-squared with 2 degrees of freedom


def encode_cycles(days: np.ndarray, periods: list[float]) -> np.ndarray:
    """Return the sine and the cosine of `days` for each of `periods`."""
    angles = 2 * np.pi * (days[:, None] / np.array(periods) % 1)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def find_cycles(days: np.ndarray, y: np.ndarray, n_classes: int) -> list[float]:
    """Return the periods with which the target `y` varies. A cycle without an effect would only add noise."""
    is_observed = ~np.isnan(days)
    days, y = days[is_observed], y[is_observed]
    targets = (y[:, None] == np.arange(n_classes)) if n_classes else y[:, None] / (np.abs(y).max(initial=0) or 1)
    periods = []
    for period in PERIODS:
        if len(days) and np.ptp(days) >= MIN_CYCLE_COUNT * period:
            columns = encode_cycles(days, [period])
            columns, centered = columns - columns.mean(0), targets - targets.mean(0)
            explained = np.square(columns @ np.linalg.lstsq(columns, centered)[0]).sum(0)
            if columns.std() > 1e-6 and (len(y) * explained > MIN_STATISTIC * np.square(centered).sum(0)).any():
                periods.append(period)
    return periods
