import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fstrack.metrics import curves, inference
from fstrack.metrics.bootstrap import compute_weighted_scores
from fstrack.metrics.bootstrap_632 import combine_632_errors
from fstrack.metrics.definitions import get_builtin_metrics, get_default_metric_name
from fstrack.metrics.scoring import Scorer
from fstrack.records.dataset import Schema
from fstrack.records.trial import Predictions, ValidationIndex

# Computed with pROC 1.19.1 and scikit-learn 1.9.1, on generated scores.
ROC_REFERENCE = json.loads((Path(__file__).parent / "reference" / "roc.json").read_text())


def make_predictions(y_true, y_pred, scores=None, n_classes=0, fold=None):
    rows, zeros = np.arange(len(y_true)), np.zeros(len(y_true), int)
    positive = 1 if n_classes == 2 else None
    index = ValidationIndex(rows, zeros if fold is None else fold, zeros, rows, np.asarray(y_true), n_classes, positive)
    return Predictions(index, np.asarray(y_pred), scores, has_probabilities=True)


def score_predictions(predictions, beta=1.0):
    is_classification = predictions.validation_index.n_classes > 0
    metric = get_builtin_metrics(is_classification, beta)[get_default_metric_name(is_classification)]
    return Scorer(metric, beta).score(predictions)


def make_random_predictions(seed, n_classes, row_count=60, fold=None):
    generator = np.random.default_rng(seed)
    y_true = np.arange(row_count) % n_classes
    y_true[row_count // 2 :] = generator.integers(n_classes, size=row_count // 2)
    scores = generator.integers(1, 6, (row_count, n_classes)) + 2.0 * np.eye(n_classes)[y_true]  # with ties
    return make_predictions(y_true, scores.argmax(1), scores / scores.sum(1, keepdims=True), n_classes, fold)


def test_binary_metrics_match_confusion_matrix():
    y_true, y_pred = np.repeat([1, 1, 0, 0], [20, 5, 10, 15]), np.repeat([1, 0, 1, 0], [20, 5, 10, 15])
    values = score_predictions(make_predictions(y_true, y_pred, n_classes=2)).metrics
    assert [round(values[name], 3) for name in ("accuracy", "precision", "recall", "f1")] == [0.7, 0.667, 0.8, 0.727]
    assert (values["specificity"], values["fpr"]) == pytest.approx((0.6, 0.4))


@given(st.integers(0, 10_000), st.integers(2, 5))
def test_classification_metrics_match_scikit_learn(seed, n_classes):
    predictions = make_random_predictions(seed, n_classes)
    y, y_pred, scores = predictions.validation_index.y_true, predictions.y_pred, predictions.scores
    default_average, ranked = ("binary", scores[:, 1]) if n_classes == 2 else ("macro", scores)
    expected = {
        "error": 1 - metrics.accuracy_score(y, y_pred),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, y_pred),
        "fbeta": metrics.fbeta_score(y, y_pred, beta=2, average=default_average),
        "mcc": metrics.matthews_corrcoef(y, y_pred),
        "log_loss": metrics.log_loss(y, scores),
        "roc_auc": metrics.roc_auc_score(y, ranked, multi_class="ovr"),
        "hand_till": metrics.roc_auc_score(y, ranked, multi_class="ovo"),
        "pr_auc": metrics.average_precision_score(y, ranked),
    }
    for suffix, average in (("", default_average), ("_micro", "micro"), ("_weighted", "weighted")):
        prf = metrics.precision_recall_fscore_support(y, y_pred, average=average, zero_division=0)
        expected |= {name + suffix: value for name, value in zip(("precision", "recall", "f1"), prf, strict=False)}
    values = score_predictions(predictions, beta=2.0).metrics
    assert {name: values[name] for name in expected} == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_regression_metrics_match_scikit_learn(seed):
    y, residuals = np.random.default_rng(seed).normal(size=(2, 30)) + np.array([[1e6], [0]])
    values = score_predictions(make_predictions(y, y + residuals)).metrics
    references = [metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.mean_absolute_error]
    expected = [reference(y, y + residuals) for reference in (*references, metrics.r2_score)]
    assert [values[name] for name in ("mse", "rmse", "mae", "r2")] == pytest.approx(expected)


@pytest.mark.parametrize("name", get_builtin_metrics(True))
def test_metric_direction_is_correct_and_weights_equal_repeated_rows(name):
    predictions, metric = make_random_predictions(0, 3), get_builtin_metrics(True)[name]
    y = predictions.validation_index.y_true
    perfect_score = score_predictions(make_predictions(y, y, np.eye(3)[y], 3)).metrics[name]
    assert metric.to_loss(perfect_score) < metric.to_loss(score_predictions(predictions).metrics[name])
    weights = np.random.default_rng(0).integers(3, size=len(y))
    repeated = make_predictions(
        *(values.repeat(weights, axis=0) for values in (y, predictions.y_pred, predictions.scores)), 3
    )
    assert compute_weighted_scores(metric, predictions, weights[:, None].astype(float)) == pytest.approx(
        score_predictions(repeated).metrics[name]
    )


def test_counts_are_pooled_and_areas_averaged_over_folds():
    predictions = make_random_predictions(1, 2, fold=np.arange(60) // 20)
    y, result = predictions.validation_index.y_true, score_predictions(predictions)
    by_fold = [
        metrics.roc_auc_score(y[start : start + 20], predictions.scores[start : start + 20, 1]) for start in (0, 20, 40)
    ]
    errors = (y != predictions.y_pred).reshape(3, 20).mean(1)
    assert result.metrics["roc_auc"] == pytest.approx(np.mean(by_fold))
    assert result.metrics["f1"] == pytest.approx(metrics.f1_score(y, predictions.y_pred))
    assert result.fold_scores == pytest.approx(errors)
    assert result.metrics["error_se"] == pytest.approx(errors.std(ddof=1) / 3**0.5)


@pytest.mark.parametrize("case", ["distinct", "tied", "strong", "reversed"])
def test_curve_summaries_match_proc(case):
    reference = ROC_REFERENCE["binary"]
    expected, y = reference["cases"][case], np.array(reference["y"])
    score = np.array(expected["score"], dtype=float)
    result = score_predictions(make_predictions(y, y, np.column_stack([-score, score]), 2))
    values, classes, corner = result.metrics, result.classes, expected["closest_topleft"]
    summaries = [values["roc_auc"], values["pr_auc"], values["bep"], values["roc_auc_low"], values["roc_auc_high"]]
    assert summaries == pytest.approx(
        [expected["auc"], expected["average_precision"], expected["bep"], *expected["delong_ci95"]]
    )
    assert curves.compute_delong_variance(score, y == 1) == pytest.approx(expected["delong_variance"])
    corner_values = [values["roc_threshold"], classes.threshold_tpr[1], classes.threshold_fpr[1]]
    assert corner_values == pytest.approx([corner["threshold"], corner["tpr"], corner["fpr"]])


def test_multiclass_auc_matches_proc():
    expected = ROC_REFERENCE["multiclass"]
    y = np.searchsorted(expected["classes"], expected["y"])
    values = score_predictions(make_predictions(y, y, np.array(expected["proba"]), 4)).metrics
    assert [values["hand_till"], values["roc_auc"], values["roc_auc_weighted"]] == pytest.approx(
        [expected["hand_till"], expected["ovr_macro"], expected["ovr_weighted"]]
    )


def test_combine_632_errors_matches_formula():
    assert combine_632_errors(0.05, 0.2, 0.5) == pytest.approx((0.1448, 0.15805), abs=1e-5)


def test_unseen_label_keeps_the_binary_scale_of_the_brier_score():
    schema, y_true = Schema((), "y", "classification", ("a", "b"), positive=1), np.append(np.arange(999.0) % 2, 2)
    trial = inference.score_predictions(y_true, np.zeros(1000, int), np.full((1000, 2), 0.5), schema)
    assert trial.metrics["brier"] == pytest.approx(0.25, abs=0.001)
