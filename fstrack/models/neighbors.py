"""Nearest neighbors by Euclidean distance."""

import math
from collections.abc import Mapping
from typing import Any

from fstrack.models.base import MODELS, Model, Problem
from fstrack.serving.nearest_neighbors import NeighborsEstimator


def _create_estimator(problem: Problem) -> Any:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor  # slow to import

    return KNeighborsClassifier() if problem.n_classes else KNeighborsRegressor()


def _build_estimator(problem: Problem, params: dict[str, Any]) -> Any:
    """Return a `NeighborsEstimator` if it implements `params`, and otherwise scikit-learn's estimator."""
    if NeighborsEstimator.supports_params(params):
        return NeighborsEstimator(problem.n_classes > 0, **params)
    return _create_estimator(problem).set_params(**params)


def _get_space(problem: Problem) -> dict[str, Any]:
    max_neighbors = min(problem.rows, 100, round(2 * math.sqrt(problem.rows)))
    return {
        "n_neighbors": {"low": 1, "high": max_neighbors, "log": True},
        "weights": ["uniform", "distance"],
        "algorithm": "brute",  # a search tree is slower with more than a few features
    }


def _estimate_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    return 6e-5 + 1e-7 * problem.rows + 5e-12 * problem.rows**2 * (k + 16)


MODELS.register(
    Model(
        "knn",
        _create_estimator,
        _get_space,
        "scaled",
        {"n_neighbors": 5},
        _estimate_cost,
        enabled_by_default=True,
        max_fit_seconds=0.2,
        builder=_build_estimator,
    )
)
