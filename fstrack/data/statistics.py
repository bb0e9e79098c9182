"""Per-column statistics of the training data, which a model stores to validate inference data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstrack.records.dataset import Column

LOW_QUANTILE = 0.05
MIN_TREND_CORRELATION = 0.5


def describe_columns(X: np.ndarray, columns: Sequence[Column]) -> tuple[Column, ...]:
    """Return `columns` with the statistics that `encode_features` compares inference data with.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_columns)
        The encoded training data in source order, with NaN for a missing value.
    columns : sequence of Column
        The description of each column of `X`.

    Returns
    -------
    tuple of Column
    """
    return tuple(_describe_column(values, column) for values, column in zip(X.T, columns, strict=True))


def _describe_column(values: np.ndarray, column: Column) -> Column:
    present = values[~np.isnan(values)]
    column = replace(column, row_count=len(values), missing_rate=1 - len(present) / len(values))
    if not len(present):
        return column
    if column.kind == "text":
        counts = np.bincount(present.astype(np.intp))
        return replace(column, singleton_rate=int(np.count_nonzero(counts == 1)) / len(present))
    minimum, maximum = float(present.min()), float(present.max())
    if column.kind == "date" or minimum == maximum:
        return column
    magnitudes = np.quantile(np.abs(present[present != 0]), [0, LOW_QUANTILE, 0.5]).tolist()
    scaled = present / max(-minimum, maximum)  # the squares of extreme values would overflow
    return replace(
        column,
        minimum=minimum,
        maximum=maximum,
        min_magnitude=magnitudes[0],
        low_magnitude=magnitudes[1],
        median_magnitude=magnitudes[2],
        is_trending=bool(abs(np.corrcoef(scaled, np.arange(len(scaled)))[0, 1]) >= MIN_TREND_CORRELATION),
    )
