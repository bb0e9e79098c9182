"""Multiclass Platt scaling: a softmax over decision values, with one slope and an intercept per class."""

import numpy as np
from scipy.special import softmax

MIN_SLOPE = 1e-6  # a positive slope preserves the order of the decision values
PROBABILITY_OFFSET = 1e-3  # keeps the logarithm of a forest's or a neighbor vote's zeros finite
MAX_ITERATIONS = 100
TOLERANCE = 1e-9  # on the decrease of the mean loss that a Newton step predicts


def to_logits(probabilities: np.ndarray) -> np.ndarray:
    """Return the scores from which `probabilities` are recalibrated."""
    return np.log(probabilities + PROBABILITY_OFFSET)


def apply_calibration(calibration: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return softmax(calibration[0] * scores + calibration[1:], axis=1)


def fit_calibration(
    scores: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None, *, has_intercepts: bool = True
) -> np.ndarray:
    """Return the slope followed by the intercepts, for `scores` of shape (n_samples, n_classes)."""
    n_samples, n_classes = scores.shape
    if not n_samples:
        return np.append(1.0, np.zeros(n_classes))
    # Label smoothing keeps the slope finite if the classes are separable.
    smoothing = 1 / (np.bincount(y)[y] + 2)
    targets = np.tile(smoothing / (n_classes - 1), (n_classes, 1))
    targets[y, np.arange(n_samples)] = 1 - smoothing
    row_weights = np.ones(n_samples) if sample_weight is None else sample_weight
    problem, stop = (np.ascontiguousarray(scores.T), targets, row_weights), n_classes + 1 if has_intercepts else 1
    params = _minimize_loss(*problem, np.zeros(n_classes + 1), slice(0, stop))
    if params[0] < MIN_SLOPE:  # the loss is convex, so the constrained minimum is on the bound
        params[0] = MIN_SLOPE
        params = _minimize_loss(*problem, params, slice(1, stop))
    return params


def _minimize_loss(
    scores: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, params: np.ndarray, free: slice
) -> np.ndarray:
    """Optimize `params[free]` by Newton's method. `scores` and `targets` have one row per class."""
    loss, probabilities = _compute_loss(scores, targets, row_weights, params)
    for _ in range(MAX_ITERATIONS):
        residuals, deviations = (probabilities - targets) * row_weights, scores - (probabilities * scores).sum(0)
        gradient = np.concatenate([[np.vdot(residuals, deviations)], residuals.sum(1)])
        masses = probabilities * row_weights
        weighted_deviations = masses * deviations
        hessian = np.empty((len(params), len(params)))
        hessian[0, 0] = np.vdot(weighted_deviations, deviations)
        hessian[0, 1:] = hessian[1:, 0] = weighted_deviations.sum(1)
        hessian[1:, 1:] = np.diag(masses.sum(1)) - masses @ probabilities.T
        # The loss is invariant to a common shift of the intercepts, and to the slope if the scores are constant.
        hessian.flat[:: len(params) + 1] += 1e-10 * scores.shape[1]
        step = np.zeros(len(params))
        step[free] = np.linalg.solve(hessian[free, free], -gradient[free])
        while -gradient @ step > TOLERANCE * scores.shape[1]:
            new_loss, probabilities = _compute_loss(scores, targets, row_weights, params + step)
            if new_loss <= loss + 0.1 * gradient @ step:
                break
            step /= 2
        else:
            break
        params, loss = params + step, new_loss
    return params


def _compute_loss(
    scores: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, params: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the summed cross-entropy and the probabilities."""
    logits = params[0] * scores + params[1:, None]
    logits -= logits.max(0)
    exponentials = np.exp(logits)
    totals = exponentials.sum(0)
    return row_weights @ (np.log(totals) - (targets * logits).sum(0)), exponentials / totals
