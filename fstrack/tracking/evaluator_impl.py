"""Computes and logs the metrics and curves of a trial for any MLflow model on labeled rows."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mlflow import MlflowClient
from mlflow.models import EvaluationArtifact, EvaluationResult

from fstrack.artifacts.run_data import get_timestamp
from fstrack.artifacts.trial import render_result_files
from fstrack.artifacts.trial_run import build_metric_points
from fstrack.data import encode_target, make_dataset
from fstrack.metrics.inference import score_predictions
from fstrack.records.dataset import ColumnRoles, Label
from fstrack.records.result import DataSummary, summarize_dataset
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Trial
from fstrack.serving.estimator import expand_class_scores, has_only_decision_values, predict_raw
from fstrack.tracking.store import build_batch

PROBABILITY_METRICS = {"roc_auc_weighted": "roc_auc", "log_loss": "log_loss", "pr_auc": "precision_recall_auc"}


class BytesArtifact(EvaluationArtifact):
    def _load_content_from_file(self, local_artifact_path: str) -> bytes:
        self._content = Path(local_artifact_path).read_bytes()
        return self._content

    def _save(self, output_artifact_path: str) -> None:
        Path(output_artifact_path).write_bytes(self.content)


def evaluate_and_log(
    model: Any, dataset: Any, is_classifier: bool, positive: Label | None, run_id: str
) -> EvaluationResult:
    """Score `model`, or the predictions in `dataset` if it is None, and log the result to `run_id`."""
    trial, data = _score_model(model, dataset, is_classifier, positive)
    client, files = MlflowClient(), render_result_files(trial, data)
    metrics = build_metric_points(trial, StudyInfo(data, "", False))
    client.log_batch(run_id, synchronous=True, **build_batch(metrics, get_timestamp()))
    with tempfile.TemporaryDirectory() as staging_directory:
        for name, content in files.items():
            Path(staging_directory, name).write_bytes(content)
        client.log_artifacts(run_id, staging_directory)
    artifact_uri = client.get_run(run_id).info.artifact_uri
    artifacts = {name: BytesArtifact(f"{artifact_uri}/{name}", content) for name, content in files.items()}
    return EvaluationResult(trial.metrics, artifacts, run_id)


def log_probability_metrics(model: Any, dataset: Any, positive: Label | None, run_id: str) -> EvaluationResult:
    """Log only the metrics that need probabilities, under the names of MLflow's default evaluator."""
    scores = _score_model(model, dataset, True, positive)[0].metrics
    metrics = {key: scores[name] for name, key in PROBABILITY_METRICS.items() if name in scores}
    points = [(key, value, 0) for key, value in metrics.items()]
    MlflowClient().log_batch(run_id, synchronous=True, **build_batch(points, get_timestamp()))
    return EvaluationResult(metrics, {}, run_id)


def _score_model(model: Any, dataset: Any, is_classifier: bool, positive: Label | None) -> tuple[Trial, DataSummary]:
    y_true, estimator, scores = np.ravel(dataset.labels_data), _get_raw_model(model), None
    y_pred = np.ravel(dataset.predictions_data if model is None else model.predict(dataset.features_data))
    has_classes = is_classifier and hasattr(estimator, "classes_")
    model_classes = np.asarray(estimator.classes_) if has_classes else np.unique(y_pred)
    # Not `isinstance`: a study's model is an instance of its bundled copy of `FinalModel`.
    model_schema: Any = getattr(estimator, "schema", None)
    if positive is None and getattr(model_schema, "positive", None) is not None:
        positive = model_schema.classes[model_schema.positive]

    labels = np.array([*y_true.tolist(), *model_classes.tolist()], dtype=object) if is_classifier else y_true
    positive = positive if is_classifier and len(set(labels)) == 2 else None
    roles = ColumnRoles(task="classification" if is_classifier else "regression", positive=positive, groups="none")
    targets = make_dataset(np.zeros((len(labels), 1)), labels, roles)
    schema, has_decision_values = targets.schema, has_only_decision_values(estimator)
    if is_classifier:
        y_pred = encode_target(y_pred, schema).astype(np.int64)
        if hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function"):
            class_indices = encode_target(model_classes, schema).astype(np.int64)
            scores = np.asarray(predict_raw(estimator, dataset.features_data, True)[1])
            scores = expand_class_scores(scores, class_indices, len(schema.classes), has_decision_values)
    trial = score_predictions(encode_target(y_true, schema), y_pred, scores, schema, not has_decision_values)
    return trial, summarize_dataset(targets)


def _get_raw_model(model: Any) -> Any:
    """Return the estimator of the pyfunc `model`, which may have class scores, or None if its flavor hides it."""
    with suppress(AttributeError, NotImplementedError):
        return model.get_raw_model()
    return None
