"""The selectors that fit a model or search neighbors, against reference implementations."""

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression, Ridge, enet_path
from sklearn.preprocessing import scale

from fstrack import TopK
from fstrack.selectors import boosting, linear
from tests import tables
from tests.runs import run_small_study


def get_order(selector, X, y):
    return np.argsort(TopK(selector, k=X.shape[1]).fit(X, y).ranking_)


@pytest.mark.parametrize("load", [load_diabetes, load_breast_cancer])
def test_lasso_follows_order_of_entry(load):
    X, y = load(return_X_y=True)
    options = {"l1_ratio": linear.L1_RATIO, "alphas": 2000, "eps": 1e-2, "tol": 1e-6, "max_iter": 10_000}
    is_active = enet_path(scale(X), scale(y), **options)[1] != 0
    entry_steps = np.where(is_active.any(1), is_active.argmax(1), 2000)
    assert set(get_order("lasso", X, y)[:4]) == set(np.argsort(entry_steps)[:4])
    assert np.corrcoef(np.argsort(get_order("lasso", X, y)), entry_steps)[0, 1] > 0.8


@pytest.mark.parametrize("load", [load_diabetes, load_breast_cancer])
def test_rfe_equals_scikit_learn(load):
    X, y = load(return_X_y=True)
    reference = RFE(Ridge(linear.RIDGE_PENALTY_PER_ROW * len(X)), n_features_to_select=1).fit(scale(X), y)
    assert_array_equal(get_order("rfe", X, y), np.argsort(reference.ranking_))


def test_relieff_equals_its_definition():
    X, y = load_wine(return_X_y=True)
    scaled, priors, expected = X / np.ptp(X, axis=0), np.bincount(y) / len(y), np.zeros(X.shape[1])
    for row, label in enumerate(y):
        differences = np.abs(scaled - scaled[row])
        order = [other for other in np.argsort(differences.sum(1)) if other != row]
        for other_label, prior in enumerate(priors):
            mean = differences[[other for other in order if y[other] == other_label][:10]].mean(0)
            expected += mean * (-1 if other_label == label else prior / (1 - priors[label])) / len(y)
    assert_allclose(TopK("relieff").fit(X, y).scores_, expected, rtol=1e-5)


def test_relieff_equals_skrebate_on_two_classes():
    X, y = load_breast_cancer(return_X_y=True)
    expected = [0.072337, 0.082758, 0.076349, 0.065552, 0.035466, 0.05349]  # ReliefF(n_neighbors=10) of skrebate 0.8.4
    assert_allclose(TopK("relieff").fit(X[:200, :6], y[:200]).scores_, expected, atol=2e-6)


def test_boosting_gain_equals_lightgbm():
    X, y = load_breast_cancer(return_X_y=True)
    params = boosting.get_booster_params(len(y), 2) | {"objective": "binary", "verbose": -1, "num_threads": 1}
    expected = lightgbm.train(params, lightgbm.Dataset(X, y)).feature_importance("gain")
    assert np.corrcoef(TopK("boosting_gain").fit(X, y).scores_, expected)[0, 1] > 0.85


@pytest.mark.parametrize("selector", ["relieff", "boosting_gain"])
@pytest.mark.parametrize("is_regression", [False, True])
def test_selector_finds_interaction(selector, is_regression):
    X = np.random.default_rng(0).normal(size=(600, 8))
    y = X[:, 3] * X[:, 6]
    assert set(get_order(selector, X, y if is_regression else y > 0)[:2]) == {3, 6}


@pytest.mark.parametrize(
    "make_selector",
    [
        lambda k: RFE(LogisticRegression(), n_features_to_select=k),
        lambda k: SelectKBest(f_classif, k=k),
        lambda k: SelectFromModel(ExtraTreesClassifier(10, random_state=0), max_features=k, threshold=-np.inf),
    ],
)
def test_top_k_accepts_scikit_learn_selector(make_selector):
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    expected = make_selector(4).fit(X, y).get_support()
    assert_array_equal(TopK(make_selector(9), k=4).fit(X, y).get_support(), expected)


def test_study_accepts_scikit_learn_selector():
    result = run_small_study(*tables.make_synthetic_data(), 3, selectors=[RFE(LogisticRegression())], k=2)
    assert (result.answer.best.selector, set(result.answer.best.features)) == ("RFE", {"c0", "c1"})


def test_boosting_gain_finds_the_signal_among_screened_features():
    X = np.random.default_rng(0).normal(size=(60, boosting.MIN_FEATURE_LIMIT + 500))
    assert get_order("boosting_gain", X, X[:, -7] > 0)[0] == X.shape[1] - 7
