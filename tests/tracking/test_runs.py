"""The runs that a complete study writes."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

from fstrack import load_study
from fstrack.artifacts.names import sanitize_key
from tests import tables
from tests.runs import get_artifact_directory, get_client, get_runs, make_small_search, read_artifact


def test_trial_run_has_params_metrics_tags_and_artifacts():
    search = make_small_search(4, models="svm").fit(*tables.load_wine_data())
    run = get_runs("trial")[3]
    params, metrics, tags = run.data.params, run.data.metrics, run.data.tags
    assert set(params) == {"selector", "k", "model", "svm.C", "svm.gamma"}
    assert run.info.run_name == f"t03 {params['selector']} k={params['k']} svm"
    assert {"error", "error_se", "accuracy", "precision", "recall", "f1", "roc_auc", "pr_auc", "fit_seconds"} < set(
        metrics
    )
    assert (tags["mlflow.parentRunId"], tags["fstrack.format"]) == (search.run_id_, "2")
    assert len(get_client().get_metric_history(run.info.run_id, "folds/error")) == 3
    confusion = read_artifact(run, "confusion.csv").set_index("actual").to_numpy()
    assert np.trace(confusion) / 178 == pytest.approx(metrics["accuracy"])
    assert read_artifact(run, "ranking.csv").share.sum() == pytest.approx(int(params["k"]))
    assert read_artifact(run, "curves.csv")["class"].nunique() == 3
    assert {path.suffix for path in get_artifact_directory(run).iterdir()} == {".csv", ".svg", ".json"}


def test_only_leading_trials_have_every_metric_in_their_run():
    search = make_small_search(9, metric="mcc").fit(*tables.load_wine_data())
    core_keys = {
        "mcc",
        "mcc_se",
        "error",
        "error_se",
        "precision",
        "recall",
        "f1",
        "roc_auc",
        "brier",
        "sort_key",
        "n_features",
        "fit_seconds",
    }
    runs = get_runs("trial")
    detailed_runs = [run for run in runs if set(run.data.metrics) != core_keys]
    assert len(detailed_runs) == 5
    assert search.answer_.picked.run_id in [run.info.run_id for run in detailed_runs]
    for run in detailed_runs:
        assert core_keys | {"pr_auc", "folds/mcc", "class_f1/0", "curves/roc_tpr"} < set(run.data.metrics)
        assert len(get_client().get_metric_history(run.info.run_id, "mcc")) == 1
    assert all(
        "pr_auc" in json.loads((get_artifact_directory(run) / "trial.json").read_text())["metrics"] for run in runs
    )
    assert search.trials_.pr_auc.notna().all()


def test_parent_run_has_answer_config_and_model():
    search = make_small_search().fit(*tables.load_wine_data())
    parent = get_runs("study")[0]
    assert parent.data.metrics["expected_error"] == search.expected_score_
    assert "error" not in parent.data.metrics
    assert "on new rows" in parent.data.tags["mlflow.note.content"]
    assert {"config.toml", "answer.json", "report.html", "trials.parquet", "model"} < {
        path.name for path in get_artifact_directory(parent).iterdir()
    }
    assert json.loads((get_artifact_directory(parent) / "versions.json").read_text())["optuna"] == optuna.__version__


def test_load_study_matches_fitted_search():
    search = make_small_search(name="mine").fit(*tables.make_mixed_data())
    for key in ("mine", search.run_id_, None):
        assert load_study(key).answer == search.answer_
    pd.testing.assert_frame_equal(load_study().trials, search.trials_)


def test_to_optuna_writes_trials_to_storage():
    search = make_small_search(name="mine", metric="f1").fit(*tables.load_wine_data())
    load_study().to_optuna("sqlite:///optuna.db")
    study = optuna.load_study(study_name="mine", storage="sqlite:///optuna.db")
    assert [trial.value for trial in study.trials] == search.trials_.f1.tolist()
    assert study.best_value == search.best_score_


def test_artifacts_are_stored_beside_database(tmp_path):
    make_small_search(1, tracking_uri="sqlite:///elsewhere/studies.db").fit(*tables.load_wine_data())
    assert [path.name for path in Path().iterdir()] == ["elsewhere"]
    assert get_artifact_directory(get_runs("trial", f"sqlite:///{tmp_path}/elsewhere/studies.db")[0]).is_relative_to(
        tmp_path / "elsewhere"
    )


def test_class_names_with_special_characters_stay_distinct():
    labels = np.array(["<=50K", ">50K", "a@b", "a=b", "../类别"])
    X, y = tables.make_synthetic_data(classes=5)
    search = make_small_search(2).fit(X, labels[y])
    run = get_runs("trial")[0]
    assert sum(key.startswith("class_f1/") for key in run.data.metrics) == 5
    assert set(read_artifact(run, "predictions.csv").actual) == set(search.predict(X)) == set(labels)
    text = "".join(ElementTree.parse(get_artifact_directory(run) / "roc.svg").getroot().itertext())
    assert all(label in text for label in labels)


@given(st.lists(st.text(), min_size=2, max_size=2, unique=True))
def test_sanitize_key_returns_valid_distinct_keys(texts):
    keys = [f"class_f1/{sanitize_key(text)}" for text in texts]
    for key in keys:
        _validate_metric_name(key)
    assert keys[0] != keys[1]


def test_formulas_in_names_are_escaped():
    X, y = tables.make_synthetic_data()
    make_small_search(1).fit(X.rename(columns={"c0": "=1+1"}), np.array(["@SUM(A1)", "-1"])[y])
    run = get_runs("trial")[0]
    assert "'=1+1" in set(read_artifact(run, "ranking.csv").feature)
    assert set(read_artifact(run, "predictions.csv").predicted) == {"'@SUM(A1)", "-1"}


def test_long_feature_list_is_truncated_only_in_tag():
    X, y = tables.make_synthetic_data(60, 600)
    X.columns = [name.ljust(30, "_") for name in X.columns]
    search = make_small_search(3, k=500, models="cart").fit(X, y)
    assert len(load_study().answer.best.features) == len(search.best_features_) == 500
    assert set(read_artifact(get_runs("trial")[2], "ranking.csv").feature) == set(X.columns)
    assert get_runs("study")[0].data.tags["features"].endswith("and 480 more")
