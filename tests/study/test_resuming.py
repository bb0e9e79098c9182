from dataclasses import replace

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import TimeSeriesSplit

from fstrack import InputError, load_study
from fstrack.models import MODELS
from tests import tables
from tests.runs import drop_volatile_columns, get_client, get_runs, make_small_search


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_resumed_study_equals_uninterrupted_study(sampler):
    X, y = tables.load_wine_data()
    first, resumed = (make_small_search(trials, name="mine", sampler=sampler).fit(X, y) for trials in (9, 20))
    assert resumed.run_id_ == first.run_id_
    assert resumed.trials_.run_id[:9].tolist() == first.trials_.run_id.tolist()
    assert len(get_runs("trial")) == 20
    uninterrupted = make_small_search(20, sampler=sampler).fit(X, y)
    pd.testing.assert_frame_equal(drop_volatile_columns(resumed.trials_), drop_volatile_columns(uninterrupted.trials_))
    assert resumed.expected_score_ == uninterrupted.expected_score_
    assert load_study("mine").model_uri == resumed.model_uri_ != first.model_uri_


def test_finished_study_is_returned_unchanged():
    first, again = (make_small_search(name="mine").fit(*tables.load_wine_data()) for _ in range(2))
    assert again.answer_ == first.answer_
    assert len(get_runs()) == 7


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"cv": 4}, "folds"),
        ({"metric": "f1"}, "metric"),
        ({"models": "cart,svm,rf"}, "models"),
        ({"drop": "ash"}, "data"),
        ({"space": {"svm": {"C": 2.0}}}, "hyperparameter ranges"),
    ],
)
def test_different_study_under_the_same_name_raises(change, expected):
    make_small_search(2, name="mine").fit(*tables.load_wine_data())
    with pytest.raises(InputError, match=rf"differs in {expected} \(was .*another name"):
        make_small_search(4, name="mine", **change).fit(*tables.load_wine_data())
    assert [run.info.status for run in get_runs()] == ["FINISHED"] * 3


def test_deleted_trial_is_refitted():
    first = make_small_search(name="mine").fit(*tables.load_wine_data())
    get_client().delete_run(first.trials_.run_id[3])
    resumed = make_small_search(7, name="mine").fit(*tables.load_wine_data())
    pd.testing.assert_frame_equal(drop_volatile_columns(resumed.trials_).head(6), drop_volatile_columns(first.trials_))


@pytest.mark.parametrize("entity", ["run", "experiment"])
def test_deleted_study_raises(entity):
    search = make_small_search(2, name="mine").fit(*tables.load_wine_data())
    get_client().delete_run(search.run_id_) if entity == "run" else get_client().delete_experiment(
        search.answer_.experiment_id
    )
    for action in (lambda: load_study("mine"), lambda: make_small_search(4, name="mine").fit(*tables.load_wine_data())):
        with pytest.raises(InputError, match="was deleted"):
            action()


@pytest.mark.slow
def test_study_of_1100_trials_shows_reports_and_resumes(cli):
    command = "run sklearn:wine --name long --models svm --folds 2 --sampler random --json --trials"
    assert cli(command, 1100).json["trials"]["complete"] == 1100
    assert len(load_study().trials) == 1100
    assert cli(command, 1104).json["trials"]["complete"] == 1104
    assert load_study().trials.trial.tolist() == list(range(1104))
    assert cli("show --json").json["trials"]["complete"] == 1104
    assert "1,104" in load_study().report()


@pytest.mark.parametrize(
    ("classes", "name", "before", "after", "message"),
    [
        (0, "models", lambda: Ridge(alpha=2), Ridge(alpha=1e6), r"custom models \(was \[Ridge\(alpha=2\).*1000000"),
        (2, "metric", lambda: make_scorer(fbeta_score, beta=1), make_scorer(fbeta_score, beta=2), "scorer .*beta=2"),
        (0, "cv", lambda: TimeSeriesSplit(3), TimeSeriesSplit(3, gap=5), "training rows"),
        (2, "threshold", lambda: 0.3, 0.4, r"threshold \(was 0.3, now 0.4\)"),
    ],
)
def test_resuming_with_another_object_or_threshold_raises(classes, name, before, after, message):
    X, y = tables.make_synthetic_data(classes=classes)
    first, resumed = (make_small_search(trials, name="mine", **{name: before()}).fit(X, y) for trials in (2, 3))
    assert (resumed.run_id_, len(resumed.trials_)) == (first.run_id_, 3)
    with pytest.raises(InputError, match=message):
        make_small_search(4, name="mine", **{name: after}).fit(X, y)


@pytest.mark.slow
def test_study_resumes_in_its_stored_space_after_defaults_change(monkeypatch):
    X, y = tables.make_synthetic_data()
    params = {"models": None, "selectors": None}
    expected = make_small_search(20, **params).fit(X, y).trials_
    make_small_search(8, name="mine", **params).fit(X, y)
    monkeypatch.setitem(MODELS.builtin, "knn", replace(MODELS.builtin["knn"], enabled_by_default=False))
    new_space = {"C": {"low": 50.0, "high": 60.0}, "gamma": 0.1, "tol": [0.1, 0.2]}
    monkeypatch.setitem(MODELS.builtin, "svm", replace(MODELS.builtin["svm"], space=new_space))
    resumed = make_small_search(20, name="mine", **params).fit(X, y).trials_
    pd.testing.assert_frame_equal(drop_volatile_columns(resumed), drop_volatile_columns(expected))
