"""The RBF support vector machine."""

from collections.abc import Mapping
from typing import Any

from fstrack.models.base import MODELS, Model, Problem, Relative
from fstrack.svm import SVC, SVR

MAX_CACHED_ROWS = 13_000  # with more rows, a fit with a large C can overflow the kernel cache


def _create_estimator(problem: Problem) -> Any:
    return SVC() if problem.n_classes else SVR()


def _get_space(problem: Problem) -> dict[str, Any]:
    # In regression, C, epsilon and tol are in the target's units, as in scikit-learn's SVR.
    scale = problem.target_scale
    max_c = 1000 if problem.rows <= 1000 else 100 if problem.rows <= MAX_CACHED_ROWS else 10
    space = {
        "C": {"low": 0.1 * scale, "high": float(max_c * scale), "log": True},
        "gamma": Relative({"low": 0.02, "high": 20.0, "log": True}, "per_feature"),
    }
    if problem.n_classes:
        return space | problem.class_weight_space
    return space | {"epsilon": {"low": 0.02 * scale, "high": 0.5 * scale, "log": True}, "tol": 1e-3 * scale}


def _get_initial_params(problem: Problem) -> dict[str, Any]:
    return {"C": problem.target_scale, "gamma": 1.0, "epsilon": 0.1 * problem.target_scale}


def _list_presets(problem: Problem) -> list[dict[str, Any]]:
    """Return presets with a larger gamma, a larger C and a smaller gamma."""
    return [{"C": C * problem.target_scale, "gamma": gamma} for C, gamma in ((2, 6.0), (10, 0.7), (3, 0.1))]


def _estimate_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    margin_factor = (1 + params["C"] / problem.target_scale) ** (0.3 if problem.n_classes else 0.6)
    cache_miss_factor = max(1.0, problem.rows / MAX_CACHED_ROWS)
    return 2e-4 + 1e-9 * problem.rows**2 * (0.025 * k + 0.7 * margin_factor) * cache_miss_factor


MODELS.register(
    Model(
        "svm",
        _create_estimator,
        _get_space,
        "scaled",
        _get_initial_params,
        _estimate_cost,
        enabled_by_default=True,
        max_fit_seconds=2,
        preset_params=_list_presets,
    )
)
