"""`linear` and `knn` solve scikit-learn's problems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale

from fstrack import InputError
from fstrack.models import MODELS, Problem
from fstrack.models.linear_estimator import LinearEstimator
from fstrack.serving import nearest_neighbors
from fstrack.serving.kinds import neighbors as neighbors_kind
from fstrack.serving.nearest_neighbors import NeighborsEstimator


def make_split(row_count, column_count, n_classes):
    """Return `X_train`, `y_train` and 30 test rows. Columns are not centered, as one-hot columns are not."""
    X, y = make_classification(
        row_count + 30, column_count, n_informative=6, n_classes=n_classes or 2, n_clusters_per_class=1, random_state=0
    )
    X = scale(X) + 0.5
    return np.asfortranarray(X[30:]), (y if n_classes else 100 + y + X[:, 0])[30:], X[:30]


def build_estimator(name, n_classes, **params):
    return MODELS.get(name).build_estimator(Problem(100, 10, n_classes), params, 0)


@pytest.mark.parametrize("alpha", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize(
    ("shape", "class_weight"),
    [
        ((150, 10, 2), None),
        ((150, 10, 3), "balanced"),
        ((200, 10, 2), {0: 0.2, 1: 7}),
        ((300, 40, 4), {0: 3, 1: 1, 2: 1, 3: 0.5}),
        ((600, 12, 26), None),
        ((6000, 45, 2), "balanced"),
        ((60, 1000, 3), None),
        ((320, 400, 2), None),
    ],
    ids=str,
)
def test_logistic_matches_converged_sklearn(shape, class_weight, alpha):
    X, y, X_test = make_split(*shape)
    params = {"alpha": alpha, "class_weight": class_weight}
    estimator = build_estimator("linear", shape[2], **params).fit_arrays(X, y)
    expected = LogisticRegression(**params, solver="newton-cg", tol=1e-10, max_iter=500).fit(X, y)
    assert_allclose(estimator.predict_proba(X_test), expected.predict_proba(X_test), atol=1e-3)
    assert estimator.decision_function(X_test).shape == expected.decision_function(X_test).shape


@pytest.mark.parametrize("column_count", [2, 300])
def test_logistic_with_constant_columns_predicts_class_frequencies(column_count):
    X, y = np.zeros((40, column_count)), np.repeat([0, 2, 5], [4, 12, 24])
    y_pred, probabilities = LinearEstimator().fit_arrays(X, y).predict_arrays(X[:1])
    assert y_pred == [5]
    assert_allclose(probabilities, [[0.1, 0.3, 0.6]], atol=1e-3)


@pytest.mark.parametrize("alpha", [1e-3, 100.0])
@pytest.mark.parametrize("shape", [(200, 10), (40, 40), (40, 500)])
def test_ridge_matches_sklearn(shape, alpha):
    X, y, X_test = make_split(*shape, 0)
    y_pred = build_estimator("linear", 0, alpha=alpha).fit_arrays(X, y).predict_arrays(X_test)[0]
    assert_allclose(y_pred, Ridge(alpha).fit(X, y).predict(X_test), atol=1e-7, rtol=0)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("row_count", "neighbor_count"), [(40, 40), (300, 1), (300, 25), (1503, 5)])
def test_neighbors_match_sklearn(row_count, neighbor_count, weights, monkeypatch):
    monkeypatch.setattr(nearest_neighbors, "MAX_TILE_WIDTH", 500)
    monkeypatch.setattr(nearest_neighbors, "TILE_SIZE", 4000)
    params = {"n_neighbors": neighbor_count, "weights": weights}
    for n_classes, reference in ((3, KNeighborsClassifier), (0, KNeighborsRegressor)):
        X, y, X_test = make_split(row_count, 10, n_classes)
        X_test = np.vstack([X_test, X[:3]])
        y_pred, probabilities = build_estimator("knn", n_classes, **params).fit_arrays(X, y).predict_arrays(X_test)
        expected = reference(**params, algorithm="kd_tree").fit(X, y)
        assert_allclose(y_pred, expected.predict(X_test))
        if n_classes:
            assert_allclose(probabilities, expected.predict_proba(X_test))


@pytest.mark.parametrize("neighbor_count", [3, 200])
def test_find_neighbors_with_tied_distances(neighbor_count):
    X = np.random.default_rng(0).integers(3, size=(1000, 3)).astype(float)
    distances, indices = NeighborsEstimator(False, neighbor_count).fit_arrays(X, X[:, 0]).find_neighbors(X[:20])
    expected = ((X[:20, None] - X) ** 2).sum(2)
    assert_array_equal(np.sort(distances), np.sort(expected)[:, :neighbor_count])
    assert_array_equal(distances, np.take_along_axis(expected, indices, 1))
    assert all(len(set(row)) == neighbor_count for row in indices)


def test_neighbors_with_too_few_rows_raises():
    with pytest.raises(InputError, match="n_neighbors=5"):
        NeighborsEstimator().fit_arrays(np.zeros((3, 1)), np.arange(3))


def test_neighbors_state_restores_same_class():
    X, y, _ = make_split(40, 10, 2)
    for estimator in (NeighborsEstimator().fit_arrays(X, y), KNeighborsClassifier(algorithm="brute").fit(X, y)):
        restored = neighbors_kind.from_state(neighbors_kind.to_state(estimator))
        assert (type(restored), restored.get_params()) == (type(estimator), estimator.get_params())


@pytest.mark.parametrize(
    ("name", "n_classes", "params", "expected"),
    [
        ("linear", 2, {"l1_ratio": 0.5}, LogisticRegression),
        ("linear", 2, {"alpha": 0.0}, LogisticRegression),
        ("linear", 0, {"positive": True}, Ridge),
        ("knn", 2, {"p": 1}, KNeighborsClassifier),
        ("knn", 0, {"weights": np.exp}, KNeighborsRegressor),
    ],
)
def test_other_params_select_sklearn(name, n_classes, params, expected):
    MODELS.get(name).validate_hyperparameters(Problem(100, 10, n_classes), params)
    estimator = build_estimator(name, n_classes, **params)
    assert type(estimator) is expected
    assert params.items() <= estimator.get_params().items()


@pytest.mark.parametrize("params", [{}, {"alpha": 7.0}, {"l1_ratio": 1.0}])
def test_logistic_c_replaces_alpha(params):
    MODELS.get("linear").validate_hyperparameters(Problem(100, 10, 2), {"C": 4.0} | params)
    assert build_estimator("linear", 2, C=4.0, **params).alpha == 0.25


@pytest.mark.parametrize(("name", "param"), [("linear", "l1_rato"), ("knn", "metrc")])
def test_unknown_param_suggests_sklearn_name(name, param):
    with pytest.raises(InputError, match="did you mean"):
        MODELS.get(name).validate_hyperparameters(Problem(100, 10, 2), [param])
