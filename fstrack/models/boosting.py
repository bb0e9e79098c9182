"""Gradient-boosted trees. LightGBM releases the GIL, unlike scikit-learn's implementation."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fstrack.models.base import MODELS, Model, Problem, Relative
from fstrack.models.lightgbm_estimator import LightGBMEstimator

EARLY_STOPPING_ROUNDS = 20
BINNING_SAMPLE_SIZE = 50_000
MEDIUM_ROW_COUNT = 2_000


def _create_estimator(problem: Problem) -> LightGBMEstimator:
    return LightGBMEstimator(classify=problem.n_classes > 0)


def _get_max_leaves(row_count: float) -> int:
    return int(np.clip(math.sqrt(row_count), 8, 255))


def _get_space(problem: Problem) -> dict[str, Any]:
    space = {
        "n_estimators": {"low": 30, "high": 600 if problem.n_classes <= 2 else 250, "log": True},
        "learning_rate": {"low": 0.02, "high": 0.3, "log": True},
        "num_leaves": {"low": 2, "high": _get_max_leaves(problem.rows), "log": True},
        "min_child_samples": {"low": 2, "high": int(np.clip(problem.rows // 10, 3, 60)), "log": True},
        # A tree uses k ** sampled columns, so the cost grows sublinearly with k.
        "colsample_bytree": Relative({"low": 0.4, "high": 1.0}, "fraction_of_k"),
        "reg_lambda": {"low": 0.01, "high": 30.0, "log": True},
        # Finer bins double the time, and below the size of a large table they help only regression.
        "max_bin": 255 if problem.is_large or (problem.rows >= MEDIUM_ROW_COUNT and not problem.n_classes) else 63,
    }
    if problem.is_large:
        space |= {
            "n_estimators": 600 if problem.n_classes <= 2 else max(150, 1500 // problem.n_classes),
            "early_stopping_rounds": EARLY_STOPPING_ROUNDS,
            "learning_rate": {"low": 0.07, "high": 0.3, "log": True},
            "num_leaves": {"low": 4, "high": _get_max_leaves(problem.rows), "log": True},
            "colsample_bytree": Relative({"low": 0.6, "high": 1.0}, "fraction_of_k"),
            "bin_construct_sample_cnt": BINNING_SAMPLE_SIZE,
        }
    return space | problem.class_weight_space


def _get_initial_params(problem: Problem) -> dict[str, Any]:
    if problem.is_large:
        shape = {
            "num_leaves": max(4, _get_max_leaves(problem.rows) // 2),
            "min_child_samples": 20,
            "colsample_bytree": 0.9,
        }
        return {"learning_rate": 0.15, "reg_lambda": 10.0, **shape}
    is_deep = problem.rows >= MEDIUM_ROW_COUNT and problem.n_classes <= 2  # more classes need a tree for each
    leaf_count = max(4, _get_max_leaves(problem.rows) // (2 if is_deep else 4))
    shape = {"num_leaves": leaf_count, "min_child_samples": 10, "colsample_bytree": 0.75}
    return {"n_estimators": 100, "learning_rate": 0.1, "reg_lambda": 1.0, **shape}


def _list_presets(problem: Problem) -> list[dict[str, Any]]:
    """The initial parameters suit a noisy target, so without early stopping each preset fits more closely."""
    if problem.is_large:
        return [{"num_leaves": 8, "colsample_bytree": 0.75}, {"num_leaves": _get_max_leaves(problem.rows)}]
    shape = {"num_leaves": _get_max_leaves(problem.rows) // 2}
    presets = [{"n_estimators": 200, "learning_rate": 0.075, **shape}]
    if not problem.n_classes:
        presets.append({"n_estimators": 400, "learning_rate": 0.2, "reg_lambda": 20.0, "min_child_samples": 3, **shape})
    return presets


def _estimate_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    round_count = params["n_estimators"]
    if stopping_rounds := params.get("early_stopping_rounds"):
        round_count = min(round_count, stopping_rounds + 0.2 * math.sqrt(problem.rows) / params["learning_rate"])
    tree_count = round_count * (problem.n_classes if problem.n_classes > 2 else 1)
    leaf_count, column_count = params["num_leaves"], k * params["colsample_bytree"]
    split_seconds = leaf_count * (1e-5 + 6e-9 * column_count * min(params["max_bin"], problem.rows / 3))
    histogram_seconds = 4e-10 * problem.rows * (column_count + 10) * (1 + math.log2(leaf_count))
    # Binning, and each tree's setup, take time for every feature, whether the tree samples it or not.
    return (1e-5 + 1e-7 * problem.rows) * k + tree_count * (1e-5 + 1e-7 * k + split_seconds + histogram_seconds)


def _scale_params(params: Mapping[str, Any], fraction: float, row_count: int) -> dict[str, Any]:
    """Scale `num_leaves` as its upper bound scales with the rows. At least 4 leaves remain, to model interactions."""
    if not isinstance(leaf_count := params.get("num_leaves"), int):
        return dict(params)
    ratio = _get_max_leaves(row_count) / _get_max_leaves(row_count / fraction)
    return {**params, "num_leaves": max(min(leaf_count, 4), round(leaf_count * ratio))}


MODELS.register(
    Model(
        "boosting",
        _create_estimator,
        _get_space,
        "tree",
        _get_initial_params,
        _estimate_cost,
        enabled_by_default=True,
        max_fit_seconds=60,
        preset_params=_list_presets,
        scale_params=_scale_params,
        always_promoted=True,
    )
)
