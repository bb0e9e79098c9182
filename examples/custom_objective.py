"""Track a custom Optuna objective, with the metrics, curves and ranking of a built-in trial."""

import optuna
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fstrack

X, y = load_wine(return_X_y=True, as_frame=True)

with fstrack.Tracker(experiment="custom") as tracker:

    @tracker.track
    def evaluate_trial(trial):
        selector = SelectKBest(k=trial.suggest_int("k", 1, 13))
        model = GaussianNB(var_smoothing=trial.suggest_float("smoothing", 1e-10, 1e-3, log=True))
        return tracker.evaluate(trial, make_pipeline(selector, model), X, y)["error"]

    optuna.create_study().optimize(evaluate_trial, n_trials=12, n_jobs=2)

print(*tracker.study.answer.verdict, sep="\n")
