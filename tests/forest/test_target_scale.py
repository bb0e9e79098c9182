"""Regression results are equivariant to the scale and offset of the target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from fstrack.forest import DecisionTreeRegressor, IterativeRandomForestRegressor, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("error")

X, y = make_friedman1(400, noise=1, random_state=0)
X_test, y_test = make_friedman1(200, noise=1, random_state=1)
FOREST_PARAMS = {"n_estimators": 10, "oob_score": True, "permutation_importance": True, "random_state": 0}
FORESTS = [RandomForestRegressor(**FOREST_PARAMS), IterativeRandomForestRegressor(n_iterations=2, **FOREST_PARAMS)]
ESTIMATORS = [DecisionTreeRegressor(random_state=0), *FORESTS]
SCALES = [1e-300, 1e-100, 1e-20, 1e40, 1e99, 1e300]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), *((scale, 0) for scale in SCALES)])
def test_regressor_is_invariant_to_affine_target_transform(estimator, scale, offset):
    expected, actual = clone(estimator).fit(X, y), clone(estimator).fit(X, y * scale + offset)
    np.testing.assert_allclose((actual.predict(X_test) - offset) / scale, expected.predict(X_test), atol=1e-5)
    for name in {"feature_importances_", "oob_score_", "scaled_permutation_importances_"} & set(vars(expected)):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-4, err_msg=name)


@pytest.mark.parametrize("scale", [1e-100, 1e-20, 1e140])
def test_fitted_attributes_are_in_target_units(scale):
    expected, actual = clone(FORESTS[1]).fit(X, y), clone(FORESTS[1]).fit(X, y * scale)
    np.testing.assert_allclose(actual.oob_prediction_ / scale, expected.oob_prediction_)
    for name in "oob_error_", "oob_errors_", "gini_importances_", "permutation_importances_":
        np.testing.assert_allclose(getattr(actual, name) / scale**2, getattr(expected, name), err_msg=name)


@pytest.mark.parametrize("outlier", [1e99, -1e200])
def test_single_outlier_does_not_prevent_other_splits(outlier):
    y_outlier = np.r_[outlier, y[1:]]
    np.testing.assert_allclose(DecisionTreeRegressor(random_state=0).fit(X, y_outlier).predict(X), y_outlier)
    for estimator in FORESTS:
        forest = clone(estimator).fit(X, y_outlier)
        assert forest.feature_importances_.sum() == pytest.approx(1)
        assert np.isfinite([forest.oob_score_, *forest.scaled_permutation_importances_]).all()
        assert np.median(abs(forest.predict(X_test) - y_test)) < y.std()


def test_interactions_is_invariant_to_target_scale():
    expected, actual = (
        clone(FORESTS[1]).fit(X, target).interactions(X, target, n_bootstraps=3) for target in (y, y * 1e300)
    )
    assert not expected.empty
    pd.testing.assert_frame_equal(actual, expected)
