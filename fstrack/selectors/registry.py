"""The built-in selectors."""

from functools import partial

import numpy as np

from fstrack.records.trial import NO_SELECTOR
from fstrack.selectors import boosting, forests, fscores, information, linear, relief, screening
from fstrack.selectors.base import Selector
from fstrack.selectors.custom import coerce_selector
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking
from fstrack.utils.registry import Registry


def _rank_by_index(data: SelectorInput) -> Ranking:
    feature_count = data.X.shape[1]
    return Ranking(np.arange(feature_count, dtype=np.int32), np.full(feature_count, np.nan))


SELECTORS: Registry[Selector] = Registry("selector", coerce_selector)

# Copies of a row would be its nearest neighbors, or in the bag and out of it, so these selectors take weights.
_make_weighted_selector = partial(Selector, weighting="native")

# The first default selector also ranks the trials that use all features, and is the first column of `fstrack rank`.
for _selector in (
    Selector(NO_SELECTOR, _rank_by_index, rank_sparse=_rank_by_index),
    Selector("anova", fscores.rank_by_anova, enabled_by_default=True, rank_sparse=screening.rank_sparse_by_anova),
    _make_weighted_selector(
        "boosting_gain", boosting.rank_by_gain, enabled_by_default=True, cost=boosting.estimate_seconds
    ),
    Selector("fscore", fscores.rank_by_fscore),
    Selector("fscore_chen_lin", fscores.rank_by_chen_lin_fscore),
    Selector("mutual_info", information.rank_by_mutual_info),
    Selector("nmi", information.rank_by_nmi),
    Selector("cmi", information.rank_by_cmi),
    Selector("cmim", information.rank_by_cmim, enabled_by_default=True, cost=information.estimate_cmim_seconds),
    Selector("jmi", information.rank_by_jmi, cost=information.estimate_greedy_seconds),
    Selector("mrmr", information.rank_by_mrmr, enabled_by_default=True, cost=information.estimate_greedy_seconds),
    _make_weighted_selector(
        "rf_importance", forests.rank_by_permutation, enabled_by_default=True, cost=forests.estimate_seconds
    ),
    _make_weighted_selector("rf_gini", forests.rank_by_impurity, cost=forests.estimate_seconds),
    Selector("lasso", linear.rank_by_lasso, enabled_by_default=True, cost=linear.estimate_seconds),
    Selector("rfe", linear.rank_by_elimination, cost=linear.estimate_seconds),
    _make_weighted_selector("relieff", relief.rank_by_relief, cost=relief.estimate_seconds),
):
    SELECTORS.register(_selector)
