"""Keeps an experiment's saved views and its description up to date."""

import json
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from fstrack.artifacts import descriptions, names, views
from fstrack.artifacts.run_data import StoredRun
from fstrack.records.study import StudyInfo

MAX_STUDY_VIEWS = 10  # MLflow loads all tags of an experiment for each new run


def save_views(
    client: MlflowClient, parent: StoredRun, info: StudyInfo, param_names: Sequence[str], *, breaks_ties: bool = False
) -> None:
    """Save the view of `parent` and that of all studies. The views of older and of deleted studies are removed."""
    experiment_id = parent.experiment_id
    tags = dict(client.get_experiment(experiment_id).tags)
    updates = dict(
        [views.build_view_tag(parent, info, param_names, breaks_ties), views.build_studies_view_tag(info, tags)]
    )
    kept = views.parse_study_views(tags | updates)
    if parent.tags.get(names.VIEW_TAG):
        client.set_tag(parent.run_id, names.VIEW_TAG, "")
    if len(kept) > len(views.parse_study_views(tags)):
        kept = _remove_views(client, parent, kept)
    updates[names.DESCRIPTION_TAG] = descriptions.build_experiment_description(
        experiment_id, tags.get(names.DESCRIPTION_TAG, ""), {study_id: view["name"] for study_id, view in kept.items()}
    )
    for key, value in updates.items():
        if tags.get(key) != value:
            client.set_experiment_tag(experiment_id, key, value)


def _remove_views(client: MlflowClient, parent: StoredRun, study_views: dict[str, dict]) -> dict[str, dict]:
    """Return the retained `study_views`. An active study whose view is removed gets a filter link instead."""
    experiment_id, kept = parent.experiment_id, {parent.run_id: study_views[parent.run_id]}
    for study_id, view in study_views.items():
        if study_id in kept:
            continue
        try:
            run = client.get_run(study_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            run = None  # `mlflow gc` has removed it
        is_active = run is not None and run.info.lifecycle_stage == "active"
        if is_active and len(kept) < MAX_STUDY_VIEWS:
            kept[study_id] = view
            continue
        if run and is_active:
            path = views.build_filter_path(experiment_id, json.loads(view["state"]))
            description = run.data.tags.get(names.DESCRIPTION_TAG, "")
            client.set_tag(study_id, names.VIEW_TAG, path)
            client.set_tag(
                study_id,
                names.DESCRIPTION_TAG,
                description.replace(views.build_view_path(experiment_id, study_id), path),
            )
        client.delete_experiment_tag(experiment_id, views.VIEW_TAG_PREFIX + study_id)
    return kept
