"""Row weights, where None means equal weights. An integer weight acts as that many copies of its row."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

RESAMPLING_FACTOR = 4  # draws per row, for fractional weights
MAX_RESAMPLED_ROWS = 200_000


def accepts_weights(function: Callable[..., Any]) -> bool:
    try:
        return "sample_weight" in inspect.signature(function).parameters
    except ValueError:  # a compiled function has no signature
        return False


def take_weights(weights: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if weights is None else weights[rows]


def compute_median(values: np.ndarray, weights: np.ndarray | None) -> float:
    if weights is None:
        return float(np.median(values))
    order = np.argsort(values)
    totals = weights[order].cumsum()
    lower, upper = (order[totals.searchsorted(totals[-1] / 2, side)] for side in ("left", "right"))
    return float(values[lower] / 2 + values[upper] / 2)


def resample_rows(weights: np.ndarray) -> np.ndarray:
    """Return ascending row indices whose counts are proportional to `weights`, by systematic sampling."""
    totals = weights.cumsum()
    size = totals[-1] if np.array_equal(weights, weights.round()) else RESAMPLING_FACTOR * len(weights)
    size = min(size, max(MAX_RESAMPLED_ROWS, len(weights)))
    counts = np.diff((totals * (size / totals[-1]) + 0.5).astype(np.intp), prepend=0)
    return np.repeat(np.arange(len(weights)), counts)
