"""Selectors detect informative missingness and ignore random missingness."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_selection import chi2, f_classif

from fstrack import TopK
from fstrack.data import make_dataset
from fstrack.preprocessing import preprocess_fold
from fstrack.records.dataset import ColumnRoles
from fstrack.selectors import SELECTORS, rank_features
from tests import tables

pytestmark = pytest.mark.filterwarnings("error")
BUILTIN_NAMES = [name for name in SELECTORS.builtin if name != "none"]


def make_informative_missingness(kind, class_count):
    """Return a table whose last column is observed, with 5% errors, only in the upper part of the target."""
    rng = np.random.default_rng(0)
    X, latent = rng.normal(size=(400, 6)), rng.random(400)
    y = (latent * class_count).astype(int) if class_count else latent
    X[:, 0] += latent
    is_observed = (y >= (1 if class_count else 0.5)) ^ (rng.random(400) < 0.05)
    values = {"constant": 1.0, "zero": 0.0, "continuous": X[:, -1], "discrete": rng.integers(1, 6, 400)}[kind]
    X[:, -1] = np.where(is_observed, values, np.nan)
    return X, y


@pytest.mark.parametrize("selector", BUILTIN_NAMES)
@pytest.mark.parametrize("class_count", [2, 3, 0])
def test_informative_missingness_ranks_first(selector, class_count):
    for kind in ("constant", "zero", "continuous", "discrete"):
        assert TopK(selector).fit(*make_informative_missingness(kind, class_count)).ranking_[-1] == 1, kind


@pytest.mark.parametrize("score_function", [f_classif, chi2])
@pytest.mark.parametrize("kind", ["constant", "continuous", "discrete"])
def test_score_function_detects_informative_missingness(score_function, kind):
    X, y = make_informative_missingness(kind, 2)
    assert TopK(score_function).fit(np.abs(X), y).ranking_[-1] == 1


@pytest.mark.parametrize("selector", ["anova", "mutual_info", "rf_importance"])
@pytest.mark.parametrize("class_count", [2, 0])
def test_random_missingness_is_equivalent_to_median_imputation(selector, class_count):
    X, y = tables.make_synthetic_data(300, 30, classes=class_count)
    X = X.mask(np.random.default_rng(1).random(X.shape) < np.linspace(0.2, 0.95, 30))
    assert_array_equal(TopK(selector).fit(X, y).scores_, TopK(selector).fit(X.fillna(X.median()), y).scores_)


@pytest.mark.parametrize("selector", BUILTIN_NAMES)
@pytest.mark.parametrize("class_count", [2, 0])
def test_random_missingness_does_not_rank_noise_above_signal(selector, class_count):
    X, y = tables.make_synthetic_data(300, 30, classes=class_count)
    X = X.mask(np.random.default_rng(1).random(X.shape) < np.linspace(0.2, 0.95, 30))
    assert list(TopK(selector, 2).fit(X, y).get_feature_names_out()) == ["c0", "c1"]


def test_encoding_preserves_signal_of_observed_values():
    X, y = tables.make_noise(600, 3)
    X[:, 2] += 2 * y
    X[np.random.default_rng(1).random(600) < 0.05 + 0.2 * y, 2] = np.nan
    median_imputed = np.where(np.isnan(X), np.nanmedian(X[:, 2]), X)
    assert TopK("anova").fit(X, y).scores_[2] > f_classif(median_imputed, y)[0][2]


def test_rank_features_ignores_held_out_rows():
    dataset = make_dataset(*make_informative_missingness("continuous", 2), ColumnRoles(), every_column=True)
    X, y, rows = dataset.X.copy(order="F"), dataset.y.copy(), np.arange(300)
    X[300:], y[300:] = np.nan, 1 - y[300:]
    expected, actual = (
        rank_features(SELECTORS.get("anova"), preprocess_fold(variant, rows, 0), 6, 0, "quantile")
        for variant in (dataset, replace(dataset, X=X, y=y))
    )
    assert expected.order[0] == 5
    assert_array_equal(actual.scores, expected.scores)
    assert np.isnan(dataset.X[:300, 5]).any()
