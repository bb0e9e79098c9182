"""The estimator interface: scikit-learn's checks, the array methods, iteration limits and fitted attributes."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fstrack.svm import SVC, SVR
from fstrack.svm.prediction import compute_decision_values
from fstrack.svm.training import fit_dual

parametrize_estimators = pytest.mark.parametrize("estimator_class", [SVC, SVR])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    return X, np.digitize(X[:, 0] + rng.normal(size=600), [-0.5, 0.5])


@parametrize_with_checks([SVC(), SVR()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fit_arrays_accepts_nonconsecutive_codes(data):
    X, y = data
    codes = np.array([1, 4, 9])[y]
    model = SVC(class_weight={4: 2.0}).fit_arrays(X, codes)
    validated = SVC(class_weight={4: 2.0}).fit(X, codes)
    labels, scores = model.predict_arrays(X)
    assert model.classes_.tolist() == [1, 4, 9]
    np.testing.assert_array_equal(labels, validated.predict(X))
    np.testing.assert_array_equal(scores, validated.decision_function(X))


def test_predict_arrays_binary_scores_are_opposite(data):
    X, y = data
    model = SVC().fit_arrays(X, 3 * (y > 0))
    labels, scores = model.predict_arrays(X)
    decisions = model.decision_function(X)
    np.testing.assert_array_equal(scores, np.column_stack([-decisions, decisions]))
    np.testing.assert_array_equal(labels, 3 * (decisions > 0))


def test_predict_arrays_svr_returns_no_scores(data):
    X, y = data
    assert SVR().fit_arrays(X, y.astype(float)).predict_arrays(X)[1] is None


@parametrize_estimators
def test_fit_arrays_compiles_once_for_all_layouts(estimator_class, data):
    X, y = data
    array = np.asfortranarray(X)
    array.flags.writeable = False
    expected = estimator_class().fit_arrays(X, y).predict_arrays(X)[0]
    np.testing.assert_array_equal(estimator_class(C=1).fit_arrays(array, y).predict_arrays(array)[0], expected)
    assert X.flags.writeable
    assert len(fit_dual.signatures) == 1
    assert len(compute_decision_values.signatures) <= 1


@parametrize_estimators
def test_fit_arrays_is_deterministic_across_threads(estimator_class, data):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: estimator_class(C=30).fit_arrays(*data).dual_coef_, range(6))
    for dual_coef in others:
        np.testing.assert_array_equal(dual_coef, first)


@parametrize_estimators
def test_fit_warns_when_max_iter_is_reached(estimator_class, data):
    with pytest.warns(ConvergenceWarning, match="did not reach tol"):
        model = estimator_class(C=100, max_iter=20).fit(*data)
    assert not model.converged_
    assert model.n_iter_.max() == 20
    assert np.isfinite(model.predict(data[0])).all()
    assert estimator_class(C=100, max_iter=-1).fit(*data).converged_


@pytest.mark.parametrize("C", [1e6, 1e15])
def test_svc_terminates_with_huge_c_on_unscaled_features(C):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2)) * [1, 1e5]
    model = SVC(C=C).fit_arrays(X, rng.integers(2, size=40))
    assert model.n_iter_[0] < 2_000_000
    assert np.isfinite(model.decision_function(X)).all()


def test_svr_is_invariant_to_feature_offset(data):
    X, y = data
    expected, shifted = (SVR(gamma=0.3, tol=1e-6).fit(X + shift, y).predict(X + shift) for shift in (0, 1e8))
    np.testing.assert_allclose(shifted, expected, atol=1e-4)


@parametrize_estimators
def test_fitted_attributes_are_arrays_and_scalars(estimator_class, data):
    model = estimator_class().fit(*data)
    assert {type(value) for name, value in vars(model).items() if name.endswith("_")} == {np.ndarray, int, float, bool}
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict(data[0]), model.predict(data[0]))


@pytest.mark.parametrize(
    ("estimator_class", "name", "value"),
    [
        (SVC, "C", 0),
        (SVC, "gamma", "wide"),
        (SVC, "class_weight", {0: 0.0}),
        (SVR, "epsilon", -1),
        (SVR, "max_iter", -2),
    ],
)
def test_fit_error_names_invalid_parameter(estimator_class, name, value, data):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        estimator_class(**{name: value}).fit(*data)


def test_svc_rejects_single_class(data):
    with pytest.raises(ValueError, match="at least two classes"):
        SVC().fit_arrays(data[0], np.full(600, 2))


@pytest.mark.slow
def test_import_does_not_load_libsvm():
    script = "import sys, fstrack.svm; print('sklearn.svm' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
