"""What MLflow's own logging records, and the settings that it honors."""

import getpass

import pytest

from tests import tables
from tests.runs import get_client, get_runs, make_small_search

X, y = tables.make_synthetic_data()


@pytest.mark.slow
def test_runs_have_model_dataset_user_and_source(fluent_mlflow, uri):
    fluent_mlflow.set_experiment("chosen")
    with fluent_mlflow.set_active_model(name="unrelated") as active_model:
        search = make_small_search(4).fit(X, y)
    client, experiment_id = get_client(uri), search.answer_.experiment_id
    assert client.get_experiment(experiment_id).name == "chosen"
    assert not client.get_logged_model(active_model.model_id).metrics
    [model] = [item for item in client.search_logged_models([experiment_id]) if item.name != "unrelated"]
    parent = client.get_run(search.run_id_)
    metrics = {metric.key: metric for metric in model.metrics}
    assert (model.source_run_id, str(model.status)) == (search.run_id_, "READY")
    assert metrics["expected_error"].value == search.expected_score_
    assert metrics["expected_error"].dataset_digest == parent.inputs.dataset_inputs[0].dataset.digest
    assert list(fluent_mlflow.pyfunc.load_model(model.model_uri).predict(X)) == list(search.predict(X))
    for run in get_runs(uri=uri):
        assert run.inputs.dataset_inputs
        assert run.data.tags["mlflow.user"] == getpass.getuser()
        assert run.data.tags["mlflow.source.name"]
    evaluation = fluent_mlflow.models.evaluate(
        search.model_uri_, X.assign(target=y), targets="target", model_type="classifier"
    )
    assert evaluation.metrics["roc_auc"] > 0.9


def test_experiment_id_variable_is_honored(monkeypatch):
    experiment_id = get_client().create_experiment("by id")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", experiment_id)
    assert make_small_search(1).fit(X, y).answer_.experiment_id == experiment_id


def test_run_id_variable_nests_study(monkeypatch):
    client = get_client()
    run_id = client.create_run(client.create_experiment("project")).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    assert client.get_run(make_small_search(1).fit(X, y).run_id_).data.tags["mlflow.parentRunId"] == run_id


@pytest.mark.slow
def test_workspace_on_sqlite(cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_ENABLE_WORKSPACES", "true")
    monkeypatch.setenv("MLFLOW_WORKSPACE", "default")
    name = cli(f"run {tables.save_table(X, y)} --trials 2 --json").json["name"]
    assert cli("show --json").json["name"] == name


def test_best_trial_sorts_first_on_tie():
    search = make_small_search(8, models="linear").fit(X, (X.c0 > 0).rename("target") * 1)
    client = get_client()
    runs = client.search_runs(
        [search.answer_.experiment_id], "tags.`fstrack.kind` = 'trial'", order_by=["metrics.sort_key"]
    )
    assert runs[0].info.run_id == search.answer_.best.run_id
    assert "best" in runs[0].data.tags["role"]


def test_resumed_study_sorts_its_runs_by_error():
    for trial_count in (5, 20):
        search = make_small_search(trial_count, name="mine", models="linear,cart", pick="best").fit(X, y)
    runs = get_client().search_runs(
        [search.answer_.experiment_id], "tags.`fstrack.kind` = 'trial'", order_by=["metrics.sort_key"]
    )
    errors = [round(run.data.metrics["error"], 9) for run in runs]
    assert errors == sorted(errors)
