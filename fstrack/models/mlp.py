"""A multilayer perceptron, trained by scikit-learn."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from fstrack.models.base import MODELS, Model, Problem
from fstrack.serving.kinds.linear import LinearPredictor
from fstrack.serving.kinds.mlp import MLPPredictor

BATCH_SIZE = 128
TARGET_STEP_COUNT = 600  # of the optimizer, within the bounds on epochs
MIN_EPOCHS, MAX_EPOCHS = 10, 150


class MLPEstimator(BaseEstimator):
    """scikit-learn's MLP with `depth` hidden layers of `width` units, on a standardized regression target.

    Parameters
    ----------
    classify : bool, default=True
        Whether the targets are class indices.
    width, depth : int
        The size and the number of the hidden layers.
    alpha, learning_rate_init, max_iter, random_state
        As in scikit-learn.

    Attributes
    ----------
    classes_ : ndarray or None
        The class indices in the training data.
    predictor_ : MLPPredictor
        The fitted layers.
    """

    storage_kind: ClassVar[str] = "mlp"

    def __init__(
        self,
        classify: bool = True,
        width: int = 64,
        depth: int = 2,
        alpha: float = 0.1,
        learning_rate_init: float = 0.003,
        max_iter: int = MAX_EPOCHS,
        random_state: int | None = None,
    ) -> None:
        self.classify = classify
        self.width = width
        self.depth = depth
        self.alpha = alpha
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit_arrays(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit on a finite matrix `X` and class indices or finite targets `y`."""
        from sklearn.neural_network import MLPClassifier, MLPRegressor  # slow to import

        params = {name: getattr(self, name) for name in ("alpha", "learning_rate_init", "max_iter", "random_state")}
        params |= {"hidden_layer_sizes": (self.width,) * self.depth, "batch_size": min(BATCH_SIZE, len(X))}
        if self.classify:
            network = MLPClassifier(**params).fit(X.astype(np.float32), y, sample_weight)
        else:
            offset, scale = y.mean(), y.std() or 1.0
            targets = ((y - offset) / scale).astype(np.float32)
            network = MLPRegressor(**params).fit(X.astype(np.float32), targets, sample_weight)
        *weights, coef = (array.astype(float) for array in network.coefs_)
        *biases, intercept = (array.astype(float) for array in network.intercepts_)
        self.classes_ = network.classes_ if self.classify else None
        if self.classify:
            output = LinearPredictor(coef.T, intercept, self.classes_)
        else:
            output = LinearPredictor(coef[:, 0] * scale, float(intercept[0] * scale + offset), None)
        self.predictor_ = MLPPredictor(weights, biases, output)
        return self

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `y_pred` and the class probabilities (None in regression)."""
        return self.predictor_.predict_arrays(X)


def _create_estimator(problem: Problem) -> MLPEstimator:
    return MLPEstimator(problem.n_classes > 0)


def _get_space(problem: Problem) -> dict[str, Any]:
    return {
        "width": {"low": 16, "high": 256, "log": True},
        "depth": {"low": 1, "high": 3},
        "alpha": {"low": 1e-3, "high": 10.0, "log": True},
        "learning_rate_init": {"low": 1e-3, "high": 1e-2, "log": True},
        "max_iter": int(np.clip(TARGET_STEP_COUNT * BATCH_SIZE // problem.rows, MIN_EPOCHS, MAX_EPOCHS)),
    }


def _estimate_cost(problem: Problem, k: int, params: Mapping[str, Any]) -> float:
    weight_count = params["width"] * (k + (params["depth"] - 1) * params["width"])
    step_count = params["max_iter"] * (1 + problem.rows // BATCH_SIZE)
    return step_count * (1e-4 * (1 + params["depth"]) + 2.5e-8 * weight_count)


MODELS.register(Model("mlp", _create_estimator, _get_space, "scaled", cost=_estimate_cost, max_fit_seconds=10))
