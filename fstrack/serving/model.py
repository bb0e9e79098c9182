"""The final model: the selected columns, their preprocessor, the estimators and the decision threshold."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from fstrack.data.inference import encode_features
from fstrack.exceptions import InputError
from fstrack.preprocessing.preprocessor import Inputs, Preprocessor
from fstrack.records.dataset import Schema
from fstrack.records.notice import Notify
from fstrack.serving.calibration import apply_calibration, to_logits
from fstrack.serving.estimator import FittedEstimator, decide_labels
from fstrack.serving.intervals import ResidualModel
from fstrack.serving.training_rows import RowDigests


@dataclass(frozen=True, eq=False)
class Member:
    """One estimator of a final model.

    Attributes
    ----------
    fitted : FittedEstimator
        The estimator and its calibration. In classification its scores are probabilities.
    inputs : {"scaled", "compressed", "tree"}
        The preprocessing that the estimator was fitted on.
    weight : float, default=1.0
        The relative weight of its outputs.
    """

    fitted: FittedEstimator
    inputs: Inputs
    weight: float = 1.0


class FinalModel(BaseEstimator):
    """A fitted classifier or regressor that takes a raw table and predicts the original labels.

    Parameters
    ----------
    schema : Schema
        The columns and the target of the training table.
    columns : ndarray of int
        The indices in `schema.columns` of the selected features.
    preprocessor : Preprocessor
        Fitted on the selected features only.
    members : list of Member
        The estimators, whose probabilities or predicted values are averaged by weight.
    threshold : float, optional
        The minimum probability at which the positive class is predicted.
    calibration : ndarray of shape (n_classes + 1,), optional
        The slope and the intercepts that recalibrate the averaged probabilities.
    error_costs : ndarray of shape (n_classes, n_classes), optional
        If set, the predicted class is that with the lowest expected cost.
    residual_model : ResidualModel, optional
        Gives the prediction intervals of a regressor.
    background : ndarray of shape (n_rows, n_selected), optional
        Typical training rows, encoded, against which predictions are explained.
    row_digests : list of RowDigests, optional
        Recognize the training rows, from more columns and from fewer.

    Attributes
    ----------
    features : list of str
        The names of the selected features. Inference data needs no other column.
    classes_ : ndarray
        The class labels, in classification.
    """

    def __init__(
        self,
        schema: Schema,
        columns: np.ndarray,
        preprocessor: Preprocessor,
        members: list[Member],
        threshold: float | None = None,
        *,
        calibration: np.ndarray | None = None,
        error_costs: np.ndarray | None = None,
        residual_model: ResidualModel | None = None,
        background: np.ndarray | None = None,
        row_digests: list[RowDigests] | None = None,
    ) -> None:
        self.schema = schema
        self.columns = columns
        self.preprocessor = preprocessor
        self.members = members
        self.threshold = threshold
        self.calibration = calibration
        self.error_costs = error_costs
        self.residual_model = residual_model
        self.background = background
        self.row_digests = row_digests

    @property
    def features(self) -> list[str]:
        return [self.schema.columns[index].name for index in self.columns]

    @property
    def classes_(self) -> np.ndarray:
        self._check_classifier()
        return self.schema.labels

    def _check_classifier(self) -> bool:
        if not self.schema.classes:
            raise AttributeError("A regression model has no classes or probabilities.")
        return True

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Raise `InputError`. scikit-learn's inspection functions require the method to exist."""
        raise InputError("A FinalModel cannot be refitted: its features were selected by a study. Fit FeatureSearchCV.")

    def predict(self, X: Any, *, force: bool = False) -> np.ndarray:
        """Predict class labels or target values.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix, mapping or list of rows
            A table that contains `features`.
        force : bool, default=False
            Whether to predict even if a column does not match the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        y_pred = self.predict_outputs(X, force=force)[0]
        return self.classes_[y_pred] if self.schema.classes else y_pred

    @available_if(_check_classifier)
    def predict_proba(self, X: Any, *, force: bool = False) -> np.ndarray:
        """Return the probability of each of `classes_`. The parameters are those of `predict`."""
        return np.asarray(self.predict_outputs(X, force=force)[1])

    def predict_interval(self, X: Any, coverage: float = 0.9, *, force: bool = False) -> np.ndarray:
        """Return the lower and upper limits, of shape (n_samples, 2), that hold the target with probability `coverage`.

        The other parameters are those of `predict`.
        """
        block = self.encode_features(X, force=force)
        return self.predict_encoded_interval(block, self.predict_encoded(block)[0], coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or R² in regression, of the predictions for `X` against `y`."""
        return (ClassifierMixin if self.schema.classes else RegressorMixin).score(self, X, y, sample_weight)

    def predict_outputs(
        self, X: Any, *, force: bool = False, notify: Notify | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return class indices and probabilities, or target values and None. `notify` receives notices about `X`."""
        return self.predict_encoded(self.encode_features(X, force=force, notify=notify))

    def encode_features(self, X: Any, *, force: bool = False, notify: Notify | None = None) -> np.ndarray:
        """Return the `columns` of `X`, checked and encoded as `Dataset.X` is."""
        return encode_features(X, self.schema, self.columns.tolist(), force=force, notify=notify)

    def predict_encoded(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the outputs of `predict_outputs` for a `block` from `encode_features`."""
        features = np.arange(len(self.columns))
        matrices = {
            inputs: self.preprocessor.transform(block, features, inputs)
            for inputs in {member.inputs for member in self.members}
        }
        outputs = [member.fitted.predict_outputs(matrices[member.inputs]) for member in self.members]
        y_pred, probabilities = outputs[0] if len(outputs) == 1 else self._average_outputs(outputs)
        if self.calibration is not None and probabilities is not None:
            probabilities = apply_calibration(self.calibration, to_logits(probabilities))
        y_pred = decide_labels(y_pred, probabilities, self.schema.positive, self.threshold, self.error_costs)
        return y_pred, probabilities

    def predict_encoded_interval(self, block: np.ndarray, y_pred: np.ndarray, coverage: float) -> np.ndarray:
        """Return the output of `predict_interval` for an encoded `block` and its predictions."""
        if self.schema.classes:
            raise InputError("Prediction intervals need a regression model; this one predicts classes.")
        if self.residual_model is None:
            raise InputError("This model was stored without residuals; run its study again to get intervals.")
        return self.residual_model.predict_interval(y_pred, self.transform_for_trees(block), coverage)

    def transform_for_trees(self, block: np.ndarray) -> np.ndarray:
        return self.preprocessor.transform(block, np.arange(len(self.columns)), "tree")

    def _average_outputs(self, outputs: list[tuple[np.ndarray, Any]]) -> tuple[np.ndarray, np.ndarray | None]:
        weights = [member.weight for member in self.members]
        predictions, scores = zip(*outputs, strict=True)
        if not self.schema.classes:
            return np.average(predictions, axis=0, weights=weights), None
        probabilities = np.average(scores, axis=0, weights=weights)
        return probabilities.argmax(1), probabilities

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.schema.classes:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        names = " + ".join(type(member.fitted.estimator).__name__ for member in self.members)
        return f"FinalModel({names} on {len(self.columns)} features)"
