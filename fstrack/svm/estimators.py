"""The scikit-learn estimators: parameters, input validation and fitted attributes."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fstrack.exceptions import InputError
from fstrack.svm.prediction import compute_decision_values, predict_one_vs_one
from fstrack.svm.problem import SolverOptions
from fstrack.svm.scaling import scale_regression
from fstrack.svm.training import fit_dual
from fstrack.utils.jit import to_readonly

# The default `max_iter` is BASE_MAX_ITER + MAX_ITER_PER_ROW * n_samples.
BASE_MAX_ITER = 1_000_000
MAX_ITER_PER_ROW = 500


class BaseSVM(BaseEstimator):
    """Base class of `SVC` and `SVR`."""

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "C": [Interval(Real, 0, None, closed="neither")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, -1, None, closed="left"), None],
    }

    C: float
    gamma: float | str
    tol: float
    cache_size: float
    max_iter: int | None

    def _resolve_gamma(self, X: np.ndarray) -> float:
        if self.gamma == "scale":
            variance = float(X.var())
            return 1 / (X.shape[1] * variance) if variance else 1.0
        return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)

    def _make_options(self, n_samples: int, tol: float) -> SolverOptions:
        max_iter = BASE_MAX_ITER + MAX_ITER_PER_ROW * n_samples if self.max_iter is None else int(self.max_iter)
        return SolverOptions(
            float(tol), np.iinfo(np.int64).max if max_iter < 0 else max_iter, self.cache_size * 2.0**20
        )

    def _fit_dual(
        self,
        X: np.ndarray,
        targets: np.ndarray,
        classes: np.ndarray,
        costs: np.ndarray,
        epsilon: float,
        tol: float,
        weights: np.ndarray | None,
    ) -> None:
        X = to_readonly(X, np.float64)
        self.n_features_in_ = X.shape[1]
        self.gamma_ = self._resolve_gamma(X)
        rows, dual_coef, self.intercept_, self.n_iter_, self.converged_ = fit_dual(
            X,
            to_readonly(targets, np.float64),
            classes,
            costs,
            to_readonly(np.ones(len(X)) if weights is None else weights, np.float64),
            self.gamma_,
            float(epsilon),
            self._make_options(len(X), tol),
        )
        is_support_vector = dual_coef.any(axis=0)
        self.support_ = rows[is_support_vector]
        self.support_vectors_ = X[self.support_]
        self.dual_coef_ = dual_coef.compress(is_support_vector, axis=1)

    def _get_prediction_args(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        """Return the leading arguments of both prediction kernels."""
        return (
            to_readonly(X, np.float64),
            to_readonly(self.support_vectors_, np.float64),
            self.gamma_,
            to_readonly(self.dual_coef_, np.float64),
        )

    def _compute_decision_values(self, X: np.ndarray) -> np.ndarray:
        return compute_decision_values(*self._get_prediction_args(X), self.intercept_[0])

    def _validate_input(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, order="C", reset=False)

    def _warn_if_not_converged(self) -> None:
        if not self.converged_:
            message = (
                f"The SVM solver did not reach tol={self.tol} in {self.n_iter_.max():,} iterations. "
                f"Scale the features, decrease C={self.C}, or increase tol or max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


class SVC(ClassifierMixin, BaseSVM):
    """An RBF support vector classifier that solves the same problem as `sklearn.svm.SVC`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse regularization strength.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel coefficient, as in scikit-learn.
    tol : float, default=1e-3
        The KKT violation below which the solver stops.
    cache_size : float, default=200
        The size of the kernel cache in megabytes.
    class_weight : dict or "balanced", optional
        A positive multiplier of `C` for each class.
    max_iter : int, optional
        The iteration limit per pair of classes; -1 disables it. The default is 1,000,000 + 500 * n_samples.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, intercept_, n_iter_ : ndarray
        As in scikit-learn, except that duplicate rows are merged. See docs/svm.md.
    classes_, n_support_, class_weight_ : ndarray of shape (n_classes,)
        The label, support vector count and weight of each class.
    gamma_ : float
        The resolved value of `gamma`.
    converged_ : bool
        Whether the solver reached `tol`.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **BaseSVM._parameter_constraints,
        "class_weight": [StrOptions({"balanced"}), dict, None],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        gamma: float | str = "scale",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        max_iter: int | None = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Validate the parameters, `X` and `y`, and fit the model."""
        self._validate_params()
        X_array, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        self._fit_codes(X_array, *np.unique(labels, return_inverse=True))
        self._warn_if_not_converged()
        return self

    def fit_arrays(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit without validation. `X` must be finite; `y` holds non-negative integers, not necessarily consecutive."""
        classes = np.bincount(y).nonzero()[0]
        self._fit_codes(X, classes, classes.searchsorted(y), sample_weight)
        return self

    def _fit_codes(
        self, X: np.ndarray, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        if len(classes) < 2:
            raise InputError(f"SVC requires at least two classes; y has only one class, {classes.tolist()}.")
        self.class_weight_ = self._compute_class_weights(classes, codes, weights)
        self._fit_dual(X, codes, codes, float(self.C) * self.class_weight_, 0.0, self.tol, weights)
        self.classes_ = classes
        self.n_support_ = np.bincount(codes[self.support_], minlength=len(classes))
        if len(classes) == 2:
            # In scikit-learn, a positive decision means the second class if binary, and the first of a pair otherwise.
            self.dual_coef_, self.intercept_ = -self.dual_coef_, -self.intercept_

    def _compute_class_weights(
        self, classes: np.ndarray, codes: np.ndarray, row_weights: np.ndarray | None
    ) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(classes))
        if self.class_weight == "balanced":
            totals = np.bincount(codes, row_weights)
            return totals.sum() / (len(classes) * totals)
        weights = compute_class_weight(self.class_weight, classes=classes, y=classes[codes])
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise InputError(f"Each class_weight must be a positive number; got {self.class_weight}.")
        return weights

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and the class scores of `X` without validation. Binary scores are (-d, d)."""
        if len(self.classes_) == 2:
            decisions = self._compute_decision_values(X)
            return self.classes_.take(decisions >= 0), decisions[:, None] * (-1.0, 1.0)
        class_indices, scores = predict_one_vs_one(*self._get_prediction_args(X), self.intercept_, self.n_support_)
        return self.classes_[class_indices], scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with most one-vs-one votes for each row of `X`; on a tie, the first in `classes_`."""
        return self.predict_arrays(self._validate_input(X))[0]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return class scores for `X`, or for two classes one value per row that is positive for `classes_[1]`."""
        scores = self.predict_arrays(self._validate_input(X))[1]
        return scores[:, 1] if len(self.classes_) == 2 else scores


class SVR(RegressorMixin, BaseSVM):
    """An RBF support vector regressor that solves the same problem as `sklearn.svm.SVR`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse regularization strength.
    gamma : float or {"scale", "auto"}, default="scale"
        The kernel coefficient, as in scikit-learn.
    epsilon : float, default=0.1
        The half-width of the tube within which errors have no loss, in the units of the target.
    tol : float, default=1e-3
        The KKT violation below which the solver stops.
    cache_size : float, default=200
        The size of the kernel cache in megabytes.
    max_iter : int, optional
        The iteration limit; -1 disables it. The default is 1,000,000 + 500 * n_samples.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, intercept_, n_iter_ : ndarray
        As in scikit-learn, except that duplicate rows are merged. See docs/svm.md.
    gamma_ : float
        The resolved value of `gamma`.
    converged_ : bool
        Whether the solver reached `tol`.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **BaseSVM._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        gamma: float | str = "scale",
        epsilon: float = 0.1,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.C = C
        self.gamma = gamma
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Validate the parameters, `X` and `y`, and fit the model."""
        self._validate_params()
        self.fit_arrays(*validate_data(self, X, y, dtype=np.float64, order="C", y_numeric=True))
        self._warn_if_not_converged()
        return self

    def fit_arrays(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit without validation. `X` and `y` must be finite."""
        scaled = scale_regression(y, float(self.C), float(self.epsilon), float(self.tol))
        classes, costs = np.zeros(len(y), np.int64), np.full(2, scaled.C)
        self._fit_dual(X, scaled.targets, classes, costs, scaled.epsilon, scaled.tol, sample_weight)
        self.dual_coef_ = scaled.scale * self.dual_coef_
        self.intercept_ = scaled.offset + scaled.scale * self.intercept_
        return self

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, None]:
        """Return the predictions for `X` without validation, and None instead of class scores."""
        return self._compute_decision_values(X), None

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the predicted target for each row of `X`."""
        return self.predict_arrays(self._validate_input(X))[0]
