"""Where MLflow's own logging would put a new run, and the tags that it would give it."""

import os
import sys

from mlflow.entities import Experiment

from fstrack.exceptions import InputError, StoreError
from fstrack.records.study import StudyLocation
from fstrack.tracking.ipc import CallerContext
from fstrack.tracking.mlflow_internals import find_private_function
from fstrack.tracking.store import Store
from fstrack.tracking.uris import resolve_uri

DATABRICKS_DIRECTORY = "/Shared/"  # an experiment's name there is an absolute path


def find_destination(store: Store, context: CallerContext, location: StudyLocation) -> tuple[str | None, Experiment]:
    """Return the run that the study nests under, if any, and its experiment.

    Ids from the caller's MLflow state apply only if that state refers to `store`. `mlflow.set_experiment` sets
    MLFLOW_EXPERIMENT_ID, which therefore takes precedence over MLFLOW_EXPERIMENT_NAME.
    """
    run_id = experiment_id = None
    if resolve_uri(context.tracking_uri) == store.uri:
        run_id, experiment_id = (
            context.active_run_id or os.environ.get("MLFLOW_RUN_ID"),
            os.environ.get("MLFLOW_EXPERIMENT_ID"),
        )
    try:
        run = store.get_run(run_id) if run_id else None
        experiment_id = run.experiment_id if run else experiment_id
        experiment = (
            store.call(store.client.get_experiment, experiment_id)
            if experiment_id and not location.experiment
            else None
        )
    except StoreError as error:
        raise InputError(
            f"The run or experiment in MLFLOW_RUN_ID or MLFLOW_EXPERIMENT_ID was not found. {error}"
        ) from None
    if experiment is None or experiment.lifecycle_stage == "deleted":
        default_name = DATABRICKS_DIRECTORY * store.uri.startswith("databricks") + location.default_experiment
        name = experiment.name if experiment else location.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        experiment = store.get_or_create_experiment(name or default_name)
    return (run.run_id if run and run.experiment_id == experiment.experiment_id else None), experiment


def resolve_context_tags(context: CallerContext) -> dict[str, str]:
    """Return the user, the source and the git commit of the caller's script, and the tags of context plugins."""
    sys.argv = [context.script]
    resolve_tags = find_private_function("resolve_tags")
    return {key: str(value) for key, value in resolve_tags().items()} if resolve_tags else {}
