"""Small studies, and readers of the tracking store that use only MLflow."""

import time
from functools import partial
from pathlib import Path

import pandas as pd

from fstrack import FeatureSearchCV
from fstrack.config.settings import Settings
from fstrack.records.writer import NullWriter
from fstrack.search.callbacks import Callback
from fstrack.search.plan import plan_study
from fstrack.study.python_interface import load_arguments
from fstrack.study.run import Invocation, run_study


def get_client(uri=None):
    import mlflow

    return mlflow.MlflowClient(uri or f"sqlite:///{Path.cwd()}/mlflow.db")


def get_runs(kind=None, uri=None):
    """Return the runs oldest first, and trials by number."""
    client = get_client(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.`fstrack.kind` = '{kind}'" if kind else "", max_results=50_000)
    return sorted(runs, key=lambda run: (int(run.data.tags.get("fstrack.trial", -1)), run.info.start_time))


def get_artifact_directory(run):
    return Path(run.info.artifact_uri.removeprefix("file://"))


def read_artifact(run, name):
    return pd.read_csv(get_artifact_directory(run) / name)


def get_small_params(params):
    """Return `params` over a small search space of cheap components."""
    folds = {} if "folds" in params or "cv" in params else {"cv": 3}
    return {"selectors": "fscore,mutual_info", "models": "cart,svm"} | folds | params


def make_small_search(n_trials=6, **params):
    return FeatureSearchCV(n_trials, **get_small_params(params))


def run_small_study(X, y, n_trials=6, *, group_labels=None, **params):
    """Return the `StudyResult` of a small study that is not logged."""
    settings = Settings(n_trials, **get_small_params(params))
    invocation = Invocation("cli", "", "", "", time.monotonic())
    loader = partial(load_arguments, X, y, group_labels)
    return run_study(loader, settings, invocation, Callback(), lambda *_: NullWriter())


def make_plan(X, y, *, group_labels=None, **params):
    settings = Settings(**params)
    return plan_study(load_arguments(X, y, group_labels, settings, settings.column_roles), settings)


def drop_volatile_columns(trials):
    """Return a study's trials without the columns that differ between runs."""
    return trials.drop(columns=["run_id", "fit_seconds"]).sort_index(axis=1)
