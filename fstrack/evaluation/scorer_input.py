"""The estimator, X and y that a scikit-learn scorer receives for one fold: the user's rows and labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from fstrack.data import encode_features
from fstrack.evaluation.custom_splits import select_source_rows
from fstrack.metrics.custom import CustomScorer
from fstrack.records.dataset import Dataset, Schema
from fstrack.utils.weights import take_weights

Outputs = tuple[np.ndarray, np.ndarray | None]  # class indices or values, and class scores

MIN_PROBABILITY = 1e-300


class FoldEstimator(BaseEstimator):
    """A fitted pipeline behind scikit-learn's estimator interface.

    Parameters
    ----------
    schema : Schema
        Gives the labels.
    compute_outputs : callable
        Returns the `Outputs` for rows of the user's table.
    compute_decisions : callable, optional
        Returns the model's decision values for such rows. The default is the log-odds of the probabilities.
    """

    def __init__(
        self, schema: Schema, compute_outputs: Callable[[Any], Outputs], compute_decisions: Any = None
    ) -> None:
        self.schema = schema
        self.compute_outputs = compute_outputs
        self.compute_decisions = compute_decisions

    @property
    def classes_(self) -> np.ndarray:
        return self.schema.labels

    def predict(self, X: Any) -> np.ndarray:
        return decode_target(self.compute_outputs(X)[0], self.schema)

    @available_if(lambda self: bool(self.schema.classes))
    def predict_proba(self, X: Any) -> Any:
        return self.compute_outputs(X)[1]

    @available_if(lambda self: bool(self.schema.classes))
    def decision_function(self, X: Any) -> np.ndarray:
        if self.compute_decisions is not None:
            return self.compute_decisions(X)
        logs = np.log(np.maximum(self.predict_proba(X), MIN_PROBABILITY))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def score(self, X: Any, y: Any) -> float:
        return (accuracy_score if self.schema.classes else r2_score)(y, self.predict(X))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), estimator_type="classifier" if self.schema.classes else "regressor")


def decode_target(y: np.ndarray, schema: Schema) -> np.ndarray:
    return schema.labels[y] if schema.classes else y


def get_scorer_input(dataset: Dataset, rows: np.ndarray) -> tuple[Any, Any, np.ndarray | None]:
    """Return X, y and the weights for `rows`. A scorer that is given by name reads no column of X."""
    y, weights = decode_target(dataset.y[rows], dataset.schema), take_weights(dataset.sample_weight, rows)
    if dataset.source is None:
        return np.empty((len(rows), 0)), y, weights
    source = select_source_rows(dataset, rows)
    # scikit-learn's metrics reject numbers in an object array, which y is if it had None for a missing value.
    has_boxed_numbers = y.dtype != object and np.asarray(source.y).dtype == object
    return source.X, y if has_boxed_numbers else source.y, weights


def apply_custom_scorer(
    scorer: CustomScorer,
    dataset: Dataset,
    rows: np.ndarray,
    features: np.ndarray,
    transform: Callable[[np.ndarray], np.ndarray],
    predict_outputs: Callable[[np.ndarray], Outputs],
    estimator: Any,
    outputs: Outputs,
) -> float:
    """Score the pipeline of one fold on its test `rows`, for which it predicted `outputs`.

    `estimator` takes the result of `transform`, and is asked only for its decision values.
    """
    schema = dataset.schema
    X_test, y_test, weights = get_scorer_input(dataset, rows)

    def transform_rows(X: Any) -> np.ndarray:
        if X is X_test:
            return transform(dataset.get_columns(rows, features))
        return transform(encode_features(X, schema, features.tolist(), force=True, notify=lambda notice: None))

    def compute_outputs(X: Any) -> Outputs:
        return outputs if X is X_test else predict_outputs(transform_rows(X))

    def compute_decisions(X: Any) -> np.ndarray:
        return estimator.decision_function(transform_rows(X))

    has_decisions = hasattr(estimator, "decision_function") and len(estimator.classes_) == len(schema.classes)
    return scorer(
        FoldEstimator(schema, compute_outputs, compute_decisions if has_decisions else None), X_test, y_test, weights
    )
