"""Early stopping, threads and row samples."""

from functools import partial
from itertools import count

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fstrack.data import make_dataset
from fstrack.models import MODELS, Problem
from fstrack.preprocessing import fold as fold_module
from fstrack.preprocessing import preprocess_fold
from fstrack.records.dataset import ColumnRoles
from fstrack.serving import Member, assemble_model, describe_training_rows, fitting
from fstrack.serving.estimator import fit_estimator
from fstrack.serving.kinds import lightgbm as lightgbm_kind
from fstrack.serving.storage import read_model, write_model
from tests import tables
from tests.serving.models import fit_final_model


def make_builder(name, n_classes=2, **params):
    return partial(MODELS.get(name).build_estimator, Problem(1000, 8, n_classes), params, 0)


def make_arrays(row_count, n_classes=2):
    X, y = tables.make_synthetic_data(row_count, classes=n_classes)
    return X.to_numpy(), y.to_numpy()


@pytest.mark.parametrize("metric", ["binary_logloss", "auc"])
def test_early_stopping_matches_lightgbm_train(metric):
    X, y = make_arrays(600)
    folds = np.random.default_rng(0).integers(5, size=600)
    build = make_builder("boosting", n_estimators=500, early_stopping_rounds=5, metric=metric)
    fitted = fit_estimator(build, X, y, 2, folds)
    params = {"objective": "binary", "metric": metric, "early_stopping_round": 5, "num_threads": 1, "verbosity": -1}
    dataset = lightgbm.Dataset(X, y, params=params)
    train, validation = (dataset.subset(np.flatnonzero(mask).tolist()) for mask in (folds < 4, folds == 4))
    expected = lightgbm.train(params, train, 500, [validation])
    assert fitted.round_count == expected.best_iteration < 100
    assert not fitted.was_stopped
    assert_allclose(fitted.predict_outputs(X)[1][:, 1], expected.predict(X, num_threads=1))


def test_early_stopping_survives_storage(tmp_path):
    X, y = tables.make_synthetic_data(400)
    build = make_builder("boosting", n_estimators=500, early_stopping_rounds=5)
    model = fit_final_model(make_dataset(X, y, ColumnRoles()), np.arange(4), build, "tree")
    write_model(model, tmp_path)
    assert_array_equal(read_model(tmp_path).predict_proba(X), model.predict_proba(X))


def test_should_stop_keeps_trees():
    X, y = make_arrays(200)
    calls = count(1)
    fitted = fit_estimator(make_builder("boosting"), X, y, 2, should_stop=lambda: next(calls) == 7)
    expected = fit_estimator(make_builder("boosting", n_estimators=7), X, y, 2)
    assert (fitted.round_count, fitted.was_stopped, expected.was_stopped) == (7, True, False)
    assert_array_equal(fitted.predict_outputs(X)[1], expected.predict_outputs(X)[1])


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(("name", "params"), [("rf", {}), ("boosting", {"early_stopping_rounds": 2, "num_leaves": 4})])
def test_thread_count_does_not_change_predictions(name, params, n_classes):
    X, y = make_arrays(3000, n_classes)
    build = make_builder(name, n_classes, n_estimators=4, **params)
    single, double = (fit_estimator(build, X, y, n_classes, thread_count=n).predict_outputs(X) for n in (1, 2))
    assert_array_equal(single[bool(n_classes)], double[bool(n_classes)])


@pytest.mark.parametrize("calibrate", [False, True])
def test_calibrate_controls_probabilities(calibrate):
    X, y = make_arrays(100)
    fitted = fit_estimator(make_builder("svm"), X, y, 2, np.arange(100) % 5, calibrate=calibrate)
    assert fitted.has_probabilities == calibrate


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("boosting", {"num_leaves": 200}, {"num_leaves": 78}),
        ("boosting", {"num_leaves": 2}, {"num_leaves": 2}),
        ("rf", {"max_samples": 40_000, "min_samples_leaf": 20}, {"max_samples": 10_000, "min_samples_leaf": 10}),
        ("cart", {"min_samples_leaf": 0.1}, {"min_samples_leaf": 0.1}),
        ("linear", {"alpha": 3.0}, {"alpha": 3.0}),
    ],
)
def test_scale_params_for_one_percent_sample(name, params, expected):
    assert MODELS.get(name).scale_params(params, 0.01, 10_000) == expected


def test_inner_folds_limit_validation_rows(monkeypatch):
    monkeypatch.setattr(fold_module, "MAX_VALIDATION_ROWS", 20)
    dataset = make_dataset(*tables.make_synthetic_data(300), ColumnRoles())
    assert np.bincount(preprocess_fold(dataset, np.arange(300), 0).inner_folds).tolist() == [70, 70, 70, 70, 20]


@pytest.mark.parametrize("name", ["linear", "cart"])
def test_assembled_model_predicts_as_fold(name, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_STATISTICS_ROWS", 30)
    monkeypatch.setattr(fold_module, "CHUNK_SIZE", 1)
    dataset, inputs = make_dataset(*tables.make_mixed_data(), ColumnRoles()), MODELS.get(name).inputs
    train, test, features = np.arange(100), np.arange(100, len(dataset.y)), np.arange(1, dataset.X.shape[1])
    fold = preprocess_fold(dataset, train, 0)
    fitted = fit_estimator(make_builder(name), fold.transform_train(features, inputs), fold.y, 2)
    expected = fitted.predict_outputs(fold.transform_test(test, features, inputs))[1]
    refitted = fit_final_model(dataset, features, make_builder(name), inputs, rows=train)
    assembled = assemble_model(fold, features, [Member(fitted, inputs)])
    describe_training_rows(assembled, fold)
    for model in (assembled, refitted):
        assert_allclose(model.predict_encoded(dataset.get_columns(test, features))[1], expected)
        for feature in features:
            assert model.schema.columns[feature].maximum in (None, np.nanmax(dataset.X[train, feature]))


def test_large_boosting_space_stops_early():
    model, problem = MODELS.get("boosting"), Problem(20_000, 8, 2, is_large=True)
    ranges = model.get_ranges(problem)
    model.validate_hyperparameters(problem, ranges)
    params = model.scale_params(ranges | model.get_initial_params(problem), 0.02, 400)
    fitted = fit_estimator(make_builder("boosting", **params), *make_arrays(400), 2)
    assert 1 < fitted.round_count < ranges["n_estimators"] / 2


@pytest.mark.parametrize(
    ("n_classes", "params"),
    [
        (0, {}),
        (2, {}),
        (3, {}),
        (2, {"early_stopping_rounds": 3}),
        (2, {"sigmoid": 2.0}),
        (3, {"objective": "multiclassova"}),
        (0, {"reg_sqrt": True}),
        (0, {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}),
    ],
)
def test_boosting_predicts_many_rows_as_lightgbm(n_classes, params):
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y = np.digitize(X.sum(1) + np.sin(99 * X[:, 0]), [0, 1][: n_classes - 1]) if n_classes else X.sum(1) + 9
    estimator = fit_estimator(make_builder("boosting", n_classes, n_estimators=47, **params), X, y, n_classes).estimator
    expected = estimator.predictor_.booster.predict(X)
    for predictor in (estimator, lightgbm_kind.from_state(lightgbm_kind.to_state(estimator))):
        y_pred, probabilities = predictor.predict_arrays(X)
        actual = {0: y_pred, 3: probabilities}[n_classes] if n_classes != 2 else probabilities[:, 1]
        np.testing.assert_allclose(actual, expected, rtol=1e-12)
