from types import SimpleNamespace

import mlflow
import pytest

from fstrack.tracking.model_versions import register_model


@pytest.mark.parametrize("name", ["churn", "Ann's model"])
def test_register_model_is_idempotent(uri, name):
    client = mlflow.MlflowClient(uri, uri)
    info = client.create_run("0").info
    parent = SimpleNamespace(run_id=info.run_id, artifact_uri=info.artifact_uri, tags={})
    versions = [register_model(client, parent, directory, name) for directory in ("model", "model", "model-2")]
    assert versions == ["1", "1", "2"]
