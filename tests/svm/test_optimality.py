"""The KKT conditions of the solution, and the accuracy of the kernel."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fstrack.svm import SVC, SVR
from fstrack.svm.kernel import compute_kernel_block, make_points

property_settings = settings(max_examples=60)
c_values = st.sampled_from([0.03, 1.0, 30.0, 1000.0])
gamma_values = st.sampled_from([0.0, 0.01, 0.3, 30.0])
# The default tol, plus the same amount for float32 rounding of the kernel.
KKT_TOLERANCE = 2e-3


@st.composite
def datasets(draw):
    """Generate rows, possibly with few distinct values and duplicates, and a noisy target."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    X = rng.normal(size=(draw(st.sampled_from([2, 7, 65, 300, 600])), draw(st.integers(1, 4))))
    X = X.round(draw(st.sampled_from([0, 1, 9])))
    return X, X[:, 0] + rng.normal(size=len(X))


def get_row_coefficients(model, row_count):
    coefficients = np.zeros(row_count)
    coefficients[model.support_] = model.dual_coef_[0]
    return coefficients


@property_settings
@given(datasets(), c_values, gamma_values)
def test_svc_satisfies_kkt_conditions(data, C, gamma):
    X, signal = data
    signs = np.where(signal > np.median(signal), 1, -1)
    model = SVC(C=C, gamma=gamma).fit(X, signs)
    _, first, multiplicities = np.unique(
        np.column_stack([X, signs]) + 0.0, axis=0, return_index=True, return_counts=True
    )
    weights = (get_row_coefficients(model, len(X)) * signs)[first]
    margins = (model.decision_function(X) * signs)[first]
    assert model.converged_
    assert abs(model.dual_coef_.sum()) < 1e-8 * C
    assert ((weights >= 0) & (weights <= C * multiplicities)).all()
    assert (margins[weights > 0] < 1 + KKT_TOLERANCE).all()
    assert (margins[weights < C * multiplicities] > 1 - KKT_TOLERANCE).all()


@property_settings
@given(datasets(), c_values, gamma_values, st.sampled_from([0.0, 0.01, 0.5]))
def test_svr_satisfies_kkt_conditions(data, C, gamma, epsilon):
    X, y = data
    model = SVR(C=C, gamma=gamma, epsilon=epsilon).fit(X, y)
    coefficients, errors = get_row_coefficients(model, len(X)), y - model.predict(X)
    assert model.converged_
    assert abs(coefficients.sum()) < 1e-8 * C
    assert (abs(coefficients) <= C).all()
    assert (abs(errors[abs(coefficients) < C]) < epsilon + KKT_TOLERANCE).all()
    assert ((errors * np.sign(coefficients))[coefficients != 0] > epsilon - KKT_TOLERANCE).all()


@property_settings
@given(st.floats(1e-6, 1e3))
def test_kernel_block_matches_expm1(gamma):
    X = np.random.default_rng(0).normal(size=(12, 3))
    points = make_points(X, np.arange(len(X)), X[0], gamma)
    np.testing.assert_allclose(
        compute_kernel_block(points, points), np.expm1(-gamma * cdist(X, X, "sqeuclidean")), atol=1e-10
    )
