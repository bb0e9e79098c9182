"""The selector that fits gradient-boosted trees."""

import math

import numpy as np

from fstrack.models.lightgbm_estimator import LightGBMEstimator
from fstrack.selectors.fscores import center_targets, rank_by_anova
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking

TREE_COUNT = 60
MIN_ROUND_COUNT = 10
MAX_BIN_COUNT = 31
MAX_LEAF_COUNT = 31
# With more features than both limits, LightGBM's time per feature dominates, so it gets the best by the F-test.
MIN_FEATURE_LIMIT = 2_000
MAX_FEATURES_PER_ROW = 20


def get_booster_params(row_count: int, class_count: int) -> dict[str, float]:
    """Return the LightGBM parameters of the ranking. With more than two classes, a round has a tree for each."""
    round_count = TREE_COUNT if class_count <= 2 else max(MIN_ROUND_COUNT, TREE_COUNT // class_count)
    return {
        "num_iterations": round_count,
        "learning_rate": min(0.3, 6 / round_count),
        "num_leaves": int(np.clip(math.sqrt(row_count) / 2, 4, MAX_LEAF_COUNT)),
        "min_data_in_leaf": int(np.clip(row_count // 20, 1, 20)),
        "lambda_l2": 1.0,
        "max_bin": MAX_BIN_COUNT,
        "feature_fraction_bynode": 0.5,
    }


def rank_by_gain(data: SelectorInput) -> Ranking:
    """Rank by the total gain of each feature's splits. Features without a split follow in F-test order."""
    y = center_targets(data.y) if data.is_regression else data.encode_target()
    params = get_booster_params(len(y), 0 if data.is_regression else int(y.max()) + 1)
    estimator = LightGBMEstimator(not data.is_regression, random_state=data.seed, **params)
    order, gains = rank_by_anova(data).order, np.zeros(data.X.shape[1])
    features = np.sort(order[: _get_feature_limit(len(y))])
    estimator.fit_rounds(data.X if len(features) == len(gains) else data.X[:, features], y, sample_weight=data.weights)
    gains[features] = estimator.predictor_.booster.feature_importance("gain")
    return Ranking(order[np.argsort(-gains[order], kind="stable")], gains)


def estimate_seconds(row_count: int, feature_count: int, max_k: int) -> float:
    """Estimate the time of one ranking."""
    feature_count = min(feature_count, _get_feature_limit(row_count))
    return TREE_COUNT * feature_count * (7e-10 * row_count + 7e-8 * min(MAX_LEAF_COUNT, math.sqrt(row_count) / 2))


def _get_feature_limit(row_count: int) -> int:
    return max(MIN_FEATURE_LIMIT, MAX_FEATURES_PER_ROW * row_count)
