"""The default selectors and the size of their forests."""

import numpy as np
import pytest

from fstrack import TopK
from fstrack.selectors import SELECTORS, resolve_selectors
from fstrack.selectors.forests import MIN_TREE_COUNT, get_regression_candidate_count, get_tree_count
from tests import tables


def resolve_names(requested, row_count, feature_count, include_all=False):
    notices = []
    selectors = resolve_selectors(
        requested, row_count, feature_count, 300, include_all=include_all, notify=notices.append
    )
    return list(selectors), [notice.code for notice in notices]


@pytest.mark.parametrize("shape", [(150, 4), (100, 6000), (100, 50_000), (2000, 2000)])
def test_resolve_selectors_default_set_starts_with_anova(shape):
    assert resolve_names(None, *shape) == (["anova", "boosting_gain", "cmim", "mrmr", "rf_importance", "lasso"], [])


def test_resolve_selectors_include_all_omits_only_none():
    names, _ = resolve_names(None, 100, 10, include_all=True)
    assert names[0] == "anova"
    assert SELECTORS.builtin.keys() - names == {"none"}


def test_resolve_selectors_excludes_slow_selectors_unless_requested():
    assert resolve_names(None, 10**6, 1000) == (["anova"], ["slow_selectors_excluded"])
    assert resolve_names(["mrmr"], 10**6, 1000) == (["mrmr"], [])


@pytest.mark.parametrize("shape", [(200, 10), (200, 100), (100_000, 1000)])
def test_tree_count_is_minimal_for_narrow_or_large_tables(shape):
    assert get_tree_count(*shape) == MIN_TREE_COUNT


@pytest.mark.parametrize("selector", ["rf_importance", "rf_gini"])
def test_forest_selection_is_stable_across_seeds_on_wide_table(selector):
    X, y = tables.make_noise(60, 3000)
    X[:, -5:] += 2 * y[:, None]
    for seed in range(2):
        support = TopK(selector, random_state=seed).fit(X, y).get_support()
        assert np.flatnonzero(support).tolist() == list(range(2995, 3000))


@pytest.mark.parametrize(
    ("shape", "expected"), [((50, 2), 1), ((1_000, 3_000), 1_000), ((100, 21_000), 7_000), ((40_000, 900), 30)]
)
def test_regression_forest_tries_fewer_features_only_on_large_tables(shape, expected):
    assert get_regression_candidate_count(*shape) == expected
