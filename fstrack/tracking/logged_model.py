"""A study's dataset and final model as entities of MLflow 3, which its Datasets and Models pages list."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric

from fstrack.artifacts import names
from fstrack.artifacts.dataset import describe_dataset
from fstrack.artifacts.run_data import MetricPoint, StoredRun
from fstrack.records.study import StudyInfo
from fstrack.tracking.run_files import RunFiles
from fstrack.tracking.saved_model import set_model_id
from fstrack.tracking.store import Store


def build_dataset_inputs(info: StudyInfo | None) -> list[DatasetInput]:
    fields = info and describe_dataset(info)
    return [DatasetInput(Dataset(**fields), [InputTag("mlflow.data.context", "training")])] if fields else []


def create_logged_model(
    store: Store, parent: StoredRun, directory: Path, name: str, params: dict[str, str]
) -> str | None:
    """Log a copy of the model in `directory`, and return its id, or None if the store has no logged models."""
    client, created = store.client, []
    tags = {key: value for key, value in parent.tags.items() if key in (*names.SOURCE_TAGS, names.NAME_TAG)}

    def create_model() -> None:
        created.append(client.create_logged_model(parent.experiment_id, name, parent.run_id, tags, params))

    if store.call_optional(create_model):
        return None
    model_id = created[0].model_id
    set_model_id(directory, model_id)
    RunFiles(store, replace(parent, artifact_uri=created[0].artifact_location)).write_directory(directory, "")
    store.call(client.finalize_logged_model, model_id, "READY")
    store.call_optional(client.log_outputs, parent.run_id, [LoggedModelOutput(model_id, 0)])
    return model_id


def build_model_metrics(
    points: Sequence[MetricPoint], timestamp: int, model_id: str | None, info: StudyInfo | None
) -> list[Metric]:
    """Return `points` as metrics that also belong to the logged model and the dataset."""
    fields = (info and describe_dataset(info)) or {}
    links = {"model_id": model_id, "dataset_name": fields.get("name"), "dataset_digest": fields.get("digest")}
    return [Metric(key, float(value), timestamp, step, **(links if model_id else {})) for key, value, step in points]
