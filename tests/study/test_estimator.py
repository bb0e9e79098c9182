import os
import pickle
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from tests import tables
from tests.runs import get_runs, make_small_search


def list_expected_failures(estimator):
    reason = "A randomized forest differs on repeated rows; test_weights.py checks deterministic models."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.slow
@parametrize_with_checks(
    [make_small_search(2, models="rf", task=task) for task in ("classification", "regression")],
    expected_failed_checks=list_expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_last_pipeline_step_under_cross_validation():
    pipeline = make_pipeline(StandardScaler(), make_small_search(4, models="svm"))
    assert cross_val_score(pipeline, *tables.make_synthetic_data(), cv=2).mean() > 0.75


def test_cross_val_score_stratifies_a_table_sorted_by_class():
    assert cross_val_score(make_small_search(2), *load_iris(return_X_y=True), cv=3).min() > 0.85


def test_cross_val_score_runs_on_a_continuous_target():
    assert cross_val_score(make_small_search(2), *tables.make_synthetic_data(classes=0), cv=2).min() > 0.5


def test_selector_step_with_pandas_output():
    X, y = tables.make_synthetic_data()
    pipeline = make_pipeline(clone(make_small_search(k=2)), GaussianNB()).set_output(transform="pandas").fit(X, y)
    assert pipeline[0].transform(X).equals(X[["c0", "c1"]])
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))


def test_metadata_routing_passes_groups_to_fit():
    X, y = tables.make_synthetic_data()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(make_small_search(1).set_fit_request(groups=True))
        pipeline.fit(X, y, groups=np.arange(150) // 5)
    assert "grouped" in pipeline[0].answer_.validation


def test_html_repr_shows_the_verdict():
    assert "on new rows" in make_small_search(2).fit(*tables.make_synthetic_data())._repr_html_()


def test_study_without_active_run_has_one_parent_run(fluent_mlflow):
    search = make_small_search(2, pick="best").fit(*tables.make_synthetic_data())
    assert [run.data.tags.get("mlflow.parentRunId") for run in get_runs()] == [None, search.run_id_, search.run_id_]
    assert fluent_mlflow.active_run() is None


@pytest.mark.slow
def test_active_run_tracking_uri_and_autologging_are_unchanged(fluent_mlflow, uri):
    mlflow, (X, y) = fluent_mlflow, tables.make_synthetic_data()
    mlflow.sklearn.autolog(log_models=False, silent=True)
    try:
        with mlflow.start_run(experiment_id="0") as active_run:
            make_small_search(2, models="linear", name="mine").fit(X, y)
            assert mlflow.active_run().info.run_id == active_run.info.run_id
            assert mlflow.get_run(active_run.info.run_id).data.params == {}
        assert len(get_runs()) == 4
        make_small_search(3, models="linear", name="mine").fit(X, y)
        assert len(get_runs()) == 5
        GaussianNB().fit(X, y)
        assert len(get_runs()) == 6
    finally:
        mlflow.sklearn.autolog(disable=True)
    assert get_runs("study")[0].data.tags["mlflow.parentRunId"] == active_run.info.run_id
    assert mlflow.get_tracking_uri() == uri


@pytest.mark.slow
def test_concurrent_fits_restore_process_settings():
    def get_process_settings():
        thread_limits = sorted((library["filepath"], library["num_threads"]) for library in threadpool_info())
        verbosity, handler = optuna.logging.get_verbosity(), signal.getsignal(signal.SIGINT)
        return thread_limits, sys.getswitchinterval(), verbosity, handler, dict(os.environ), list(warnings.filters)

    X, y = tables.make_synthetic_data()
    make_small_search(2).fit(X, y)
    expected = get_process_settings()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(make_small_search(20).fit, X, y)
        searches = [make_small_search(3).fit(X, y), future.result()]
    assert [len(search.trials_) for search in searches] == [3, 20]
    assert get_process_settings() == expected
