"""A model family: an estimator, its search space and its cost estimate."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

from sklearn.base import clone, is_classifier, is_regressor

from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.models.params import encode_class_weight, resolve_nested_params
from fstrack.preprocessing import Inputs
from fstrack.utils.registry import Registry

# Hyperparameters of the pipeline around a built-in estimator.
PIPELINE_PARAMS = ("compress_tails", "log_target")


@dataclass(frozen=True)
class Problem:
    """The properties of a dataset that a search space or a cost function can depend on.

    Parameters
    ----------
    rows : int
        The number of rows in the smallest training fold.
    features : int
        The number of features.
    n_classes : int
        The number of classes; 0 for regression.
    imbalanced : bool, default=False
        Whether the classes are imbalanced and the metric is sensitive to minority classes.
    target_scale : float, default=1.0
        The standard deviation of a regression target, to one significant digit.
    classes : tuple, default=()
        The class labels, by class index.
    is_large : bool, default=False
        Whether candidates are compared on samples of the rows. Boosting then stops early.
    has_heavy_tails : bool, default=False
        Whether many numeric features are strongly skewed.
    has_positive_target, has_skewed_target : bool, default=False
        Whether a regression target is above 0, and whether it is then also more symmetric on the log scale.
    """

    rows: int
    features: int
    n_classes: int
    imbalanced: bool = False
    target_scale: float = 1.0
    classes: tuple = ()
    is_large: bool = False
    has_heavy_tails: bool = False
    has_positive_target: bool = False
    has_skewed_target: bool = False

    @property
    def class_weight_space(self) -> dict[str, Any]:
        return {"class_weight": [None, "balanced"]} if self.imbalanced else {}


@dataclass(frozen=True)
class Relative:
    """A hyperparameter whose value depends on the number of selected features `k`.

    Parameters
    ----------
    range : dict
        The range that the sampler draws `sampled` from.
    scale : {"per_feature", "power_of_k", "fraction_of_k"}
        The estimator receives `sampled / k`, `k ** sampled` as an integer, or `k ** sampled` as a fraction of `k`.
    """

    range: Any
    scale: Literal["per_feature", "power_of_k", "fraction_of_k"]

    def value(self, sampled: Any, k: int) -> Any:
        """Return the value that the estimator receives."""
        match self.scale:
            case "per_feature":
                return sampled / k
            case "power_of_k":
                return max(1, int(k**sampled + 1e-9))
            case "fraction_of_k":
                return k ** (sampled - 1)
        raise make_unknown_name_error("scale", self.scale, ["per_feature", "power_of_k", "fraction_of_k"])


def _estimate_default_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    return 1e-6 * problem.rows * k


def _list_no_presets(problem: Problem) -> list[dict[str, Any]]:
    return []


def _copy_params(params: Mapping[str, Any], fraction: float, row_count: int) -> dict[str, Any]:
    return dict(params)


@dataclass(frozen=True)
class Model:
    """An estimator with a search space.

    Parameters
    ----------
    name : str
        The name in trials and in the `models` option.
    estimator : estimator or callable
        A scikit-learn estimator, or a function that returns one for a `Problem`.
    space : dict or callable, optional
        For each hyperparameter a fixed value, a list of choices, a dict with `low`, `high` and optionally `log` or
        `step`, or an Optuna distribution; or a function that returns this dict for a `Problem`.
    inputs : {"scaled", "tree"}, default="scaled"
        "scaled" for standardized and one-hot columns; "tree" for unscaled values and target-encoded categories.
    start : dict or callable, optional
        The hyperparameters of the first trial, or a function of the `Problem`. Defaults to those of `estimator`.
    cost : callable, optional
        `cost(problem, k, params)` estimates the seconds of one fit. It allocates the budget among models.
    enabled_by_default : bool, default=False
        Whether a registered model is searched when the `models` option is not set.
    max_fit_seconds : float, default=inf
        The model is not enabled by default if the `cost` of its first trial exceeds this.
    preset_params : callable, optional
        Returns, for a `Problem`, a list of changes to `start`. Each is evaluated once before sampling begins.
    scale_params : callable, optional
        `scale_params(params, fraction, row_count)` returns the equivalent of `params` for a sample of `row_count`
        rows, which is `fraction` of the training rows. By default they are unchanged.
    always_promoted : bool, default=False
        Whether successive halving tries the model on every larger sample, because it gains most from more rows.
    builder : callable, optional
        `builder(problem, params)` returns an unfitted equivalent of `estimator` with `params`, such as a faster one.
    """

    name: str
    estimator: Any
    space: Any = None
    inputs: Inputs = "scaled"
    start: Any = None
    cost: Callable[[Problem, int, Mapping[str, Any]], float] = _estimate_default_cost
    enabled_by_default: bool = False
    max_fit_seconds: float = math.inf
    preset_params: Callable[[Problem], list[dict[str, Any]]] = _list_no_presets
    scale_params: Callable[[Mapping[str, Any], float, int], dict[str, Any]] = _copy_params
    always_promoted: bool = False
    builder: Callable[[Problem, dict[str, Any]], Any] | None = None

    def build_estimator(self, problem: Problem, params: Mapping[str, Any], seed: int) -> Any:
        """Return an unfitted estimator with `params`, for class indices. `seed` replaces each `random_state=None`."""
        # A value can be an estimator, which concurrent fits must not share.
        params = {
            name: value if _is_scalar(value) else clone(value, safe=False)
            for name, value in params.items()
            if name not in PIPELINE_PARAMS
        }
        if self.builder:
            estimator = self.builder(problem, params)
        else:
            estimator = self._create_estimator(problem).set_params(**params)
        resolve_nested_params(estimator, seed, problem.classes)
        return estimator

    def get_ranges(self, problem: Problem) -> dict[str, Any]:
        """Return `space` for `problem`."""
        return _resolve_dict(self.space, problem)

    def get_pipeline_ranges(self, problem: Problem) -> dict[str, Any]:
        """Return the ranges of those `PIPELINE_PARAMS` that can help on `problem`."""
        is_useful = (problem.has_heavy_tails and self.inputs == "scaled", problem.has_skewed_target)
        return {name: [False, True] for name in compress(PIPELINE_PARAMS, is_useful)}

    def get_inputs(self, params: Mapping[str, Any]) -> Inputs:
        return "compressed" if params.get("compress_tails") else self.inputs

    def get_initial_params(self, problem: Problem) -> dict[str, Any]:
        """Return the hyperparameters of the first trial."""
        if self.start is None:
            return self._create_estimator(problem).get_params()
        return _resolve_dict(self.start, problem)

    def validate_hyperparameters(self, problem: Problem, hyperparameters: Iterable[str]) -> None:
        """Raise `InputError` if the estimator does not support the task or `hyperparameters` (names, or ranges)."""
        estimator = self.build_estimator(problem, {}, 0)
        names = set(hyperparameters).difference(PIPELINE_PARAMS)
        valid_names = getattr(estimator, "list_param_names", estimator.get_params)()
        if self.builder and not names.issubset(valid_names):
            valid_names = self._create_estimator(problem).get_params()
        for name in sorted(names.difference(valid_names)):
            raise make_unknown_name_error(f"hyperparameter of {self.name} called", name, valid_names)
        if is_regressor(estimator) if problem.n_classes else is_classifier(estimator):
            task = "classification" if problem.n_classes else "regression"
            raise InputError(f"The model {self.name} cannot do {task}.")
        choices = hyperparameters.get("class_weight") if isinstance(hyperparameters, Mapping) else None
        for choice in choices if isinstance(choices, list) else [choices]:
            encode_class_weight(choice, problem.classes)

    def _create_estimator(self, problem: Problem) -> Any:
        return clone(self.estimator) if hasattr(self.estimator, "fit") else self.estimator(problem)


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, int | float | str)


def _resolve_dict(value: Any, problem: Problem) -> dict[str, Any]:
    return dict(value(problem) if callable(value) else value or {})


def _coerce_model(value: Any, name: str | None) -> Model:
    if isinstance(value, Model):
        return replace(value, name=name or value.name)
    estimator, space = value if isinstance(value, tuple) and len(value) == 2 else (value, None)
    if isinstance(estimator, type):
        raise InputError(f"A model must be an instance, not a class: write {estimator.__name__}().")
    if not hasattr(estimator, "fit"):
        raise InputError(f"A model must be a name, an estimator, (estimator, space) or a fstrack.Model; got {value!r}.")
    return Model(name or type(estimator).__name__, estimator, space)


MODELS: Registry[Model] = Registry("model", _coerce_model)
