"""Preprocessing, ranking and correlation on a sparse dataset agree with its dense form."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fstrack import TopK
from fstrack.analysis.features import find_correlated_features
from fstrack.data import make_dataset
from fstrack.preprocessing import preprocess_fold
from fstrack.records.dataset import ColumnRoles
from fstrack.selectors import SELECTORS, average_rankings, rank_features, resolve_selectors, screening

TRAIN_ROWS = np.arange(300)
SIGNAL_FEATURES = [10, 11, 12]


def make_datasets(task):
    """Return a sparse dataset and its dense form."""
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(400, 1500)) * (rng.random((400, 1500)) < 0.02)
    X[:, SIGNAL_FEATURES] = rng.uniform(1, 2, (400, 3)) * (rng.random((400, 3)) < 0.3)
    X[:, 0], X[:, 1], X[:, 2] = 0.1, 1e9 + rng.normal(size=400), 0
    X[:, 3], X[:, 4] = -2 * X[:, 10], X[:, 11] == 0
    X[::9, 5], X[:, 6] = np.nan, np.where(rng.random(400) < 0.2, np.nan, rng.normal(5, size=400))
    y = X[:, SIGNAL_FEATURES].sum(axis=1) + rng.normal(0, 0.1, 400)
    y = y if task == "regression" else np.digitize(y, [0.7, 2.2])
    dense = make_dataset(X, y, ColumnRoles(task=task), every_column=True)
    return replace(dense, X=sparse.csc_array(dense.X)), dense


def rank_training_rows(name, dataset):
    return rank_features(SELECTORS.get(name), preprocess_fold(dataset, TRAIN_ROWS, 0), 10, 0, "quantile")


@pytest.mark.parametrize("inputs", ["scaled", "tree"])
def test_sparse_preprocessing_equals_dense(inputs):
    folds = [preprocess_fold(dataset, TRAIN_ROWS, 0) for dataset in make_datasets("regression")]
    actual, expected = (fold.transform_test(np.arange(300, 400), np.arange(1500), inputs) for fold in folds)
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_sparse_anova_equals_dense(task):
    actual, expected = (rank_training_rows("anova", dataset) for dataset in make_datasets(task))
    assert_allclose(actual.scores, expected.scores, rtol=1e-5, atol=1e-9)
    assert_array_equal(actual.order[:50], expected.order[:50])


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("name", ["mutual_info", "cmim", "rf_importance"])
def test_selector_reorders_screened_features_of_training_rows(task, name):
    dataset, _ = make_datasets(task)
    ranking, f_ranking = (rank_training_rows(selector, dataset) for selector in (name, "anova"))
    assert 12 in ranking.order[:5]
    assert set(ranking.order[:1000]) == set(f_ranking.order[:1000])
    assert_array_equal(ranking.order[1000:], f_ranking.order[1000:])
    assert np.isnan(ranking.scores[ranking.order[1000:]]).all()
    assert_array_equal(ranking.order, rank_training_rows(name, dataset.select_rows(TRAIN_ROWS)).order)


def test_row_sample_includes_rare_class(monkeypatch):
    monkeypatch.setattr(screening, "MAX_DENSE_ROWS", 20)
    indices = screening.sample_training_rows(np.arange(10_000) == 77, False, 0)
    assert 77 in indices and len(indices) <= 22


def test_average_rankings_omits_unreported_features():
    sparse_ranking, dense_ranking = (rank_training_rows("anova", dataset) for dataset in make_datasets("regression"))
    mean_rank, mean_score = average_rankings([sparse_ranking] * 2)
    assert_array_equal(mean_rank[sparse_ranking.order[:1000]], np.arange(1, 1001))
    assert np.isnan([mean_rank[sparse_ranking.order[1000:]], mean_score[sparse_ranking.order[1000:]]]).all()
    mean_rank, mean_score = average_rankings([dense_ranking, replace(dense_ranking, order=dense_ranking.order[::-1])])
    assert (mean_rank == 750.5).all()
    assert_array_equal(mean_score, dense_ranking.scores)


def test_default_selectors_are_kept_for_sparse_input():
    notices = []
    selectors = resolve_selectors(None, 16_000, 100_000, 300, include_all=False, notify=notices.append, is_sparse=True)
    assert {"cmim", "mrmr", "rf_importance"} <= set(selectors) and not notices


def test_sparse_correlations_equal_dense():
    folds = [preprocess_fold(dataset, TRAIN_ROWS, 0) for dataset in make_datasets("regression")]
    actual, expected = (find_correlated_features(fold, np.array([0, 1, 6, 10, 11])) for fold in folds)
    assert {name: list(matches) for name, matches in actual.items()} == {"x10": ["x3"], "x11": ["x4"]}
    assert actual == {name: pytest.approx(matches) for name, matches in expected.items()}


def test_top_k_keeps_input_over_dense_limit_sparse():
    X = sparse.random_array((4_000, 70_000), density=0.0005, format="csr", rng=0)
    y = np.arange(4_000) % 2
    X = sparse.hstack([X, (y * (np.arange(4_000) % 3 == 0))[:, None]], format="csr")
    selector = TopK("mutual_info", k=3).fit(X, y)
    assert selector.ranking_[-1] == 1 and sparse.issparse(selector.transform(X))
