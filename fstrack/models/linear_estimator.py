"""Logistic and ridge regression without the per-fit overhead of scikit-learn."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg.lapack import dpotrs, dtrtrs
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from fstrack.exceptions import InputError
from fstrack.models.logistic_solver import solve_logistic
from fstrack.models.params import compute_row_weights
from fstrack.serving.kinds.linear import LinearPredictor

MIN_ALPHA = 1e-4  # a smaller penalty can vanish in the rounding error of a Gram matrix
MAX_DUAL_ROWS = 300  # with more rows, the Gram matrix of a wide table costs more than it saves


class LinearEstimator(BaseEstimator):
    """Minimizes the objective of scikit-learn's `LogisticRegression` or `Ridge` on standardized arrays.

    Parameters
    ----------
    classify : bool, default=True
        Whether the targets are class indices.
    alpha : float, default=1.0
        The strength of the L2 penalty.
    class_weight : dict or "balanced", optional
        As in scikit-learn.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        As in scikit-learn.
    classes_ : ndarray or None
        The class indices in the training data.
    """

    storage_kind: ClassVar[str] = "linear"

    def __init__(self, classify: bool = True, alpha: float = 1.0, class_weight: Any = None) -> None:
        self.classify = classify
        self.alpha = alpha
        self.class_weight = class_weight

    @staticmethod
    def supports_params(params: Mapping[str, Any], classify: bool) -> bool:
        """Return True if this class implements the scikit-learn parameters `params`."""
        alpha = params.get("alpha", 1.0)
        names = {"alpha", "class_weight"} if classify else {"alpha"}
        return params.keys() <= names and isinstance(alpha, Real) and MIN_ALPHA <= float(alpha) < np.inf

    def fit_arrays(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit on a finite matrix `X` and class indices or finite targets `y`."""
        self.classes_ = None
        if not self.classify:
            self.coef_, self.intercept_ = _solve_weighted_ridge(X, y, self.alpha, sample_weight)
            return self
        is_present = np.bincount(y) > 0
        classes, indices = is_present.nonzero()[0], (is_present.cumsum() - 1)[y]
        if len(classes) < 2:
            raise InputError("Logistic regression requires at least 2 classes; the training rows have 1.")
        weights = compute_row_weights(self.class_weight, classes, indices, sample_weight)
        if 2 * len(X) <= X.shape[1] and len(X) <= MAX_DUAL_ROWS:
            # The solution is in the span of the rows, so any matrix with the same Gram matrix is equivalent to X.
            gram = X @ X.T
            factor = _factorize(gram, 1e-12 * (1 + gram.trace()))
            coef, self.intercept_ = solve_logistic(factor, indices, len(classes), self.alpha, weights)
            self.coef_ = dtrtrs(factor.T, coef.T)[0].T @ X
        else:
            self.coef_, self.intercept_ = solve_logistic(X, indices, len(classes), self.alpha, weights)
        self.classes_ = classes
        return self

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `y_pred` and the class probabilities (None in regression)."""
        return LinearPredictor(self.coef_, self.intercept_, self.classes_).predict_arrays(X)

    @available_if(lambda self: self.classify)
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each of `classes_`."""
        return np.asarray(self.predict_arrays(X)[1])

    @available_if(lambda self: self.classify)
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the logits, which a custom scorer can request."""
        logits = X @ self.coef_.T + self.intercept_
        return logits[:, 0] if len(self.coef_) == 1 else logits


def _solve_weighted_ridge(
    X: np.ndarray, y: np.ndarray, alpha: float, weights: np.ndarray | None
) -> tuple[np.ndarray, Any]:
    if weights is None:
        return _solve_ridge(X, y, alpha)
    column_means, target_mean = np.average(X, 0, weights), np.average(y, weights=weights)
    X, y = (X - column_means) * np.sqrt(weights)[:, None], (y - target_mean) * np.sqrt(weights)
    if X.shape[1] <= len(X):
        coef = dpotrs(_factorize(X.T @ X, alpha).T, y @ X)[0]
    else:
        coef = dpotrs(_factorize(X @ X.T, alpha).T, y)[0] @ X
    return coef, target_mean - column_means @ coef


def _solve_ridge(X: np.ndarray, y: np.ndarray, alpha: float) -> tuple[np.ndarray, Any]:
    """Return the coefficients and the intercept. The Gram matrix is centered instead of `X`, which avoids a copy."""
    column_means, target_mean = X.mean(0), y.mean()
    if X.shape[1] <= len(X):
        gram = X.T @ X
        gram -= np.outer(len(X) * column_means, column_means)
        coef = dpotrs(_factorize(gram, alpha).T, (y - target_mean) @ X)[0]
    else:
        gram = X @ X.T
        gram -= gram.mean(0)
        gram -= gram.mean(1, keepdims=True)
        dual_coef = dpotrs(_factorize(gram, alpha).T, y - target_mean)[0]
        coef = (dual_coef - dual_coef.mean()) @ X
    return coef, target_mean - column_means @ coef


def _factorize(gram: np.ndarray, ridge: float) -> np.ndarray:
    """Add `ridge` to the diagonal of `gram` in place, and return the lower Cholesky factor."""
    gram.flat[:: len(gram) + 1] += ridge
    return np.linalg.cholesky(gram)
