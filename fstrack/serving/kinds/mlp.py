"""Multilayer perceptrons, as the weights of their layers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fstrack.serving.kinds import linear

REQUIREMENTS = ()


@dataclass(eq=False)
class MLPPredictor:
    """Hidden layers with the activation max(0, x), followed by a linear model."""

    storage_kind: ClassVar[str] = "mlp"
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    output: linear.LinearPredictor

    @property
    def classes_(self) -> np.ndarray | None:
        return self.output.classes_

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        for weights, biases in zip(self.weights, self.biases, strict=True):
            X = np.maximum(X @ weights + biases, 0)
        return self.output.predict_arrays(X)


def to_state(estimator: Any) -> dict[str, Any]:
    predictor = getattr(estimator, "predictor_", estimator)
    return {"weights": predictor.weights, "biases": predictor.biases} | linear.to_state(predictor.output)


def from_state(state: dict[str, Any]) -> MLPPredictor:
    return MLPPredictor(state["weights"], state["biases"], linear.from_state(state))
