"""The versions of a registered model that come from a study."""

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from fstrack.artifacts import names
from fstrack.artifacts.run_data import StoredRun


def find_version(client: MlflowClient, parent: StoredRun, directory_name: str, name: str) -> str | None:
    """Return the version of `name` that holds the model in the artifact directory `directory_name` of `parent`."""
    quote, page_token = '"' if "'" in name else "'", None
    while True:  # Unity Catalog can filter versions by name only
        page = client.search_model_versions(f"name = {quote}{name}{quote}", page_token=page_token)
        for entry in (client.get_model_version(name, item.version) for item in page if item.run_id == parent.run_id):
            if directory_name in (entry.tags.get(names.MODEL_TAG), str(entry.source).rpartition("/")[2]):
                return str(entry.version)
        if not (page_token := page.token):
            return None


def register_model(client: MlflowClient, parent: StoredRun, directory_name: str, name: str) -> str:
    """Return the model's version under `name`, which is created if there is none."""
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    if version := find_version(client, parent, directory_name, name):
        return version
    model_id = parent.tags.get(f"{names.LOGGED_MODEL_TAG}.{directory_name}")
    source = (
        client.get_logged_model(model_id).artifact_location if model_id else f"{parent.artifact_uri}/{directory_name}"
    )
    tags = {names.MODEL_TAG: directory_name}
    return str(client.create_model_version(name, source, parent.run_id, tags, model_id=model_id).version)
