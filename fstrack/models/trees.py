"""The decision tree, the random forest, extra trees and the iterative random forest."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from fstrack import forest
from fstrack.models.base import MODELS, Model, Problem, Relative

MAX_ROWS_PER_TREE = 50_000


def _get_leaf_size_space(problem: Problem, factor: float) -> dict[str, Any]:
    return {"min_samples_leaf": {"low": 1, "high": max(2, round(factor * math.sqrt(problem.rows))), "log": True}}


def _get_cart_space(problem: Problem) -> dict[str, Any]:
    return (
        {"max_depth": {"low": 1, "high": 32, "log": True}}
        | _get_leaf_size_space(problem, 1)
        | problem.class_weight_space
    )


def _get_forest_space(problem: Problem) -> dict[str, Any]:
    max_exponent = 1.0 if problem.features <= 100 else 0.8
    space = {
        "n_estimators": 100,
        "max_features": Relative({"low": 0.1, "high": max_exponent, "step": 0.05}, "power_of_k"),
    }
    if problem.rows > MAX_ROWS_PER_TREE:
        space["max_samples"] = MAX_ROWS_PER_TREE
    return space | _get_leaf_size_space(problem, 0.25) | problem.class_weight_space


def _get_iterative_space(problem: Problem) -> dict[str, Any]:
    return _get_forest_space(problem) | {"n_iterations": {"low": 2, "high": 5}}


def _get_extra_trees_space(problem: Problem) -> dict[str, Any]:
    space = _get_forest_space(problem)
    return space | ({"bootstrap": True} if "max_samples" in space else {})


def _get_extra_trees_initial_params(problem: Problem) -> dict[str, Any]:
    return {"max_features": 0.65 if problem.n_classes else 0.8, "min_samples_leaf": 1 if problem.n_classes else 2}


def _list_extra_trees_presets(problem: Problem) -> list[dict[str, Any]]:
    return [{"max_features": 0.85, "min_samples_leaf": 4}, {"max_features": 0.5}]


def _get_forest_initial_params(problem: Problem) -> dict[str, Any]:
    return {"max_features": 0.5 if problem.n_classes else 0.65, "min_samples_leaf": 1, "n_iterations": 5}


def _list_forest_presets(problem: Problem) -> list[dict[str, Any]]:
    return [{"max_features": 0.3}, {"max_features": 0.7, "min_samples_leaf": 4}]


def _estimate_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    row_count = min(problem.rows, MAX_ROWS_PER_TREE) if "max_samples" in params else problem.rows
    max_features = params.get("max_features", k)
    # Sorting the columns makes a single tree cost about as much as three trees of a forest.
    tree_count = params.get("n_estimators", 3) * params.get("n_iterations", 1)
    column_count = 2 + (max_features if isinstance(max_features, int) else math.sqrt(k))
    return tree_count * row_count * (1.2e-7 + 1.5e-9 * math.log2(row_count) * column_count)


def _estimate_extra_trees_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    """Without a bootstrap each tree has more distinct rows, and random thresholds make it deeper."""
    return 1.3 * _estimate_cost(problem, k, params)


def _scale_params(params: Mapping[str, Any], fraction: float, row_count: int) -> dict[str, Any]:
    """Limit `max_samples` to `row_count`, and scale `min_samples_leaf` with the square root of the rows per tree."""
    scaled = dict(params)
    if isinstance(max_samples := params.get("max_samples"), int):
        scaled["max_samples"] = min(max_samples, row_count)
        fraction = scaled["max_samples"] / min(max_samples, row_count / fraction)
    if isinstance(leaf_size := params.get("min_samples_leaf"), int):
        scaled["min_samples_leaf"] = max(1, round(leaf_size * math.sqrt(fraction)))
    return scaled


def _make_factory(classifier: type, regressor: type) -> Callable[[Problem], Any]:
    return lambda problem: classifier() if problem.n_classes else regressor()


_create_cart = _make_factory(forest.DecisionTreeClassifier, forest.DecisionTreeRegressor)
_create_rf = _make_factory(forest.RandomForestClassifier, forest.RandomForestRegressor)
_create_extra_trees = _make_factory(forest.ExtraTreesClassifier, forest.ExtraTreesRegressor)
_create_irf = _make_factory(forest.IterativeRandomForestClassifier, forest.IterativeRandomForestRegressor)

MODELS.register(
    Model(
        "cart",
        _create_cart,
        _get_cart_space,
        "tree",
        {"max_depth": 32, "min_samples_leaf": 1},
        _estimate_cost,
        enabled_by_default=True,
        scale_params=_scale_params,
    )
)
_FOREST_OPTIONS: dict[str, Any] = {
    "start": _get_forest_initial_params,
    "cost": _estimate_cost,
    "max_fit_seconds": 60,
    "preset_params": _list_forest_presets,
    "scale_params": _scale_params,
}
MODELS.register(Model("rf", _create_rf, _get_forest_space, "tree", enabled_by_default=True, **_FOREST_OPTIONS))
_EXTRA_TREES_OPTIONS: dict[str, Any] = _FOREST_OPTIONS | {
    "start": _get_extra_trees_initial_params,
    "cost": _estimate_extra_trees_cost,
    "preset_params": _list_extra_trees_presets,
    "enabled_by_default": True,
}
MODELS.register(Model("extra_trees", _create_extra_trees, _get_extra_trees_space, "tree", **_EXTRA_TREES_OPTIONS))
MODELS.register(Model("irf", _create_irf, _get_iterative_space, "tree", **_FOREST_OPTIONS))
