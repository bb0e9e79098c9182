"""Logistic regression with an L2 penalty, or ridge regression."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from fstrack.models.base import MODELS, Model, Problem
from fstrack.models.linear_estimator import LinearEstimator


def _create_estimator(problem: Problem) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge  # slow to import, and most studies do not need it

    return LogisticRegression() if problem.n_classes else Ridge()


def _build_estimator(problem: Problem, params: dict[str, Any]) -> Any:
    """Return a `LinearEstimator` if it implements `params`, and otherwise scikit-learn's estimator."""
    classify = problem.n_classes > 0
    # scikit-learn rejects C together with alpha, which the default space contains.
    if classify and isinstance(params.get("C"), Real) and params["C"] > 0:
        params = {name: value for name, value in params.items() if name != "C"} | {"alpha": 1 / params["C"]}
    if LinearEstimator.supports_params(params, classify):
        return LinearEstimator(classify, **params)
    return _create_estimator(problem).set_params(**params)


def _get_space(problem: Problem) -> dict[str, Any]:
    return {"alpha": {"low": 1e-3, "high": 1e3 if problem.n_classes else 1e4, "log": True}} | problem.class_weight_space


def _list_presets(problem: Problem) -> list[dict[str, Any]]:
    return [{"alpha": 20.0 if problem.n_classes else 100.0}]


def _estimate_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    if problem.n_classes:
        output_count = problem.n_classes if problem.n_classes > 2 else 1
        iteration_factor = max(1.0, min(k, problem.rows) / 150)  # a larger problem is worse conditioned
        return 2.5e-4 + 4e-9 * problem.rows * output_count * (k + 50) * iteration_factor
    return 5e-5 + 2.5e-11 * problem.rows * k * (40 + min(k, problem.rows))


MODELS.register(
    Model(
        "linear",
        _create_estimator,
        _get_space,
        "scaled",
        {"alpha": 1.0},
        _estimate_cost,
        enabled_by_default=True,
        preset_params=_list_presets,
        builder=_build_estimator,
    )
)
