"""Gradient-boosted trees, in LightGBM's text format."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from lightgbm import Booster
from scipy.special import expit, softmax

REQUIREMENTS = ("lightgbm",)
# LightGBM passes each row through all trees. On many rows, batches of trees that fit the CPU cache take half the time.
MIN_BATCHED_ROWS = 1_000
TREES_PER_BATCH = 20


@dataclass(eq=False)
class LightGBMPredictor:
    """A booster. In regression it predicts `(y - target_offset) / target_scale`."""

    storage_kind: ClassVar[str] = "lightgbm"
    booster: Booster
    classes_: np.ndarray | None
    target_offset: float = 0.0
    target_scale: float = 1.0
    thread_count: int = 1

    @property
    def round_count(self) -> int:
        """The number of rounds that predict: after early stopping, fewer than the booster has."""
        return self.booster.best_iteration if self.booster.best_iteration > 0 else self.booster.current_iteration()

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        is_batched = len(X) >= MIN_BATCHED_ROWS and self._has_default_link()
        outputs = self._predict_in_batches(X) if is_batched else self._predict_rounds(X)
        if self.classes_ is None:
            return outputs * self.target_scale + self.target_offset, None
        probabilities = outputs if outputs.ndim == 2 else np.column_stack([1 - outputs, outputs])
        return self.classes_[probabilities.argmax(1)], probabilities

    def _predict_rounds(self, X: np.ndarray, **options: Any) -> np.ndarray:
        return np.asarray(self.booster.predict(X, num_threads=self.thread_count, **options))

    def _has_default_link(self) -> bool:
        params = self.booster.params
        defaults = {"boosting": "gbdt", "sigmoid": 1, "reg_sqrt": False}
        return params.get("objective") in ("regression", "binary", "multiclass") and all(
            params.get(name, value) == value for name, value in defaults.items()
        )

    def _predict_in_batches(self, X: np.ndarray) -> np.ndarray:
        round_count, step = self.round_count, max(1, TREES_PER_BATCH // self.booster.num_model_per_iteration())
        batches = (
            self._predict_rounds(X, start_iteration=start, num_iteration=min(step, round_count - start), raw_score=True)
            for start in range(0, max(round_count, 1), step)
        )
        margins = np.asarray(sum(batches))
        if self.classes_ is None:
            return margins
        return expit(margins) if margins.ndim == 1 else softmax(margins, axis=1)


def to_state(estimator: Any) -> dict[str, Any]:
    predictor = getattr(estimator, "predictor_", estimator)
    return {
        "booster": predictor.booster.model_to_string().encode(),
        "classes": predictor.classes_,
        "target_offset": predictor.target_offset,
        "target_scale": predictor.target_scale,
    }


def from_state(state: dict[str, Any]) -> LightGBMPredictor:
    booster = Booster(model_str=state["booster"].decode())
    return LightGBMPredictor(booster, state["classes"], state["target_offset"], state["target_scale"])
