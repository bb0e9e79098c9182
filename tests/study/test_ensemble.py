"""The ensemble on the best trial's features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fstrack import load_study
from fstrack.evaluation.ensemble import select_ensemble
from fstrack.records.trial import Predictions, ValidationIndex
from tests import tables
from tests.runs import get_artifact_directory, get_runs, make_small_search, run_small_study


def make_index(y_true):
    rows = np.arange(len(y_true))
    return ValidationIndex(rows, rows % 5, rows * 0, rows, y_true)


def test_selection_weights_members_by_precision():
    generator = np.random.default_rng(0)
    index = make_index(generator.normal(size=5000))
    noise = generator.normal(size=(3, 5000)) * [[1], [2], [30]]
    weights, predictions = select_ensemble([Predictions(index, index.y_true + row) for row in noise])
    assert_allclose(weights, [0.8, 0.2, 0], atol=0.04)
    assert np.mean((predictions.y_pred - index.y_true) ** 2) == pytest.approx(0.8, abs=0.05)


def test_ensemble_is_scored_with_weights_from_other_rows():
    generator = np.random.default_rng(0)
    index = make_index(generator.normal(size=100))
    candidates = [Predictions(index, row) for row in generator.normal(size=(300, 100))]
    weights, predictions = select_ensemble(candidates)
    resubstitution = weights @ [item.y_pred for item in candidates]
    assert np.corrcoef(predictions.y_pred, index.y_true)[0, 1] < 0.2 < np.corrcoef(resubstitution, index.y_true)[0, 1]


def test_ensemble_is_child_run_and_one_model(fluent_mlflow, uri):
    X, y = tables.make_ensemble_data()
    search = make_small_search(8, models="linear,knn,cart", register="blend", tracking_uri=uri).fit(X, y)
    ensemble, [run] = search.answer_.ensemble, get_runs("ensemble", uri)
    assert len(ensemble.members) > 1
    assert sum(member.weight for member in ensemble.members) == pytest.approx(1)
    assert (run.info.run_id, run.data.tags["mlflow.parentRunId"]) == (ensemble.run_id, search.run_id_)
    assert run.data.metrics["brier"] < search.answer_.best.metrics["brier"]
    assert (get_artifact_directory(run) / "roc.svg").exists()
    assert len(get_runs("trial", uri)) == len(search.trials_) == 8
    assert set(search.best_features_) == set(search.answer_.best.features)
    assert load_study(tracking_uri=uri).answer.ensemble == ensemble
    served = fluent_mlflow.pyfunc.load_model("models:/blend/1").predict(X, params={"probabilities": True})
    assert list(served) == ["no", "yes"]
    assert_allclose(served, search.predict_proba(X))


def test_pick_best_has_no_ensemble():
    result = run_small_study(*tables.make_ensemble_data(), 8, models="linear,knn,cart", pick="best")
    assert result.answer.ensemble is None
    assert len(result.model.members) == 1


def test_overconfident_model_is_calibrated():
    X, y = tables.make_ensemble_data(1500)
    options = {"models": "boosting", "space": {"boosting": {"learning_rate": 0.8}}, "pick": "best"}
    result = run_small_study(X[:700], y[:700], 1, **options)
    model, rows = result.model, (np.arange(800), (y[700:] == "yes").astype(int))
    calibrated = model.predict_proba(X[700:])[rows]
    model.calibration = None
    assert -np.log(calibrated).mean() < -0.8 * np.log(model.predict_proba(X[700:])[rows]).mean()
