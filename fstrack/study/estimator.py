"""A study as a scikit-learn estimator."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fstrack.analysis.exports import build_trials_frame
from fstrack.analysis.leaderboard import Leaderboard
from fstrack.config.files import LOCATION_OPTIONS, format_config
from fstrack.config.options import EstimatorOptions, Option, list_options
from fstrack.config.settings import Settings
from fstrack.data import encode_target, select_columns
from fstrack.data.arrays import to_matrix
from fstrack.exceptions import InputError
from fstrack.explanation import explain_rows
from fstrack.export import export_model
from fstrack.metrics.definitions import get_builtin_metrics
from fstrack.metrics.inference import score_predictions
from fstrack.records.study import StudyResult
from fstrack.report.page import render_summary
from fstrack.study.python_interface import WarningCallback, load_arguments
from fstrack.study.run import Invocation, run_study
from fstrack.tracking.process_writer import start_logging_process
from fstrack.utils.redaction import redact_secrets

MAX_ARGUMENT_LENGTH = 300
ESTIMATOR_OPTIONS = list_options(EstimatorOptions)
TYPE_NAMES: dict[type, str] = {list: "str or list", dict: "dict"}


@dataclass(eq=False, repr=False)
class FeatureSearchCV(EstimatorOptions, TransformerMixin, BaseEstimator):
    """Search selector, k, model and hyperparameters under cross-validation, with every trial an MLflow run.

    Parameters
    ----------
    <parameters>

    Attributes
    ----------
    best_features_ : list of str
        The final model's features, best first.
    best_params_ : dict
        The selector, k, model and hyperparameters of the picked trial. `answer_.ensemble` lists an ensemble's members.
    best_score_ : float
        Its cross-validated score, which is optimistic.
    expected_score_ : float
        The score to expect on new rows.
    expected_interval_ : tuple of float
        The 95% interval of `expected_score_`.
    relevant_features_ : list of str
        The features related to the target at the false discovery rate `fdr`, most significant first.
    trials_ : pandas.DataFrame
        One row per trial.
    answer_ : Answer
        Every result, as `fstrack show --json` prints them.
    best_estimator_ : FinalModel
        The final model.
    model_uri_ : str or None
        Where MLflow finds the final model.
    study_name_, run_id_ : str
        Either identifies the study for `load_study` and the command line.
    """

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Run the study.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            Text, dates and missing values are accepted.
        y : array-like of shape (n_samples,), or str
            The target, or the name of its column in `X`.
        groups : array-like of shape (n_samples,), optional
            Rows with the same value stay in one fold.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative row weights. The parameter `weights` names a column of `X` instead.

        Returns
        -------
        self : FeatureSearchCV
        """
        start_time = time.monotonic()
        settings = Settings(**{option.parameter: getattr(self, option.parameter) for option in ESTIMATOR_OPTIONS})
        start_logging_process()
        if getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        invocation = Invocation(
            "python",
            "fstrack",
            self._format_call(),
            _format_config(settings, y, groups=groups, weights=sample_weight),
            start_time,
        )
        matrix = to_matrix(X)
        X = X if hasattr(X, "shape") else matrix
        load_dataset = partial(load_arguments, X, y, groups, sample_weight=sample_weight)
        result = run_study(load_dataset, settings, invocation, WarningCallback())
        validate_data(self, matrix, skip_check_array=True)
        self._set_result(result)
        if result.answer.stopped == "interrupted":
            raise KeyboardInterrupt(f"The answer so far is stored; fit again with name={self.study_name_!r} to resume.")
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the column order of `predict_proba`."""
        if not self.best_estimator_.schema.classes:
            raise AttributeError("A regression model has no classes.")
        return self.best_estimator_.classes_

    def predict(self, X: Any) -> np.ndarray:
        """Predict with the final model.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix
            A DataFrame needs only the columns in `best_features_`.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X, force=self.force)

    @available_if(lambda self: self._get_task() == "classification")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class in `classes_`, for `X` as in `predict`."""
        check_is_fitted(self)
        return self.best_estimator_.predict_outputs(X, force=self.force)[1]

    @available_if(lambda self: self._get_task() == "regression")
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return the limits, of shape (n_samples, 2), that hold the target with probability `coverage`."""
        check_is_fitted(self)
        return self.best_estimator_.predict_interval(X, coverage, force=self.force)

    def explain(self, X: Any) -> Any:
        """Return the Shapley contributions to each row's output.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix
            As in `predict`.

        Returns
        -------
        contributions : pandas.DataFrame
            `base_value`, one column per feature, and `output`, their sum. The output is the prediction, the positive
            class's probability or, with more classes, that of the predicted class.
        """
        check_is_fitted(self)
        return explain_rows(self.best_estimator_, X, force=self.force)

    def export(self, path: str | Path, format: str = "sklearn") -> None:
        """Write the final model to `path`: as a script for scikit-learn if `format` is "sklearn", or as "onnx"."""
        check_is_fitted(self)
        Path(path).write_bytes(export_model(self.best_estimator_, self.answer_, format))

    def transform(self, X: Any) -> Any:
        """Return the final model's columns of `X`, in table order and unchanged."""
        check_is_fitted(self)
        return select_columns(X, self.best_estimator_.schema, self.best_estimator_.columns.tolist())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on `X` and `y`, or R² for regression, as any scikit-learn estimator does."""
        check_is_fitted(self)
        schema, y_pred = self.best_estimator_.schema, self.best_estimator_.predict_outputs(X, force=self.force)[0]
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        metrics = score_predictions(encode_target(y, schema), y_pred, None, schema, weights=weights).metrics
        return metrics.get("accuracy" if schema.classes else "r2", np.nan)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the selected columns or, if `indices` is True, their indices."""
        check_is_fitted(self)
        mask = np.isin(self.best_estimator_.schema.source_columns, self.best_features_)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the selected columns, taken from `input_features` if it is given."""
        support = self.get_support()
        names = self.best_estimator_.schema.source_columns if input_features is None else input_features
        if len(names) != len(support):
            raise InputError(f"input_features should have length equal to {len(support)}, got {len(names)}.")
        return np.asarray(names, dtype=object)[support]

    def _set_result(self, result: StudyResult) -> None:
        answer, picked = result.answer, result.answer.picked
        self.answer_, self.best_estimator_ = answer, result.model
        self.trials_ = build_trials_frame(Leaderboard(result.info, result.trials))
        self.study_name_, self.run_id_, self.model_uri_ = answer.name, answer.study, answer.model_uri
        self.best_features_, self.best_score_ = picked.features, picked.value
        self.relevant_features_ = answer.relevant_features
        self.best_params_ = {"selector": picked.selector, "k": picked.k, "model": picked.model}
        self.best_params_ |= {f"{picked.model}.{name}": value for name, value in picked.params.items()}
        self.expected_score_ = answer.expected.value if answer.expected else np.nan
        self.expected_interval_ = (answer.expected.low, answer.expected.high) if answer.expected else (np.nan, np.nan)

    def _get_task(self) -> str:
        """Before `fit` the default is classification, so that scikit-learn stratifies any target that has classes."""
        if hasattr(self, "answer_"):
            return self.answer_.data.task
        has_regression_metric = isinstance(self.metric, str) and self.metric.lower() in get_builtin_metrics(False)
        return "regression" if self.task == "regression" or has_regression_metric else "classification"

    def _format_call(self) -> str:
        arguments = ", ".join(
            f"{option.parameter}={repr(value)[:MAX_ARGUMENT_LENGTH]}"
            for option in ESTIMATOR_OPTIONS
            if option.name not in LOCATION_OPTIONS and (value := getattr(self, option.parameter)) is not option.default
        )
        return f"fstrack.FeatureSearchCV({arguments}).fit(X, y)"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if self._get_task() == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return redact_secrets(super().__repr__(N_CHAR_MAX))

    def _repr_html_(self) -> str | None:
        return render_summary(self.answer_) if hasattr(self, "answer_") else None

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        summary = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": summary} if summary else {})


def _format_config(settings: Settings, y: Any, **columns: Any) -> str:
    """Return the config that repeats the study on the same table saved as a file."""
    target = y if isinstance(y, str) else getattr(y, "name", None)
    values: dict[str, Any] = {"target": target} if isinstance(target, str) else {}
    for option in ESTIMATOR_OPTIONS:
        value = getattr(settings, option.parameter)
        if value is not None and not (isinstance(value, tuple | dict) and not value):
            values[option.name] = value
    for option_name, column in columns.items():
        if column is not None:
            name = getattr(column, "name", None)
            values[option_name] = name if isinstance(name, str) else np.asarray(column)
    return format_config(values)


def _format_parameter(option: Option) -> str:
    kind = TYPE_NAMES.get(option.kind, option.kind.__name__) + " or object" * bool(option.python_help)
    objects = f" Also accepts {option.python_help}." if option.python_help else ""
    return f"{option.parameter} : {kind}, default={option.default!r}\n    {option.description}{objects}"


FeatureSearchCV.__doc__ = (FeatureSearchCV.__doc__ or "").replace(
    "<parameters>", "\n".join(map(_format_parameter, ESTIMATOR_OPTIONS))
)
