"""Logistic and ridge regression, as coefficients."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax

REQUIREMENTS = ()


@dataclass(eq=False)
class LinearPredictor:
    """Predicts as scikit-learn's `LogisticRegression` and `Ridge` do. The attributes are theirs."""

    storage_kind: ClassVar[str] = "linear"
    coef_: np.ndarray
    intercept_: np.ndarray | float
    classes_: np.ndarray | None

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        values = X @ self.coef_.T + self.intercept_
        if self.classes_ is None:
            return values, None
        if len(self.classes_) > 2:
            return self.classes_[values.argmax(1)], softmax(values, axis=1)
        probabilities = expit(values[:, 0])
        return self.classes_.take(values[:, 0] > 0), np.column_stack([1 - probabilities, probabilities])


def to_state(estimator: Any) -> dict[str, Any]:
    return {"coef": estimator.coef_, "intercept": estimator.intercept_, "classes": getattr(estimator, "classes_", None)}


def from_state(state: dict[str, Any]) -> LinearPredictor:
    return LinearPredictor(state["coef"], state["intercept"], state["classes"])
