"""Numeric encodings of features and targets. All depend on ranks only, so units and outliers have no effect."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

MAX_CLASS_COUNT = 30
MAX_INDICATOR_COUNT = 12  # per text feature
MAX_INDICATOR_CELLS = 8_000_000  # over all text features
MIN_INDICATOR_ROWS = 4


class Terms(NamedTuple):
    """Columns derived from features."""

    values: np.ndarray  # rows × terms
    features: np.ndarray  # the index of each term's feature

    def select_terms(self, indices: np.ndarray) -> Self:
        return self._replace(values=self.values[:, indices], features=self.features[indices])

    def combine_p_values(self, p_values: np.ndarray, feature_count: int) -> np.ndarray:
        """Return the Bonferroni-adjusted minimum of the terms' `p_values` per feature; inf if it has no term."""
        combined = np.full(feature_count, np.inf)
        np.minimum.at(combined, self.features, p_values * np.bincount(self.features)[self.features])
        return combined


def concatenate_terms(*parts: Terms) -> Terms:
    return Terms(np.hstack([part.values for part in parts]), np.concatenate([part.features for part in parts]))


def compute_quantiles(X: np.ndarray) -> np.ndarray:
    """Return the mid-rank of each value within its column, scaled to (0, 1). NaN stays NaN."""
    columns = np.ascontiguousarray(X.T)
    order = columns.argsort(axis=1)
    values, positions = np.take_along_axis(columns, order, axis=1), np.arange(len(X), dtype=np.int32)
    is_boundary = np.ones((len(columns), len(X) + 1), bool)
    is_boundary[:, 1:-1] = values[:, 1:] != values[:, :-1]
    starts = np.maximum.accumulate(is_boundary[:, :-1] * positions, axis=1)
    reversed_ends = np.maximum.accumulate(is_boundary[:, :0:-1] * positions, axis=1)[:, ::-1]
    is_missing, quantiles = np.isnan(columns), np.empty(columns.shape)
    np.put_along_axis(quantiles, order, starts + len(X) - reversed_ends, axis=1)
    quantiles /= 2 * np.maximum(len(X) - is_missing.sum(axis=1, keepdims=True), 1)
    quantiles[is_missing] = np.nan
    return quantiles.T


def fill_missing(values: np.ndarray) -> np.ndarray:
    """Replace NaN in `values` with the mean of its column."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    return np.where(is_missing, np.nansum(values, axis=0) / np.maximum((~is_missing).sum(axis=0), 1), values)


def encode_categories(codes: np.ndarray, max_count: int, min_rows: int = 1) -> np.ndarray:
    """Return indicators of the `max_count` most frequent `codes`, most frequent first; one for a binary column."""
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    order = np.lexsort((first_rows, -counts))[: 1 if len(counts) == 2 else max_count]
    return 1.0 * (codes[:, None] == codes[first_rows[order[counts[order] >= min_rows]]])


def encode_target(y: np.ndarray, is_classification: bool) -> np.ndarray:
    """Return class indicators, or the normal scores of a numeric `y` as one column."""
    return encode_categories(y, MAX_CLASS_COUNT) if is_classification else ndtri(compute_quantiles(y[:, None]))


def build_linear_terms(quantiles: Terms, codes: Terms) -> Terms:
    """Return the normal scores and missing-value indicators of numeric features, and the indicators of categories."""
    is_missing = np.isnan(quantiles.values)
    has_missing = is_missing.sum(axis=0) >= MIN_INDICATOR_ROWS
    parts = [
        Terms(fill_missing(ndtri(quantiles.values)), quantiles.features),
        Terms(1.0 * is_missing[:, has_missing], quantiles.features[has_missing]),
    ]
    max_count = int(np.clip(MAX_INDICATOR_CELLS // max(codes.values.size, 1), 1, MAX_INDICATOR_COUNT))
    for column, feature in zip(codes.values.T, codes.features, strict=True):
        indicators = encode_categories(column, max_count, MIN_INDICATOR_ROWS)
        parts.append(Terms(indicators, np.full(indicators.shape[1], feature)))
    return concatenate_terms(*parts)


def compute_cosines(quantiles: np.ndarray, frequency: int) -> np.ndarray:
    """Return a wave with `frequency` half-periods over the range of each column; 2 gives a U shape."""
    return fill_missing(np.cos((np.pi * frequency * quantiles).astype(np.float32)).astype(np.float64))
