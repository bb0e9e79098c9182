import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fstrack.serving.calibration import MIN_SLOPE, fit_calibration


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("signal", "scale"), [(1, 1), (20, 1), (-1, 1), (1, 0), (1, 1e3), (1, 1e-2)])
def test_fit_calibration_matches_bounded_minimization(signal, scale, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=200).clip(max=3)  # of 5 classes, the last is absent
    is_target = np.eye(n_classes)[y]
    scores = rng.normal(size=is_target.shape) + signal * is_target
    smoothing = 1 / (np.bincount(y)[y, None] + 2)
    targets = np.where(is_target, 1 - smoothing, smoothing / (n_classes - 1))
    unit_scores = scores * bool(scale)

    def compute_loss(weights):
        return -(targets * log_softmax(weights[0] * unit_scores + weights[1:], axis=1)).sum()

    bounds = [(MIN_SLOPE, None)] + [(None, None)] * n_classes
    expected = minimize(compute_loss, np.ones(n_classes + 1), bounds=bounds, tol=1e-13).x
    weights = fit_calibration(scale * scores, y)
    assert weights[0] >= MIN_SLOPE
    assert_allclose(
        softmax(weights[0] * scale * scores + weights[1:], axis=1),
        softmax(expected[0] * unit_scores + expected[1:], axis=1),
        atol=1e-3,
    )
