"""The selector interface, and the rules that apply to every selector."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fstrack.exceptions import InputError
from fstrack.preprocessing import PreprocessedFold
from fstrack.preprocessing.sparse import impute_sparse
from fstrack.selectors import screening
from fstrack.selectors.inputs import SelectorInput, clip_extreme_targets
from fstrack.selectors.missing import encode_missingness
from fstrack.selectors.ranking import Ranking
from fstrack.utils.weights import take_weights


@dataclass(frozen=True)
class Selector:
    """A named feature ranking method.

    Parameters
    ----------
    name : str
        The name in settings and results.
    rank : callable
        Maps a `SelectorInput` to a `Ranking`.
    enabled_by_default : bool, default=False
        Whether it belongs to the default set, if `cost` permits.
    cost : callable, optional
        `cost(row_count, feature_count, max_k)` estimates the seconds that one ranking takes.
    rank_sparse : callable, optional
        As `rank`, where `X` is a CSC matrix. Without it, `rank` receives the features that an F-test ranks highest.
    weighting : {"repeat", "native"} or None, default="repeat"
        For weighted rows, `rank` receives each row repeated in proportion to its weight, or `SelectorInput.weights`.
        With None the selector cannot rank weighted rows.
    """

    name: str
    rank: Callable[[SelectorInput], Ranking]
    enabled_by_default: bool = False
    cost: Callable[[int, int, int], float] = lambda row_count, feature_count, max_k: 0
    rank_sparse: Callable[[SelectorInput], Ranking] | None = None
    weighting: Literal["repeat", "native"] | None = "repeat"


def apply_selector(selector: Selector, data: SelectorInput) -> Ranking:
    """Validate the target of `data`, clip its extreme outliers, and rank the features."""
    return _rank_weighted_rows(selector, _prepare_target(data))


def rank_features(selector: Selector, fold: PreprocessedFold, max_k: int, seed: int, binning: str) -> Ranking:
    """Rank all features using only the training rows of `fold`.

    Parameters
    ----------
    selector : Selector
        The ranking method.
    fold : PreprocessedFold
        The training rows and their preprocessor.
    max_k : int
        The largest number of features that will be selected.
    seed : int
        The seed of randomized selectors.
    binning : {"quantile", "width"}
        How the information filters discretize numeric features.

    Returns
    -------
    Ranking
        The dataset's `required_features` come first.
    """
    dataset = fold.dataset
    params = (fold.y, dataset.schema.task == "regression", max_k, seed, binning)
    if dataset.is_sparse:
        X = impute_sparse(dataset.X[fold.rows], fold.preprocessor.fill_value)
        ranking = _rank_sparse_features(
            selector, fold, _prepare_target(SelectorInput(X, *params, weights=fold.weights))
        )
        ranking = replace(ranking, reported_count=max(max_k, screening.MAX_SCREENED_FEATURES))
    else:
        X, category_codes = fold.get_selector_input()
        data = SelectorInput(X, *params, category_codes, weights=fold.weights)
        encode_missingness(data, fold, np.arange(X.shape[1]))
        ranking = apply_selector(selector, data)
    if not dataset.required_features:
        return ranking
    is_optional = ~np.isin(ranking.order, dataset.required_features)
    return replace(ranking, order=ranking.order[np.argsort(is_optional, kind="stable")])


def _rank_weighted_rows(selector: Selector, data: SelectorInput) -> Ranking:
    return selector.rank(data if selector.weighting == "native" else data.repeat_weighted_rows())


def _prepare_target(data: SelectorInput) -> SelectorInput:
    if data.y.min() == data.y.max():
        raise InputError(f"Cannot rank features: the target is constant in all {len(data.y):,} training rows.")
    return replace(data, y=clip_extreme_targets(data.y)) if data.is_regression else data


def _rank_sparse_features(selector: Selector, fold: PreprocessedFold, data: SelectorInput) -> Ranking:
    if selector.rank_sparse is not None:
        return selector.rank_sparse(data.repeat_weighted_rows())
    f_ranking = screening.rank_sparse_by_anova(data.repeat_weighted_rows())
    features = f_ranking.order[: screening.get_screened_shape(*data.X.shape)[1]]
    indices = screening.sample_training_rows(data.y, data.is_regression, data.seed)
    X, weights = data.X[:, features][indices].toarray(order="F"), take_weights(data.weights, indices)
    data = replace(data, X=X, y=data.y[indices], is_screened=True, weights=weights)
    encode_missingness(data, replace(fold, rows=fold.rows[indices]), features)
    return screening.merge_rankings(f_ranking, _rank_weighted_rows(selector, data))
