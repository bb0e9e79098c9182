import subprocess
import sys

import numpy as np
import pytest
import skops.io
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.datasets import load_wine, make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from fstrack import forest
from fstrack.forest import IterativeRandomForestClassifier, RandomForestClassifier, RandomForestRegressor

MODELS = [getattr(forest, name) for name in forest.__all__]
FORESTS = [model for model in MODELS if "Forest" in model.__name__]
X, y = load_wine(return_X_y=True)


def get_expected_failures(model):
    """Return the checks that scikit-learn's forests also fail."""
    reason = "A bootstrap of weighted rows equals one of repeated rows only in distribution."
    return {"check_sample_weight_equivalence_on_dense_data": reason} if getattr(model, "bootstrap", False) else {}


@parametrize_with_checks(
    [model(10) if model in FORESTS else model() for model in MODELS] + [RandomForestRegressor(5, bootstrap=False)],
    expected_failed_checks=get_expected_failures,
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


def get_fitted_state(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize("model", FORESTS)
def test_forest_is_deterministic_for_any_n_jobs(model):
    serial, parallel, reseeded = (
        model(37, n_jobs=n_jobs, random_state=seed, oob_score=True, permutation_importance=True).fit(X, y)
        for n_jobs, seed in [(1, 5), (3, 5), (1, 6)]
    )
    np.testing.assert_equal(get_fitted_state(serial), get_fitted_state(parallel))
    np.testing.assert_equal(serial.predict_arrays(X), parallel.predict_arrays(X))
    assert not np.array_equal(serial.gini_importances_, reseeded.gini_importances_)


@pytest.mark.parametrize("model", MODELS)
def test_fit_arrays_matches_fit(model):
    X_readonly, labels = np.asfortranarray(X), y * 3 + 2
    X_readonly.flags.writeable = False
    reference = model(random_state=0, max_depth=3).fit(X, labels)
    y_pred, probabilities = model(random_state=0, max_depth=3).fit_arrays(X_readonly, labels).predict_arrays(X_readonly)
    np.testing.assert_equal(y_pred, reference.predict(X))
    np.testing.assert_equal(probabilities, reference.predict_proba(X) if is_classifier(reference) else None)


@pytest.mark.parametrize("min_samples_leaf", [1, 3, 20])
def test_extra_trees_match_sklearn_in_size_and_error(min_samples_leaf):
    X, y = make_friedman1(1200, random_state=0)
    params = {"n_estimators": 60, "max_features": 6, "min_samples_leaf": min_samples_leaf, "random_state": 0}
    model, reference = (module.ExtraTreesRegressor(**params).fit(X[:600], y[:600]) for module in (forest, ensemble))
    node_count = sum(tree.tree_.node_count for tree in reference.estimators_)
    assert model.tree_roots_[-1] == pytest.approx(node_count, rel=0.05)
    assert model.score(X[600:], y[600:]) == pytest.approx(reference.score(X[600:], y[600:]), abs=0.03)


def test_array_methods_reject_invalid_shapes():
    with pytest.raises(ValueError, match="one value per row"):
        RandomForestClassifier().fit_arrays(X, y[1:])
    with pytest.raises(ValueError, match="sample_weight must have one value per row"):
        RandomForestClassifier().fit_arrays(X, y, np.ones(2 * len(y)))
    with pytest.raises(ValueError, match="n_features_in_ is 13"):
        RandomForestClassifier().fit_arrays(X, y).predict_arrays(X[:, 1:])


@pytest.mark.parametrize("model", MODELS)
def test_fitted_state_round_trips_through_skops(model):
    fitted = model().fit(X, y)
    assert {type(value) for value in get_fitted_state(fitted).values()} <= {np.ndarray, int, float}
    loaded = skops.io.loads(skops.io.dumps(fitted), trusted=[model])
    np.testing.assert_equal(loaded.predict(X), fitted.predict(X))


def test_predict_proba_uses_documented_stored_form():
    model = RandomForestClassifier()
    model.n_features_in_, model.classes_, model.tree_roots_ = 2, np.array(["a", "b"]), np.array([0, 4])
    model.node_columns_, model.node_links_ = np.array([[1, 0, 0, 1], [1, 0, -1, 0]], np.int32)
    model.node_values_ = np.array([2.5, 1, 0.25, 0.75])
    assert model.predict_proba([[9, 2.5], [0, 3]]).tolist() == [[1, 0], [0.25, 0.75]]


@pytest.mark.parametrize(
    ("params", "expected_probability"),
    [({}, 0.1), ({"class_weight": "balanced"}, 0.5), ({"class_weight": {1: 27}, "bootstrap": False}, 0.75)],
)
def test_class_weight_shifts_probabilities(params, expected_probability):
    model = RandomForestClassifier(300, random_state=0, **params).fit(np.zeros((100, 1)), np.arange(100) // 90)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(expected_probability, abs=0.01)


def test_zero_weight_rows_are_not_sampled():
    assert not RandomForestClassifier(random_state=0).fit(X, y, sample_weight=y != 1).predict_proba(X)[:, 1].any()


@pytest.mark.parametrize("max_samples", [4, 0.004])
def test_max_samples_sets_bootstrap_size(max_samples):
    values = np.arange(1000.0)
    model = RandomForestRegressor(20, max_samples=max_samples, random_state=0).fit(values[:, None], values)
    assert np.diff(model.tree_roots_).max() == 7  # four leaves and three splits


@pytest.mark.parametrize(
    ("max_features", "expected_count"), [("sqrt", 5), ("log2", 4), (10, 10), (0.8, 20), (None, 25)]
)
def test_max_features_sets_sampling_rate(max_features, expected_count):
    X_random = np.random.default_rng(0).random((60, 25))
    model = RandomForestClassifier(2000, max_features=max_features, random_state=0).fit(X_random, X_random[:, 3] > 0.5)
    assert np.mean(model.node_columns_[model.tree_roots_[:-1]] == 3) == pytest.approx(expected_count / 25, abs=0.025)


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"n_iterations": 1.5},
        {"criterion": "squared_error"},
        {"max_features": "auto"},
        {"max_features": 1.5},
        {"max_depth": 0},
        {"min_weight_fraction_leaf": 0.6},
        {"min_samples_split": 1},
        {"min_samples_leaf": 0},
        {"bootstrap": "yes"},
        {"max_samples": -0.5},
        {"max_samples": 5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"oob_selection": True, "bootstrap": False},
        {"permutation_importance": True, "bootstrap": False},
        {"class_weight": "even"},
        {"class_weight": {"0": 2}},
        {"class_weight": {0: -1}},
        {"class_weight": {0: 0, 1: 0, 2: 0}},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_fit_error_names_invalid_parameter(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        IterativeRandomForestClassifier(**params).fit(X, y)


@pytest.mark.slow
def test_import_does_not_load_sklearn_trees():
    code = "import sys, fstrack.forest; print({'sklearn.tree', 'sklearn.ensemble'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
