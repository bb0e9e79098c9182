"""SVR on targets with an extreme scale, offset or outlier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm as libsvm

from fstrack.svm import SVR

TRANSFORMS = [(1.0, 1.7e9), (1e-20, 0.0), (1e40, 0.0), (1e-200, 1e-195), (1e200, 0.0)]


@pytest.fixture(params=[121, 600])
def data(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(request.param, 4))
    return X, 3 * X[:, 2] + 0.3 * rng.normal(size=len(X))


@pytest.mark.parametrize(("scale", "offset"), TRANSFORMS)
def test_svr_is_equivariant_with_scaled_parameters(data, scale, offset):
    X, y = data
    model = SVR(C=3 * scale, epsilon=0.1 * scale, tol=1e-4 * scale).fit(X, scale * y + offset)
    assert model.converged_
    assert_allclose((model.predict(X) - offset) / scale, SVR(C=3, tol=1e-4).fit(X, y).predict(X), atol=1e-3)


@pytest.mark.parametrize("scale", [1e6, 1e40])
def test_svr_converges_with_tol_below_float_resolution(data, scale):
    X, y = data
    model = SVR(C=3 * scale, epsilon=0.1 * scale).fit(X, scale * y)
    assert model.converged_
    assert_allclose(model.predict(X) / scale, SVR(C=3, tol=1e-4).fit(X, y).predict(X), atol=1e-3)


@pytest.mark.parametrize(("scale", "offset"), TRANSFORMS)
def test_svr_converges_with_default_parameters(data, scale, offset):
    X, y = data
    y = scale * y + offset
    model = SVR().fit(X, y)
    assert model.converged_
    assert model.n_iter_[0] < 20 * len(X)
    assert y.min() <= np.median(model.predict(X)) <= y.max()


@pytest.mark.parametrize("sign", [1, -1])
def test_svr_extreme_outlier_is_equivalent_to_moderate_outlier(data, sign):
    X, y = data
    y[5] = sign * 100
    expected = libsvm.SVR(tol=1e-5).fit(X, y).predict(X)
    y[5] = sign * 1e99
    assert_allclose(SVR(tol=1e-5).fit(X, y).predict(X), expected, atol=1e-3)


def test_svr_matches_libsvm_when_most_targets_are_clipped(data):
    X, y = data
    params = {"C": 1e-4, "epsilon": 0.01, "tol": 1e-9}
    assert_allclose(SVR(**params).fit(X, y).predict(X), libsvm.SVR(**params).fit(X, y).predict(X), atol=1e-6)


def test_svr_predictions_are_finite_with_huge_relative_c():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(40, 2)).astype(float), 1e-60 * rng.normal(size=40)
    model = SVR(epsilon=0, tol=1e-63, max_iter=20_000).fit_arrays(X, y)
    assert np.isfinite(model.predict(X)).all()
