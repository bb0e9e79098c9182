"""Properties of every registered selector."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fstrack import TopK
from fstrack.selectors import SELECTORS
from tests import tables

pytestmark = [
    pytest.mark.parametrize("selector", [name for name in SELECTORS.list_names() if name != "none"]),
    pytest.mark.filterwarnings("error"),
]


def get_ranked_names(selector, X, y):
    return [X.columns[index] for index in np.argsort(TopK(selector, X.shape[1]).fit(X, y).ranking_)]


@pytest.mark.parametrize("class_count", [2, 3, 0])
def test_selector_ranks_informative_features_first(selector, class_count):
    X, y = tables.make_synthetic_data(500, classes=class_count)
    ranked = get_ranked_names(selector, X.iloc[:, ::-1], y)
    assert ranked[:2] == ["c0", "c1"]
    assert sorted(ranked) == sorted(X.columns)


def test_selector_smaller_k_selects_prefix(selector):
    X, y = tables.load_wine_data()
    assert set(TopK(selector, 3).fit(X, y).get_feature_names_out()) == set(get_ranked_names(selector, X, y)[:3])


def test_selector_ranks_constant_features_last(selector):
    X, y = tables.make_synthetic_data()
    X = X.assign(c2=7.0, c3=np.arange(len(X)) == 5, c4=np.nan)
    assert get_ranked_names(selector, X, y)[-2:] == ["c2", "c4"]


def test_selector_is_invariant_to_category_names(selector):
    X, y = tables.make_mixed_data(400)
    renamed = X.assign(city=X.city.map({"Oslo": "z", "Lima": "m", "Pune": "a"}))
    assert_array_equal(TopK(selector).fit(X, y).scores_, TopK(selector).fit(renamed, y).scores_)
    assert set(get_ranked_names(selector, X, y)[:2]) == {"age", "city"}


def test_selector_ranks_high_cardinality_noise_below_weak_signal(selector):
    generator = np.random.default_rng(0)
    y = np.arange(1000) % 2
    categories = [f"category {index}" for index in generator.integers(200, size=1000)]
    X = pd.DataFrame({"random": categories, "weak_signal": 0.7 * y + generator.normal(size=1000)})
    assert get_ranked_names(selector, X, y) == ["weak_signal", "random"]


def test_selector_is_invariant_to_container_and_dtype(selector):
    X, y = tables.make_synthetic_data()
    X = X.mul(3).round().clip(lower=0)
    containers = [
        X,
        X.astype(int),
        X.astype("Int64"),
        X.astype("float32"),
        X.to_numpy(),
        sparse.csr_array(X.to_numpy()),
    ]
    rankings = {tuple(TopK(selector, 8).fit(container, y).ranking_) for container in containers}
    assert len(rankings) == 1


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e-20, 0), (1e40, 0)])
def test_selector_is_robust_to_target_scale_and_offset(selector, scale, offset):
    X, y = tables.make_synthetic_data(300, classes=0)
    assert get_ranked_names(selector, X.iloc[:, ::-1], scale * y + offset)[:2] == ["c0", "c1"]


@pytest.mark.parametrize("outlier", [1e99, -1e12])
def test_selector_is_robust_to_extreme_target_value(selector, outlier):
    X, y = tables.make_synthetic_data(300, classes=0)
    y[7] = outlier
    assert get_ranked_names(selector, X.iloc[:, ::-1], y)[:2] == ["c0", "c1"]
