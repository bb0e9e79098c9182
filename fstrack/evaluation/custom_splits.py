"""A user's splitter or list of splits, read as `cross_val_score` reads it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from fstrack.exceptions import InputError, format_cause
from fstrack.records.dataset import Dataset, SourceData

Split = tuple[np.ndarray, np.ndarray]


def describe_custom_cv(cv: Any) -> str:
    return type(cv).__name__ if hasattr(cv, "split") else "the given splits"


def make_custom_splits(dataset: Dataset, cv: Any) -> list[Split]:
    """Return the splits of `cv` as row indices of `dataset`, which may lack some of the user's rows."""
    if not hasattr(cv, "split") and not isinstance(cv, Iterable):
        raise InputError(f"cv must be a number of folds, a scheme's name, a splitter or a list of splits, got {cv!r}.")
    source, rows = dataset.source, dataset.source_rows
    assert source is not None
    source_size = len(source.y)
    try:
        if not hasattr(cv, "split"):
            return _map_splits(cv, rows, source_size)
        if len(rows) < source_size:
            # This fails for a splitter that is bound to the user's row numbers, such as PredefinedSplit.
            with suppress(IndexError, ValueError):
                subset = select_source_rows(dataset, np.arange(len(rows)))
                return _map_splits(cv.split(subset.X, subset.y, subset.groups), np.arange(len(rows)), len(rows))
        return _map_splits(cv.split(source.X, source.y, source.groups), rows, source_size)
    except (IndexError, TypeError, ValueError) as error:
        message = f"cv ({describe_custom_cv(cv)}) cannot split a table of {source_size:,} rows: {format_cause(error)}"
        raise InputError(message) from error


def select_source_rows(dataset: Dataset, rows: np.ndarray) -> SourceData:
    """Return the user's X, y and groups for `rows` of `dataset`."""
    source = dataset.source
    assert source is not None
    parts = (source.X, source.y, source.groups)
    return SourceData(*(None if part is None else _safe_indexing(part, dataset.source_rows[rows]) for part in parts))


def _map_splits(splits: Iterable[Any], rows: np.ndarray, table_size: int) -> list[Split]:
    """Convert masks or indices into a table of `table_size` rows to indices into `rows`. Repeats are kept."""
    row_indices = np.full(table_size, -1)
    row_indices[rows] = np.arange(len(rows))

    def map_indexer(indexer: Any) -> np.ndarray:
        indices = _safe_indexing(row_indices, indexer) if np.size(indexer) else row_indices[:0]
        return indices[indices >= 0]

    return [(map_indexer(train), map_indexer(test)) for train, test in splits]
