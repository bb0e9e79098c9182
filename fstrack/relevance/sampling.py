"""The rows and features that are tested. Their counts depend only on the shape of the table."""

from typing import Any

import numpy as np

from fstrack.records.dataset import Dataset

MIN_SAMPLE_ROWS = 5_000
MAX_SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 1_000_000
MAX_TESTED_CELLS = 4_000_000
MAX_SCREENING_ROWS = 50_000


def sample_rows(dataset: Dataset, rng: np.random.Generator, row_count: int | None = None) -> np.ndarray:
    """Return up to `row_count` sorted row indices. Frequent classes are subsampled first, which preserves rare ones."""
    if row_count is None:
        row_count = int(np.clip(SAMPLE_CELLS // dataset.X.shape[1], MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
    if len(dataset.y) <= row_count:
        return np.arange(len(dataset.y))
    keys = rng.random(len(dataset.y))
    if dataset.schema.task == "classification":
        keys *= np.bincount(dataset.y)[dataset.y]
    return np.sort(np.argpartition(keys, row_count)[:row_count])


def screen_features(dataset: Dataset, rows: np.ndarray, targets: np.ndarray, feature_count: int) -> np.ndarray:
    """Return the sorted indices of the `feature_count` features most correlated with a column of `targets`.

    Text features come first, since their codes have no order. Screening cannot cause a false discovery: the
    omitted features still count as tests, with a p-value of 1.
    """
    if dataset.is_sparse:
        X = dataset.X[rows]
        X.data = np.sign(np.nan_to_num(X.data))
        scores = _score_columns(X, targets)
    else:
        chunks = np.array_split(np.arange(dataset.X.shape[1]), 1 + len(rows) * dataset.X.shape[1] // SAMPLE_CELLS)
        blocks = (_normalize_columns(dataset.get_columns(rows, chunk)) for chunk in chunks)
        scores = np.concatenate([_score_columns(block, targets) for block in blocks])
    scores[[column.kind == "text" for column in dataset.schema.columns]] = np.inf
    return np.sort(np.argsort(-scores, kind="stable")[:feature_count])


def _normalize_columns(X: np.ndarray) -> np.ndarray:
    """Center `X` and scale it to at most 2 in magnitude, in place. Missing values become 0."""
    is_missing = np.isnan(X)
    X[is_missing] = 0
    X /= np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    X -= X.sum(axis=0) / np.maximum((~is_missing).sum(axis=0), 1)
    X[is_missing] = 0
    return X


def _score_columns(X: Any, targets: np.ndarray) -> np.ndarray:
    variances = (X * X).T @ (targets**2 + (targets**2).mean(axis=0))
    return ((X.T @ targets) ** 2 / np.maximum(variances, np.finfo(float).tiny)).max(axis=1)
