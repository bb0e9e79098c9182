"""Base classes of the tree estimators: validation, fitted attributes and target encoding."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils._param_validation import StrOptions, validate_parameter_constraints
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fstrack.forest._params import PARAMETER_CONSTRAINTS, compute_class_weights
from fstrack.forest._prediction import TreeArrays, predict_outputs
from fstrack.forest._training import FittedForest

# Regression targets whose magnitude has a binary exponent outside this range are rescaled during `fit`, so that
# squared errors neither overflow nor underflow. Scaling by a power of two is exact.
MIN_TARGET_EXPONENT = -200
MAX_TARGET_EXPONENT = 400
# The power of the target's scale in each fitted attribute that depends on it, besides the leaf values.
TARGET_SCALE_POWERS = {
    "oob_prediction_": 1,
    "oob_error_": 2,
    "oob_errors_": 2,
    "gini_importances_": 2,
    "permutation_importances_": 2,
}


@dataclass_transform(kw_only_default=True, eq_default=False)
def generate_init[Estimator](estimator_class: type[Estimator]) -> type[Estimator]:
    """Generate a scikit-learn constructor, which only stores its arguments, from the annotated class attributes."""
    return dataclass(kw_only=True, eq=False, repr=False)(estimator_class)


def normalize_sum(values: np.ndarray) -> np.ndarray:
    """Return `values` divided by their sum, or unchanged if the sum is 0."""
    return values / (values.sum() or 1.0)


@generate_init
class BaseTreeEstimator(BaseEstimator):
    """Base class of trees and forests. Subclasses implement `_fit_trees`; a mixin implements the target encoding."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]]
    _has_random_thresholds: ClassVar[bool] = False
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Validate the data and grow the trees.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite feature values.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights.

        Returns
        -------
        self
        """
        X_array, y_array = validate_data(self, X, y, dtype=np.float64)
        if isinstance(self, TreeClassifierMixin):
            check_classification_targets(y_array)
        return self.fit_arrays(X_array, y_array, self._validate_sample_weight(sample_weight, X_array))

    def fit_arrays(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Like `fit`, but validate only shapes and parameters. `X` must be finite float64, and `y` finite."""
        if y.shape != X.shape[:1] or X.size == 0:  # the kernels do not check bounds
            raise ValueError(f"X must be non-empty and y must have one value per row; got {X.shape} and {y.shape}.")
        if sample_weight is not None and sample_weight.shape != y.shape:
            raise ValueError(f"sample_weight must have one value per row; got {sample_weight.shape} and {y.shape}.")
        # Equivalent to `_validate_params`, without its signature inspection on every fit.
        validate_parameter_constraints(self._parameter_constraints, vars(self), type(self).__name__)
        self.n_features_in_ = X.shape[1]
        self._fit_trees(X, *self._encode_targets(y, sample_weight))
        self._restore_target_scale(y)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class or the mean leaf value for each row of `X`."""
        return self.predict_arrays(self._validate_features(X))[0]

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return predictions and class probabilities (None in regression). `X` must be finite float64."""
        return self._decode_outputs(self._predict_outputs(X))

    def _predict_outputs(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1] != self.n_features_in_:  # the kernel does not check bounds
            raise ValueError(f"X has {X.shape[1]} features, but n_features_in_ is {self.n_features_in_}.")
        return predict_outputs(self._get_trees(), X, self._get_output_count(), self._get_thread_count())

    def _validate_features(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "tree_roots_")
        return validate_data(self, X, dtype=np.float64, reset=False)

    @staticmethod
    def _validate_sample_weight(weights: ArrayLike | None, X: np.ndarray) -> np.ndarray | None:
        return None if weights is None else _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)

    def _store_forest(self, forest: FittedForest) -> None:
        self.tree_roots_, self.node_columns_, self.node_values_, self.node_links_ = forest.trees
        self.gini_importances_ = forest.importances
        self.feature_importances_ = normalize_sum(forest.importances)

    def _get_trees(self) -> TreeArrays:
        return TreeArrays(self.tree_roots_, self.node_columns_, self.node_values_, self.node_links_).to_readonly()

    def _get_thread_count(self) -> int:
        return 1

    def _restore_target_scale(self, y: np.ndarray) -> None:
        """Convert the fitted attributes to the units of `y`, if `_encode_targets` rescaled it."""

    def _fit_trees(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> None:
        raise NotImplementedError

    def _encode_targets(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the float64 targets and the row weights for the tree builder."""
        raise NotImplementedError

    def _decode_outputs(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        raise NotImplementedError

    def _get_output_count(self) -> int:
        raise NotImplementedError


@generate_init
class TreeClassifierMixin(ClassifierMixin, BaseTreeEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = PARAMETER_CONSTRAINTS | {
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})]
    }
    criterion: str = "gini"
    max_features: str | float | None = "sqrt"
    class_weight: str | dict[Any, float] | None = None

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the class probabilities of `X`, averaged over trees, with one column per entry of `classes_`."""
        return self._predict_outputs(self._validate_features(X))

    def _encode_targets(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        if self.class_weight is not None:
            class_weights = compute_class_weights(self.class_weight, self.classes_, np.bincount(class_indices, weights))
            weights = class_weights[class_indices] if weights is None else class_weights[class_indices] * weights
        return class_indices.astype(np.float64), weights

    def _decode_outputs(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return self.classes_[outputs.argmax(axis=1)], outputs

    def _get_output_count(self) -> int:
        return len(self.classes_)


@generate_init
class TreeRegressorMixin(RegressorMixin, BaseTreeEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = PARAMETER_CONSTRAINTS | {
        "criterion": [StrOptions({"squared_error"})]
    }
    criterion: str = "squared_error"
    max_features: str | float | None = 1.0

    def _encode_targets(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        return np.ldexp(np.asarray(y, dtype=np.float64), -_get_scale_exponent(y)), weights

    def _restore_target_scale(self, y: np.ndarray) -> None:
        if not (exponent := _get_scale_exponent(y)):
            return
        self.node_values_ = np.ldexp(self.node_values_, np.where(self.node_links_ > 0, 0, exponent))
        with np.errstate(over="ignore"):  # a squared error outside the float64 range is reported as inf
            for name in TARGET_SCALE_POWERS.keys() & vars(self):
                setattr(self, name, np.ldexp(getattr(self, name), TARGET_SCALE_POWERS[name] * exponent))

    def _decode_outputs(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return outputs[:, 0], None

    def _get_output_count(self) -> int:
        return 1


def _get_scale_exponent(y: np.ndarray) -> int:
    """Return the base-2 logarithm of the factor by which `y` is divided during `fit`; 0 for ordinary magnitudes."""
    _, exponent = math.frexp(np.abs(np.asarray(y, dtype=np.float64)).max())
    return exponent - min(max(exponent, MIN_TARGET_EXPONENT), MAX_TARGET_EXPONENT)
