"""ReliefF (Kononenko 1994).

In regression the classes are quantile bins of the target. RReliefF would miss a binary feature, in which a row's
nearest neighbors hardly ever differ.
"""

import numpy as np

from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking, rank_by_score
from fstrack.serving.nearest_neighbors import select_smallest

NEIGHBOR_COUNT = 10
MAX_REFERENCE_ROWS = 5_000  # among which neighbors are searched
MIN_QUERY_ROWS = 300
MAX_DIFFERENCES = 500_000_000  # query rows × reference rows × features
MAX_BLOCK_CELLS = 2**21


def rank_by_relief(data: SelectorInput) -> Ranking:
    """Rank by a feature's mean difference to the nearest misses, minus that to the nearest hits."""
    from scipy.spatial.distance import cdist  # slow to import

    is_constant = data.is_constant
    reference_count, query_count = _get_sample_sizes(*data.X.shape)
    rows = np.arange(len(data.y))
    if query_count < len(rows):
        rows = np.random.default_rng(data.seed).permutation(rows)[:reference_count]
    X = np.ascontiguousarray(data.X[rows] - data.X.min(0)) / np.where(is_constant, 1, np.ptp(data.X, axis=0))
    y = data.encode_target()[rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    distances = cdist(X[:query_count], X, "cityblock")
    np.fill_diagonal(distances, np.inf)
    neighbors, factors = _find_class_neighbors(distances, y, weights)
    scores, block_size = np.zeros(X.shape[1]), max(1, MAX_BLOCK_CELLS // (neighbors.shape[1] * X.shape[1]))
    for start in range(0, query_count, block_size):
        block = slice(start, min(start + block_size, query_count))
        scores += np.tensordot(factors[block], np.abs(X[neighbors[block]] - X[block, None]))
    return rank_by_score(scores, is_constant)


def estimate_seconds(row_count: int, feature_count: int, max_k: int) -> float:
    """Estimate the time of one ranking."""
    reference_count, query_count = _get_sample_sizes(row_count, feature_count)
    return query_count * reference_count * (1e-8 + 5e-10 * feature_count)


def _get_sample_sizes(row_count: int, feature_count: int) -> tuple[int, int]:
    """Return the number of rows among which neighbors are searched, and the number of query rows."""
    reference_count = min(row_count, MAX_REFERENCE_ROWS)
    query_count = max(MIN_QUERY_ROWS, MAX_DIFFERENCES // (reference_count * (feature_count + 100)))
    return reference_count, min(reference_count, query_count)


def _select_nearest(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of each row's smallest distances, and their weights, which are 0 for the row itself."""
    smallest, columns = select_smallest(distances, min(NEIGHBOR_COUNT, distances.shape[1]))
    is_other = np.isfinite(smallest)
    return columns, is_other / np.maximum(is_other.sum(1, keepdims=True), 1)


def _find_class_neighbors(distances: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's neighbors in every class, and the factors of their differences in the score."""
    priors, labels = np.bincount(y, weights) / weights.sum(), y[: len(distances)]
    query_weights = weights[: len(distances)] / weights[: len(distances)].sum()
    neighbors, factors = [], []
    for label in np.flatnonzero(priors):
        members = np.flatnonzero(y == label)
        columns, neighbor_weights = _select_nearest(distances[:, members])
        signs = np.where(labels == label, -1, priors[label] / np.maximum(1 - priors[labels], 1e-300))
        neighbors.append(members[columns])
        factors.append(neighbor_weights * (signs * query_weights)[:, None])
    return np.hstack(neighbors), np.hstack(factors)
