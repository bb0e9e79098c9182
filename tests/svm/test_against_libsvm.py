"""Comparison with scikit-learn's SVC and SVR."""

import numpy as np
import pytest
from sklearn import svm as libsvm
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from fstrack.svm import SVC, SVR
from tests.shared import load_labeled_table


def make_scaled_classification(row_count, feature_count, class_count):
    X, y = make_classification(
        row_count,
        max(feature_count, 6),
        n_informative=6,
        n_redundant=0,
        n_classes=class_count,
        flip_y=0.1,
        random_state=0,
    )
    return scale(X[:, :feature_count]), y


def sample_log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


@pytest.mark.parametrize(
    ("row_count", "feature_count", "class_count", "params"),
    [
        pytest.param(200, 5, 2, {}, id="defaults"),
        pytest.param(200, 5, 2, {"gamma": "auto", "class_weight": {1: 4.0}}, id="explicit class weights"),
        pytest.param(300, 8, 4, {"C": 10, "class_weight": "balanced"}, id="shared kernel"),
        pytest.param(650, 8, 26, {"C": 3}, id="kernel per class pair"),
        pytest.param(700, 100, 3, {"C": 3}, id="wide"),
        pytest.param(900, 6, 2, {"C": 30}, id="on-demand kernel"),
        pytest.param(900, 6, 2, {"C": 30, "cache_size": 0.05}, id="full cache"),
        pytest.param(900, 6, 2, {"C": 30, "cache_size": 1e-6}, id="no cache"),
        pytest.param(1600, 10, 2, {"C": 10, "gamma": 2.0}, id="every coefficient free"),
    ],
)
def test_svc_decision_function_matches_libsvm(row_count, feature_count, class_count, params):
    X, y = make_scaled_classification(row_count + 200, feature_count, class_count)
    model, reference = (
        estimator_class(tol=1e-5, **params).fit(X[:row_count], y[:row_count]) for estimator_class in (SVC, libsvm.SVC)
    )
    assert model.converged_
    np.testing.assert_array_equal(model.predict(X[row_count:]), reference.predict(X[row_count:]))
    # Both solvers round their kernel to float32, and C amplifies the error.
    tolerance = 1e-4 + 2e-5 * model.C
    np.testing.assert_allclose(
        model.decision_function(X[row_count:]), reference.decision_function(X[row_count:]), atol=tolerance
    )


def test_svc_objective_matches_libsvm_with_large_c():
    """The optimum is too flat to determine decision values far from the data, so the objectives are compared."""
    X, y = make_scaled_classification(800, 2, 2)
    model, reference = (
        estimator_class(C=1000, gamma=1.0, tol=1e-5).fit(X[:600], y[:600]) for estimator_class in (SVC, libsvm.SVC)
    )

    def compute_objective(model):
        coefficients = model.dual_coef_[0]
        return coefficients @ rbf_kernel(model.support_vectors_, gamma=1.0) @ coefficients / 2 - abs(coefficients).sum()

    assert compute_objective(model) == pytest.approx(compute_objective(reference), rel=1e-6)
    np.testing.assert_array_equal(model.predict(X[600:]), reference.predict(X[600:]))


@pytest.mark.parametrize("class_count", [2, 4])
def test_svc_fitted_attributes_match_libsvm(class_count):
    X, y = make_scaled_classification(150, 6, class_count)
    model, reference = (estimator_class(tol=1e-7).fit(X, y) for estimator_class in (SVC, libsvm.SVC))
    for name in ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"):
        np.testing.assert_allclose(getattr(model, name), getattr(reference, name), atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("row_count", "params"),
    [
        (200, {}),
        (200, {"epsilon": 0.0}),
        (200, {"epsilon": 50.0}),
        (800, {"C": 0.03, "epsilon": 0.5}),
        (600, {"C": 300, "epsilon": 0.01, "gamma": 0.05}),
    ],
)
def test_svr_predictions_match_libsvm(row_count, params):
    X, y = map(scale, make_friedman1(row_count + 100, 5, noise=1.0, random_state=0))
    model, reference = (
        estimator_class(tol=1e-5, **params).fit(X[:row_count], y[:row_count]) for estimator_class in (SVR, libsvm.SVR)
    )
    np.testing.assert_allclose(
        model.predict(X[row_count:]), reference.predict(X[row_count:]), atol=1e-4 + 2e-5 * model.C
    )


def test_svc_merged_duplicates_match_libsvm():
    X, y = make_scaled_classification(500, 2, 3)
    X = X.round()
    model, reference = (estimator_class(C=0.1, tol=1e-6).fit(X, y) for estimator_class in (SVC, libsvm.SVC))
    assert len(model.support_) < len(reference.support_) / 3
    np.testing.assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("C", [0.03, 0.037, 0.05, 0.07])
def test_svc_intercept_matches_libsvm_without_free_coefficients(C):
    X, y = make_scaled_classification(400, 3, 3)
    model, reference = (
        estimator_class(C=C, gamma=0.003, class_weight="balanced").fit(X, y > 0)
        for estimator_class in (SVC, libsvm.SVC)
    )
    assert len(model.support_) == len(X)
    np.testing.assert_allclose(model.intercept_, reference.intercept_, atol=1e-3)


@pytest.mark.parametrize("name", ["wine", "iris", "whitewine", "waveform"])
def test_svc_predictions_match_libsvm_across_search_space(name):
    table, labels = load_labeled_table(f"paper/{name}.csv")
    X, y, rng = scale(table), labels.to_numpy(), np.random.default_rng(0)
    agreement_rates = []
    for trial in range(40):
        k = int(sample_log_uniform(rng, 1, X.shape[1] + 1))
        X_subset = X[:, rng.permutation(X.shape[1])[:k]]
        train, test = np.array_split(rng.permutation(len(X))[:600], 2)
        params = {"C": sample_log_uniform(rng, 0.03, 1000), "gamma": sample_log_uniform(rng, 0.01, 30) / k}
        params["class_weight"] = "balanced" if trial % 2 else None
        model, reference = (
            estimator_class(**params).fit(X_subset[train], y[train]) for estimator_class in (SVC, libsvm.SVC)
        )
        agreement_rates.append(np.mean(model.predict(X_subset[test]) == reference.predict(X_subset[test])))
    assert np.mean(agreement_rates) >= 0.995
