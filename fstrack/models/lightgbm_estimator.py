"""A LightGBM estimator without the per-fit overhead of LightGBM's scikit-learn wrappers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from fstrack.exceptions import make_unknown_name_error
from fstrack.models.params import compute_row_weights
from fstrack.preprocessing.fold import INNER_FOLD_COUNT, MAX_VALIDATION_ROWS

# LightGBM holds targets and gradients in float32. A target outside these limits is standardized.
MAX_OFFSET_TO_SCALE_RATIO = 1e3
MIN_TARGET_SCALE, MAX_TARGET_SCALE = 1e-5, 1e12

# The power of the target's unit in each parameter that has one.
_TARGET_UNIT_EXPONENTS = {"lambda_l1": 1, "max_delta_step": 1, "min_gain_to_split": 2}


class LightGBMEstimator(BaseEstimator):
    """Gradient-boosted trees on finite arrays.

    Parameters
    ----------
    classify : bool, default=True
        Whether the targets are class indices.
    class_weight : dict or "balanced", optional
        As in scikit-learn.
    random_state : int, optional
        LightGBM's `seed`.
    **params
        Any parameter of LightGBM, by its name or an alias. Of two names for one parameter, the later applies.
        With `early_stopping_rounds`, the last inner fold is the validation set and `n_estimators` is the maximum.

    Attributes
    ----------
    classes_ : ndarray or None
        The class indices in the training data.
    predictor_ : LightGBMPredictor
        The fitted booster.
    """

    storage_kind: ClassVar[str] = "lightgbm"

    def __init__(
        self, classify: bool = True, class_weight: Any = None, random_state: int | None = None, **params: Any
    ) -> None:
        self.classify = classify
        self.class_weight = class_weight
        self.random_state = random_state
        self._booster_params = params

    def list_param_names(self) -> list[str]:
        """Return the names that `set_params` accepts."""
        return ["classify", "class_weight", *_get_canonical_names()]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._booster_params

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name in ("classify", "class_weight", "random_state"):
                setattr(self, name, value)
            elif name in _get_canonical_names():
                self._booster_params[name] = value
            else:
                raise make_unknown_name_error("LightGBM parameter", name, self.list_param_names())
        return self

    def fit_rounds(
        self,
        X: np.ndarray,
        y: np.ndarray,
        inner_folds: np.ndarray | None = None,
        thread_count: int = 1,
        should_stop: Callable[[], bool] | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> tuple[int, bool]:
        """Fit as `fit_estimator` describes. Return the number of rounds kept, and whether `should_stop` ended it."""
        # Commands that fit no model import this module, and LightGBM imports pandas.
        from lightgbm import Booster, Dataset

        from fstrack.serving.kinds.lightgbm import LightGBMPredictor

        params: dict[str, Any] = {"seed": self.random_state, "num_threads": thread_count, "verbosity": -1}
        params["deterministic"] = True  # otherwise the order of summation depends on `num_threads`
        params |= {_get_canonical_names()[name]: value for name, value in self._booster_params.items()}
        params.setdefault("force_col_wise", not params.get("force_row_wise"))
        classes, weights, offset, scale = None, sample_weight, 0.0, 1.0
        if self.classify:
            classes, y = np.unique(y, return_inverse=True)
            weights = compute_row_weights(self.class_weight, classes, y, sample_weight)
            params.setdefault("objective", "multiclass" if len(classes) > 2 else "binary")
            params.setdefault("num_class", len(classes) if params["objective"] != "binary" else 1)
        elif params.setdefault("objective", "regression") == "regression":  # other losses depend on the target's unit
            offset, scale = _choose_target_transform(y)
            y = (y - offset) / scale
            for name in params.keys() & _TARGET_UNIT_EXPONENTS:
                params[name] /= scale ** _TARGET_UNIT_EXPONENTS[name]
        max_rounds, stopping_rounds = params.pop("num_iterations", 100), params.pop("early_stopping_round", None) or 0
        dataset = Dataset(X, y, weight=weights, params=params)
        # DART rescales earlier trees in each round, so LightGBM does not stop it early either.
        split = _split_rows(len(y), inner_folds) if stopping_rounds > 0 and params.get("boosting") != "dart" else None
        # A subset shares the bins of `dataset`, so `X` is neither copied nor binned again.
        booster = Booster(params, dataset.subset(split[0], params) if split else dataset)
        if split:
            booster.add_valid(dataset.subset(split[1], params), "validation")
        min_delta = params.get("early_stopping_min_delta", 0.0)
        was_stopped = _train_booster(booster, max_rounds, stopping_rounds if split else 0, min_delta, should_stop)
        self.classes_, self.predictor_ = classes, LightGBMPredictor(booster, classes, offset, scale, thread_count)
        return self.predictor_.round_count, was_stopped

    def predict_arrays(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return `y_pred` and the class probabilities (None in regression)."""
        return self.predictor_.predict_arrays(X)


def _split_rows(row_count: int, inner_folds: np.ndarray | None) -> tuple[Any, Any] | None:
    """Return the training and validation rows for early stopping, or None if there is only one inner fold."""
    folds = np.arange(row_count) % INNER_FOLD_COUNT if inner_folds is None else inner_folds
    is_validation = folds == folds.max()
    if is_validation.all():
        return None
    step = math.ceil(np.count_nonzero(is_validation) / MAX_VALIDATION_ROWS)
    return np.flatnonzero(~is_validation).tolist(), np.flatnonzero(is_validation)[::step].tolist()


def _train_booster(
    booster: Any, max_rounds: int, stopping_rounds: int, min_delta: float, should_stop: Callable[[], bool] | None
) -> bool:
    """Add rounds to `booster`, set its `best_iteration` if it is validated, and return True if `should_stop` did."""
    best_loss = math.inf
    for round_count in range(1, max_rounds + 1):
        booster.update()
        if stopping_rounds and (results := booster.eval_valid()):
            score, is_higher_better = results[0][2:4]
            # The last digits of a metric depend on the number of threads.
            loss = float(f"{-score if is_higher_better else score:.9g}")
            if loss < best_loss - min_delta or round_count == 1:
                best_loss, booster.best_iteration = loss, round_count
            elif round_count - booster.best_iteration >= stopping_rounds:
                break
        if should_stop and round_count < max_rounds and should_stop():
            return True
    return False


def _choose_target_transform(y: np.ndarray) -> tuple[float, float]:
    """Return the offset and scale that make `y` representable in float32: (0, 1) if it already is."""
    magnitude = math.ldexp(0.5, math.frexp(np.abs(y).max())[1])  # a power of two; prevents overflow in the variance
    mean, scale = float((y / magnitude).mean()) * magnitude, float((y / magnitude).std()) * magnitude
    if MIN_TARGET_SCALE <= scale <= MAX_TARGET_SCALE and abs(mean) <= MAX_OFFSET_TO_SCALE_RATIO * scale:
        return 0.0, 1.0
    return mean, scale or 1.0


@cache
def _get_canonical_names() -> dict[str, str]:
    """Return the canonical name of each LightGBM parameter and alias. LightGBM has no public list of them."""
    from lightgbm.basic import _ConfigAliases

    return {alias: name for name, aliases in _ConfigAliases._get_all_param_aliases().items() for alias in aliases}
