"""RBF support vector machines, as the arrays of docs/svm.md."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fstrack.svm.prediction import compute_decision_values, predict_one_vs_one
from fstrack.utils.jit import to_readonly

REQUIREMENTS = ("numba",)


@dataclass(eq=False)
class SVMPredictor:
    """Evaluates the kernel expansion. The attributes are those of the fitted estimator."""

    storage_kind: ClassVar[str] = "svm"
    support_vectors_: np.ndarray
    gamma_: float
    dual_coef_: np.ndarray
    intercept_: np.ndarray
    n_support_: np.ndarray | None
    classes_: np.ndarray | None

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        arguments = to_readonly(X), to_readonly(self.support_vectors_), self.gamma_, to_readonly(self.dual_coef_)
        if self.classes_ is None:
            return compute_decision_values(*arguments, self.intercept_[0]), None
        if len(self.classes_) == 2:
            values = compute_decision_values(*arguments, self.intercept_[0])
            return self.classes_.take(values >= 0), values[:, None] * (-1.0, 1.0)
        class_indices, scores = predict_one_vs_one(*arguments, self.intercept_, self.n_support_)
        return self.classes_[class_indices], scores

    def decision_function(self, X: np.ndarray) -> np.ndarray | None:
        """Return a column of decision values per class. Its presence marks the scores as uncalibrated."""
        return self.predict_arrays(X)[1]


def to_state(estimator: Any) -> dict[str, Any]:
    return {
        "support_vectors": estimator.support_vectors_,
        "gamma": estimator.gamma_,
        "dual_coef": estimator.dual_coef_,
        "intercept": estimator.intercept_,
        "n_support": getattr(estimator, "n_support_", None),
        "classes": getattr(estimator, "classes_", None),
    }


def from_state(state: dict[str, Any]) -> SVMPredictor:
    return SVMPredictor(**{f"{name}_": value for name, value in state.items()})
