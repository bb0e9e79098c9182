"""Custom selectors: score functions and scikit-learn selector objects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from fstrack.exceptions import InputError
from fstrack.models.params import resolve_nested_params
from fstrack.selectors.base import Selector
from fstrack.selectors.fscores import rank_by_anova
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking, rank_by_score
from fstrack.utils.weights import accepts_weights

MAX_SCORE = 1e300


def coerce_selector(value: Any, name: str | None) -> Selector:
    """Convert a score function, a scikit-learn selector, or a pipeline that ends in one."""
    if isinstance(value, Selector):
        return replace(value, name=name or value.name)
    if isinstance(value, type) and hasattr(value, "get_support"):
        raise InputError(f"A selector must be an instance, not a class: write {value.__name__}().")
    if hasattr(last_step := _get_last_step(value), "get_support"):
        return Selector(name or type(last_step).__name__, partial(_rank_by_object, value), weighting=None)
    if not callable(value):
        raise InputError(
            f"A selector must be a name, a function score(X, y) or a scikit-learn selector; got {value!r}."
        )
    function = value.func if isinstance(value, partial) else value
    name = name or getattr(function, "__name__", type(function).__name__)
    return Selector(name, partial(_rank_by_function, value), weighting="native" if accepts_weights(value) else None)


def read_ranking(selector: Any, tie_order: np.ndarray | None = None) -> Ranking:
    """Return the ranking of a fitted scikit-learn `selector`: its selected features first, then by rank and score."""
    support = selector.get_support()
    scores = _read_scores(selector, support)
    order = np.arange(len(support)) if tie_order is None else tie_order
    keys = (-np.nan_to_num(scores, nan=-np.inf), getattr(selector, "ranking_", ~support), ~support)
    return Ranking(order[np.lexsort([key[order] for key in keys])].astype(np.int32), scores)


def _get_last_step(value: Any) -> Any:
    return value.steps[-1][1] if hasattr(value, "steps") else value


def _rank_by_function(score_function: Callable[..., Any], data: SelectorInput) -> Ranking:
    result = score_function(data.X, data.y, **({} if data.weights is None else {"sample_weight": data.weights}))
    scores = np.asarray(result[0] if isinstance(result, tuple) else result, dtype=float)  # (scores, p-values)
    if scores.shape != data.X.shape[1:]:
        raise InputError(
            f"A selector must return one score for each of {data.X.shape[1]} features; got shape {scores.shape}."
        )
    return rank_by_score(scores, data.is_constant)


def _rank_by_object(template: Any, data: SelectorInput) -> Ranking:
    """Rank with a clone of `template`. `RFE` and `SelectKBest` are set to rank all features, because k is searched."""
    from sklearn.feature_selection import RFE, SelectKBest  # slow to import

    estimator = clone(template)
    selector = _get_last_step(estimator)
    resolve_nested_params(estimator, data.seed, ())
    if type(selector) is RFE:
        selector.set_params(n_features_to_select=1)
    elif isinstance(selector, SelectKBest):
        selector.set_params(k="all")
    estimator.fit(data.X, data.y)
    if (column_count := len(selector.get_support())) != data.X.shape[1]:
        raise InputError(f"The steps before a selector must keep the {data.X.shape[1]} columns; got {column_count}.")
    return read_ranking(selector, rank_by_anova(data).order)


def _read_scores(selector: Any, support: np.ndarray) -> np.ndarray:
    """Return the scores of `selector`, or its estimator's importances, which after elimination cover only `support`."""
    estimator, scores = getattr(selector, "estimator_", None), np.full(len(support), np.nan)
    values = getattr(
        selector, "scores_", getattr(selector, "variances_", getattr(estimator, "feature_importances_", None))
    )
    if values is None and estimator is not None and hasattr(estimator, "coef_"):
        values = np.abs(np.atleast_2d(estimator.coef_)).sum(0)
    if values is not None:
        scores[slice(None) if len(values) == len(support) else support] = values
    return np.clip(scores, -MAX_SCORE, MAX_SCORE)
