"""Splits that train on the past and test on the next period. Rows with equal times stay on one side."""

from itertools import pairwise

import numpy as np

from fstrack.evaluation.custom_splits import Split
from fstrack.exceptions import InputError
from fstrack.records.dataset import Dataset

TIME_BLOCK_COUNT = 20


def make_forward_splits(dataset: Dataset, fold_count: int, gap: int = 0) -> list[Split]:
    """Return the folds of `TimeSeriesSplit(fold_count, gap=gap)` over the rows in time order.

    Early folds whose training rows have a constant target are omitted.
    """
    row_count = len(dataset.y)
    fold_count = min(fold_count, row_count - 1)
    test_size = row_count // (fold_count + 1)
    pairs = _split_by_time(dataset, row_count - test_size * np.arange(fold_count, 0, -1), gap)
    return [(train, test) for train, test in pairs if len(train) and np.ptp(dataset.y[train]) > 0]


def make_forward_holdout(dataset: Dataset, test_fraction: float, gap: int = 0) -> Split:
    """Return the split that tests on the latest `test_fraction` of the rows."""
    row_count = len(dataset.y)
    pairs = _split_by_time(dataset, np.array([row_count - max(1, round(test_fraction * row_count))]), gap)
    if not pairs or not len(pairs[0][0]):
        raise InputError(f"No training rows precede the latest {test_fraction:.0%} of the rows.", option="test_size")
    return pairs[0]


def assign_time_blocks(times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Number `rows` by contiguous block of time. The bootstrap draws blocks, since errors are autocorrelated."""
    distinct_rows, row_indices = np.unique(rows, return_inverse=True)
    ranks = np.argsort(np.argsort(times[distinct_rows], kind="stable"))
    return (ranks * min(TIME_BLOCK_COUNT, len(ranks)) // len(ranks))[row_indices]


def _split_by_time(dataset: Dataset, starts: np.ndarray, gap: int) -> list[Split]:
    """Return one split for each of `starts`, the ranks at which test periods begin. Rows are in time order."""
    assert dataset.times is not None
    order = np.argsort(dataset.times, kind="stable")
    times = dataset.times[order]
    left, right = (np.searchsorted(times, times[starts], side) for side in ("left", "right"))
    boundaries = np.unique([*np.where(left > 0, left, right), len(order)])
    pairs = [(order[: max(0, start - gap)], order[start:stop]) for start, stop in pairwise(boundaries)]
    if (groups := dataset.groups) is None:
        return pairs
    return [(train[~np.isin(groups[train], groups[test])], test) for train, test in pairs]
