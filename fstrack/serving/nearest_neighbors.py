"""Brute-force nearest neighbors by Euclidean distance, without scikit-learn's per-call overhead."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from fstrack.exceptions import InputError

TILE_SIZE = 2**19  # the number of distances that are computed at a time
MAX_TILE_WIDTH = 8192  # in training rows
MAX_MAGNITUDE = 1e100  # keeps squared distances finite
ROUNDING_TOLERANCE = 1e-13  # a smaller squared distance, relative to the squared norm of the query, is 0


class NeighborsEstimator(BaseEstimator):
    """Predicts as `KNeighborsClassifier` and `KNeighborsRegressor` do, except for the choice among tied neighbors.

    Parameters
    ----------
    classify : bool, default=True
        Whether the targets are class indices.
    n_neighbors, weights, algorithm
        As in scikit-learn. The neighbors do not depend on `algorithm`.

    Attributes
    ----------
    X_ : ndarray of shape (n_samples, n_inputs)
        The training rows.
    y_ : ndarray of shape (n_samples,)
        Indices in `classes_`, or regression targets.
    classes_ : ndarray or None
        The class indices in the training data.
    """

    storage_kind: ClassVar[str] = "neighbors"
    y_: np.ndarray
    classes_: np.ndarray | None

    def __init__(
        self, classify: bool = True, n_neighbors: int = 5, weights: str = "uniform", algorithm: str = "brute"
    ) -> None:
        self.classify = classify
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm

    @staticmethod
    def supports_params(params: Mapping[str, Any]) -> bool:
        """Return True if this class implements the scikit-learn parameters `params`."""
        neighbor_count = params.get("n_neighbors", 5)
        return (
            params.keys() <= {"n_neighbors", "weights", "algorithm"}
            and isinstance(neighbor_count, Integral)
            and int(neighbor_count) >= 1
            and params.get("weights", "uniform") in ("uniform", "distance")
            and params.get("algorithm", "brute") == "brute"
        )

    def fit_arrays(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Store a finite matrix `X` and class indices or finite targets `y`."""
        if self.n_neighbors > len(X):
            raise InputError(f"n_neighbors={self.n_neighbors} exceeds the {len(X)} training rows.")
        self.classes_, self.y_ = np.unique(y, return_inverse=True) if self.classify else (None, y)
        self.X_, self._squared_norms = X, np.einsum("ij,ij->i", X, X)
        return self

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `y_pred` and the class probabilities (None in regression)."""
        step = max(1, TILE_SIZE // min(len(self.X_), MAX_TILE_WIDTH))
        outputs = np.empty((len(X), 1 if self.classes_ is None else len(self.classes_)))
        for start in range(0, len(X), step):
            outputs[start : start + step] = self._average_neighbors(X[start : start + step])
        return (outputs[:, 0], None) if self.classes_ is None else (self.classes_[outputs.argmax(1)], outputs)

    def find_neighbors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the squared distances and the indices of the neighbors of each row of `X`, in no specific order."""
        queries = X.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        query_norms = np.einsum("ij,ij->i", queries, queries)[:, None]
        queries *= -2
        for start in range(0, len(self.X_), MAX_TILE_WIDTH):
            tile = queries @ self.X_[start : start + MAX_TILE_WIDTH].T
            tile += self._squared_norms[start : start + MAX_TILE_WIDTH]
            tile_distances, tile_indices = _select_by_groups(tile, self.n_neighbors)
            if start == 0:
                distances, indices = tile_distances, tile_indices
            else:
                distances, columns = select_smallest(np.hstack([distances, tile_distances]), self.n_neighbors)
                indices = np.take_along_axis(np.hstack([indices, tile_indices + start]), columns, 1)
        distances += query_norms
        distances[distances <= ROUNDING_TOLERANCE * query_norms] = 0
        return distances, indices

    def _average_neighbors(self, X: np.ndarray) -> np.ndarray:
        distances, indices = self.find_neighbors(X)
        if self.weights == "uniform":
            weights = np.ones(distances.shape)
        else:  # neighbors at distance 0 take all the weight
            is_zero = distances == 0
            weights = np.where(is_zero.any(1, keepdims=True), is_zero, 1 / np.sqrt(distances + is_zero))
        if self.classes_ is None:
            return (weights * self.y_[indices]).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        bins = self.y_[indices] + len(self.classes_) * np.arange(len(X))[:, None]
        sums = np.bincount(bins.ravel(), weights.ravel(), len(X) * len(self.classes_)).reshape(len(X), -1)
        return sums / sums.sum(1, keepdims=True)


def _select_by_groups(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return what `select_smallest` does, searching only the `count` groups of columns with the smallest minima."""
    row_count, width = values.shape
    group_size = math.isqrt(width // count)
    if group_size < 8:
        return select_smallest(values, min(count, width))
    group_count = width // group_size
    minima = values[:, : group_size * group_count].reshape(row_count, group_size, group_count).min(1)
    groups = select_smallest(minima, count)[1]
    members = (groups[:, None, :] + group_count * np.arange(group_size)[:, None]).reshape(row_count, -1)
    columns = np.hstack([members, np.tile(np.arange(group_size * group_count, width), (row_count, 1))])
    smallest, selected = select_smallest(values.take(columns + width * np.arange(row_count)[:, None]), count)
    return smallest, np.take_along_axis(columns, selected, 1)


def select_smallest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` smallest of each row of `values`, and their columns.

    Of tied values the first are selected. With `argpartition` the choice would depend on the CPU.
    """
    limits = np.partition(values, count - 1)[:, count - 1 : count]
    is_selected = values <= limits
    if np.count_nonzero(is_selected) > count * len(values):
        is_smaller = values < limits
        tie_ranks = (values == limits).cumsum(1, dtype=np.int32)
        is_selected &= is_smaller | (tie_ranks <= count - is_smaller.sum(1, keepdims=True, dtype=np.int32))
    indices = np.flatnonzero(is_selected).reshape(-1, count)
    return values.take(indices), indices % values.shape[1]
