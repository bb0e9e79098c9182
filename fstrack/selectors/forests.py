"""Selectors that fit a random forest, and therefore detect interactions."""

from typing import Any

from fstrack.forest import RandomForestClassifier, RandomForestRegressor
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking, rank_by_score

MIN_TREE_COUNT = 100
MAX_TREE_COUNT = 5000
MAX_ROWS_PER_TREE = 20_000
# Trees beyond MIN_TREE_COUNT are added only while the estimated time of the forest is below this limit.
MAX_EXTENDED_SECONDS = 1.0
SECONDS_PER_ROW_AND_CANDIDATE = 5e-8
MAX_REGRESSION_SECONDS = 10  # above this estimate, a regression forest tries fewer than a third of the features
# A split on a sparse feature separates few rows, so an unlimited tree is a chain of hundreds of splits.
MAX_SCREENED_DEPTH = 16


def get_tree_count(row_count: int, feature_count: int, is_regression: bool = False) -> int:
    """Return one tree per feature, within limits: a tree scores only the few features that it splits on."""
    count_limit = int(MAX_EXTENDED_SECONDS / _estimate_tree_seconds(row_count, feature_count, is_regression))
    return max(MIN_TREE_COUNT, min(feature_count, count_limit, MAX_TREE_COUNT))


def estimate_seconds(row_count: int, feature_count: int, max_k: int) -> float:
    """Estimate the time of one ranking for a classification target."""
    tree_seconds = _get_depth_factor(row_count) * _estimate_tree_seconds(row_count, feature_count, False)
    return get_tree_count(row_count, feature_count) * tree_seconds


def get_regression_candidate_count(row_count: int, feature_count: int) -> int:
    """Return a third of `feature_count`, or as few as its square root if the forest would be too slow."""
    seconds_per_candidate = MIN_TREE_COUNT * SECONDS_PER_ROW_AND_CANDIDATE * row_count * _get_depth_factor(row_count)
    count_limit = max(feature_count**0.5, MAX_REGRESSION_SECONDS / seconds_per_candidate)
    return max(1, min(feature_count // 3, int(count_limit)))


def rank_by_impurity(data: SelectorInput) -> Ranking:
    """Rank by the total impurity decrease of each feature's splits."""
    return rank_by_score(_fit_forest(data).gini_importances_, data.is_constant)


def rank_by_permutation(data: SelectorInput) -> Ranking:
    """Rank by out-of-bag permutation importance."""
    return rank_by_score(_fit_forest(data, permutation_importance=True).permutation_importances_, data.is_constant)


def _get_depth_factor(row_count: int) -> float:
    """Return the time per row relative to a small table: trees are deeper, and columns exceed the CPU cache."""
    return min(max(1, (row_count / 2_000) ** 0.4), 3.5)


def _estimate_tree_seconds(row_count: int, feature_count: int, is_regression: bool) -> float:
    candidate_count = feature_count / 3 if is_regression else feature_count**0.5
    return SECONDS_PER_ROW_AND_CANDIDATE * row_count * candidate_count


def _fit_forest(data: SelectorInput, **params: Any) -> Any:
    row_count, feature_count = data.X.shape
    params |= {
        "n_estimators": get_tree_count(row_count, feature_count, data.is_regression),
        "max_samples": MAX_ROWS_PER_TREE if row_count > MAX_ROWS_PER_TREE else None,
        "max_depth": MAX_SCREENED_DEPTH if data.is_screened else None,
        "random_state": data.seed,
    }
    candidate_count = int(feature_count**0.5) if data.is_screened else get_regression_candidate_count(*data.X.shape)
    forest = (
        RandomForestRegressor(max_features=candidate_count, min_samples_split=6, **params)
        if data.is_regression
        else RandomForestClassifier(**params)
    )
    return forest.fit_arrays(data.X, data.y, data.weights)
