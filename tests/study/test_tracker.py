import numpy as np
import optuna
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fstrack import FstrackError, InputError, TopK, Tracker, load_study
from tests import tables
from tests.runs import get_artifact_directory, get_runs, read_artifact


def run_tracked_study(objective, n_trials, study=None, **options):
    with Tracker(experiment="custom", cv=5) as tracker:
        study = study or optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        study.optimize(tracker.track(lambda trial: objective(tracker, trial)), n_trials, **options)
    return study


def test_each_run_holds_its_own_trial_on_four_threads(cli):
    X, y = load_iris(return_X_y=True, as_frame=True)

    def build_pipeline(k, smoothing):
        return make_pipeline(SelectKBest(k=k), GaussianNB(var_smoothing=smoothing))

    def run_objective(tracker, trial):
        trial.set_user_attr("note", f"trial {trial.number}")
        pipeline = build_pipeline(trial.suggest_int("k", 1, 4), trial.suggest_float("smoothing", 0.01, 5))
        return tracker.evaluate(trial, pipeline, X, y)["error"]

    study = run_tracked_study(run_objective, 8, n_jobs=4)
    for trial, run in zip(study.trials, get_runs("trial"), strict=True):
        predicted = cross_val_predict(
            build_pipeline(**trial.params), X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)
        )
        assert run.info.status == "FINISHED"
        assert run.data.metrics["value"] == run.data.metrics["error"] == pytest.approx(np.mean(predicted != y))
        assert float(run.data.params["smoothing"]) == trial.params["smoothing"]
        assert run.data.tags["note"] == f"trial {trial.number}"
        assert (get_artifact_directory(run) / "roc.svg").exists()
    shown = cli("show --json").json
    assert (shown["metric"], shown["best"]["value"]) == ("error", study.best_value)
    assert shown["expected"]["high"] < shown["baseline"]
    assert "petal" in load_study().report()


def test_failed_and_pruned_trials_are_marked_and_cannot_win():
    def run_objective(tracker, trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number == 1:
            raise ValueError("no good")
        if trial.number == 2:
            raise optuna.TrialPruned
        return float("nan") if trial.number == 3 else x

    study = run_tracked_study(run_objective, 5, optuna.create_study(storage="sqlite:///optuna.db"), catch=ValueError)
    assert [run.info.status for run in get_runs("trial")] == ["FINISHED", "FAILED", "KILLED", "FAILED", "FINISHED"]
    assert get_runs("trial")[1].data.tags["fstrack.cause"] == "ValueError: no good"
    assert get_runs("trial")[2].data.tags["fstrack.state"] == "pruned"
    assert load_study().answer.best.trial == study.best_trial.number


def test_several_objectives(cli):
    def run_objective(tracker, trial):
        return (x := trial.suggest_float("x@a", 0, 1)), 2 * x

    study = run_tracked_study(run_objective, 3, optuna.create_study(directions=["maximize", "minimize"]))
    assert [[run.data.metrics[f"value_{index}"] for index in (0, 1)] for run in get_runs("trial")] == [
        t.values for t in study.trials
    ]
    assert load_study().answer.best.value == max(trial.values[0] for trial in study.trials)
    assert cli("show").status == cli("report").status == cli("list").status == 0


def test_objective_that_raises_fails_the_parent_run():
    with pytest.raises(ZeroDivisionError):
        run_tracked_study(lambda tracker, trial: 1 / 0, 3)
    assert [run.info.status for run in get_runs()] == ["FAILED", "FAILED"]


@pytest.mark.parametrize(
    "selector",
    [
        SelectKBest(k=2),
        RFE(LogisticRegression(), n_features_to_select=2),
        SelectFromModel(LogisticRegression(), max_features=2),
        TopK("cmim", 2),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_ranking_is_read_from_the_pipeline_selector(selector):
    X, y = tables.make_synthetic_data(400)
    pipeline = make_pipeline(selector, GaussianNB())
    run_tracked_study(lambda tracker, trial: tracker.evaluate(trial, pipeline, X.iloc[:, ::-1], y)["error"], 1)
    ranking = read_artifact(get_runs("trial")[0], "ranking.csv")
    assert ranking.feature[:2].tolist() == ["c0", "c1"]
    assert ranking.share.tolist() == [1, 1] + [0] * 6


def test_encoded_columns_trace_back_to_their_source():
    X, y = tables.make_mixed_data()
    X = X[["age", "city", "income"]].astype({"age": float}).fillna({"city": "Oslo"})
    columns = make_column_transformer((SimpleImputer(), ["age", "income"]), (OneHotEncoder(), ["city"]))
    pipeline = make_pipeline(columns, SelectKBest(k=2), GaussianNB())
    run_tracked_study(lambda tracker, trial: tracker.evaluate(trial, pipeline, X, y)["error"], 1)
    ranking = read_artifact(get_runs("trial")[0], "ranking.csv").set_index("feature")
    assert ranking.share.to_dict() == {"age": 1, "city": 1, "income": 0}
    assert "city_Lima" in ranking.encoded_as["city"]


def test_study_metric_is_the_one_that_the_objective_returns():
    X, y = tables.make_synthetic_data(classes=0)

    def run_objective(tracker, trial):
        return tracker.evaluate(trial, Ridge(trial.suggest_float("alpha", 1, 500)), X, y)["r2"]

    study = run_tracked_study(run_objective, 4, optuna.create_study(direction="maximize"))
    answer = load_study().answer
    assert (answer.metric, answer.best.value, answer.signal) == ("r2", study.best_value, True)


def test_misuse_raises():
    X, y = tables.make_synthetic_data()
    with pytest.raises(InputError, match="same y"):
        run_tracked_study(lambda tracker, trial: tracker.evaluate(trial, GaussianNB(), X, y + trial.number)["error"], 2)
    with pytest.raises(FstrackError, match="inside `with"):
        Tracker().track(lambda trial: 0)(None)


def test_infeasible_trial_is_not_the_best():
    def run_objective(tracker, trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("minimum", 0.58 - x)
        return x

    study = run_tracked_study(run_objective, 8)
    assert study.best_value > min(trial.value for trial in study.trials)
    assert load_study().answer.best.trial == study.best_trial.number


@pytest.mark.parametrize(("convert", "expected"), [(lambda value: value, "recall"), (float, "f1")])
def test_returned_value_names_the_metric_even_if_others_equal_it(convert, expected):
    y = np.arange(100) % 5 == 0

    def run_objective(tracker, trial):
        return convert(tracker.evaluate(trial, GaussianNB(), y[:, None] + np.arange(100)[:, None] / 1e3, y)["recall"])

    run_tracked_study(run_objective, 1, optuna.create_study(direction="maximize"))
    assert load_study().answer.metric == expected
