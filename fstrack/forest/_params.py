"""Constraints on the estimator parameters, and their conversion to the inputs of the tree builder."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from fstrack.exceptions import InputError
from fstrack.forest._node import ENTROPY, GINI, SQUARED_ERROR
from fstrack.forest._random import Bagging, build_sum_tree
from fstrack.forest._structures import TreeParams

MAX_INT32 = 2**31 - 1
SEED_RANGE = 2**32
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "squared_error": SQUARED_ERROR}

POSITIVE_INTEGER = Interval(Integral, 1, None, closed="left")
_FRACTION = Interval(RealNotInt, 0, 1, closed="right")

# Each estimator is validated against the entries for the parameters that it has.
PARAMETER_CONSTRAINTS: dict[str, list[Any]] = {
    "max_features": [POSITIVE_INTEGER, _FRACTION, StrOptions({"sqrt", "log2"}), None],
    "max_depth": [POSITIVE_INTEGER, None],
    "min_samples_split": [Interval(Integral, 2, None, closed="left"), _FRACTION],
    "min_samples_leaf": [POSITIVE_INTEGER, _FRACTION],
    "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
    "random_state": ["random_state"],
    "class_weight": [Mapping, StrOptions({"balanced"}), None],
    "n_estimators": [POSITIVE_INTEGER],
    "bootstrap": ["boolean"],
    "max_samples": [POSITIVE_INTEGER, Interval(RealNotInt, 0, None, closed="neither"), None],
    "oob_score": ["boolean"],
    "permutation_importance": ["boolean"],
    "n_jobs": [POSITIVE_INTEGER, Interval(Integral, None, -1, closed="right"), None],
    "n_iterations": [POSITIVE_INTEGER],
    "oob_selection": ["boolean"],
}


def resolve_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(SEED_RANGE, dtype=np.int64))


def _resolve_sample_count(value: Any, minimum: int, n_samples: int) -> int:
    return min(int(value), MAX_INT32) if isinstance(value, Integral) else max(minimum, math.ceil(value * n_samples))


def _resolve_max_features(value: Any, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str):
        return max(1, math.isqrt(n_features) if value == "sqrt" else int(math.log2(n_features)))
    return min(n_features, int(value)) if isinstance(value, Integral) else max(1, int(value * n_features))


def make_tree_params(estimator: Any, n_samples: int, n_features: int) -> TreeParams:
    min_leaf_size = _resolve_sample_count(estimator.min_samples_leaf, 1, n_samples)
    return TreeParams(
        criterion=CRITERIA[estimator.criterion],
        max_features=_resolve_max_features(estimator.max_features, n_features),
        max_depth=min(int(estimator.max_depth or MAX_INT32), MAX_INT32),
        min_split_size=max(_resolve_sample_count(estimator.min_samples_split, 2, n_samples), 2 * min_leaf_size),
        min_leaf_size=min_leaf_size,
        min_leaf_weight_fraction=float(estimator.min_weight_fraction_leaf),
        has_random_thresholds=estimator._has_random_thresholds,
        feature_sum_tree=np.empty(0),
    )


def apply_feature_weights(params: TreeParams, feature_weights: np.ndarray) -> TreeParams:
    """Return a copy of `params` that samples features in proportion to `feature_weights`."""
    max_features = min(params.max_features, int(np.count_nonzero(feature_weights)))
    return params._replace(max_features=max_features, feature_sum_tree=build_sum_tree(feature_weights))


def make_bagging(seed: int, bootstrap: bool, max_samples: Any, n_samples: int, weights: np.ndarray | None) -> Bagging:
    """Return the row sampling. `weights` are sampling weights if `bootstrap`, and weights within the tree otherwise."""
    cumulative_weights = np.empty(0) if weights is None else weights.cumsum()
    total_weight = n_samples if weights is None else cumulative_weights[-1]
    if not 0 < total_weight < np.inf:
        raise InputError(
            f"The total weight from sample_weight and class_weight must be finite and above zero; got {total_weight}."
        )
    if not bootstrap:
        if max_samples is not None:
            raise InputError(f"max_samples must be None if bootstrap=False; got {max_samples!r}.")
        draw_count = 0
    elif max_samples is None:
        draw_count = n_samples
    elif isinstance(max_samples, Integral):
        draw_count = min(int(max_samples), MAX_INT32)
    else:
        draw_count = max(1, int(max_samples * total_weight))
    row_weights = np.ones(n_samples) if weights is None else np.array(weights)
    return Bagging(seed, draw_count, float(draw_count or total_weight), row_weights, cumulative_weights)


def compute_class_weights(class_weight: Any, classes: np.ndarray, class_totals: np.ndarray) -> np.ndarray:
    """Return the weight of each of `classes`, whose total sample weights are `class_totals`."""
    if isinstance(class_weight, str):
        return class_totals.sum() / (len(class_totals) * np.where(class_totals > 0, class_totals, np.inf))
    if not all(isinstance(weight, Real) and float(weight) >= 0 for weight in class_weight.values()):
        raise InputError(f"The values of class_weight must be non-negative numbers; got {class_weight!r}.")
    labels = classes.tolist()
    # A fold may lack a class. An unknown key together with a class that has no key indicates a misspelled label.
    if set(class_weight) - set(labels) and set(labels) - set(class_weight):
        raise InputError(f"The keys of class_weight must be among the classes {labels}; got {class_weight!r}.")
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
