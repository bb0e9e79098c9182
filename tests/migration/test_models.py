"""Models stored in format 1. The archives were written by the release that used it; never regenerate them.

`format_1_models.zip` holds one directory per model, `rows.csv`, and the predictions for it in `expected.json`.
"""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fstrack import InputError
from fstrack.serving import FinalModel
from fstrack.serving.manifest import read_manifest
from fstrack.serving.storage import read_model, write_model
from fstrack.tracking.saved_model import load_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

ARCHIVE = Path(__file__).with_name("format_1_models.zip")
EXPECTED = json.loads(zipfile.Path(ARCHIVE, "expected.json").read_text())


@pytest.fixture(scope="module")
def models_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format_1_models")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(directory)
    return directory


@pytest.fixture
def rows(models_directory):
    return pd.read_csv(models_directory / "rows.csv")


def assert_predictions_match(model, rows, expected):
    if "probabilities" in expected:
        assert model.predict(rows).tolist() == expected["predictions"]
        assert_allclose(model.predict_proba(rows), expected["probabilities"], rtol=1e-10)
    else:
        assert_allclose(model.predict(rows), expected["predictions"], rtol=1e-10)


@pytest.mark.parametrize("name", EXPECTED)
def test_load_model_format_1_predictions_are_unchanged(models_directory, rows, name):
    model = load_model(models_directory / name)
    assert isinstance(model, FinalModel)
    assert_predictions_match(model, rows, EXPECTED[name])
    write_model(model, "converted")
    assert_predictions_match(read_model("converted"), rows, EXPECTED[name])
    assert (read_manifest("converted")["members"][0]["kind"] == "skops") == name.startswith("user")


def test_pyfunc_format_1_uses_imported_fstrack(models_directory, rows):
    search_path = list(sys.path)
    model = mlflow.pyfunc.load_model(str(models_directory / "bundled-code"))
    assert isinstance(model.get_raw_model(), FinalModel)
    assert sys.path == search_path
    assert_allclose(model.predict(rows, params={"probabilities": True}), EXPECTED["bundled-code"]["probabilities"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bundled-code", "binary-linear"])
def test_pyfunc_format_1_loads_before_fstrack_is_imported(models_directory, name):
    script = (
        "import json, sys, mlflow, pandas; model = mlflow.pyfunc.load_model(sys.argv[1]); "
        "print(json.dumps(model.predict(pandas.read_csv(sys.argv[2])).tolist()))"
    )
    command = [sys.executable, "-c", script, models_directory / name, models_directory / "rows.csv"]
    assert_array_equal(json.loads(subprocess.check_output(command)), EXPECTED[name]["predictions"])


def test_load_model_format_1_raises_if_code_execution_is_disabled(models_directory, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "false")
    with pytest.raises(InputError, match="MLFLOW_ALLOW_MODEL_CODE_EXECUTION"):
        load_model(models_directory / "binary-linear")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_pyfunc_models_of_format_1_studies_are_unchanged(task):
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        archive.extractall()
    expected, rows = json.loads(Path("expected.json").read_text()), pd.read_csv(f"{task}.csv").head(20)
    directories = {
        json.loads(path.read_text())["name"]: path.with_name("model") for path in Path("mlruns").rglob("answer.json")
    }
    for name in ("cart", "svm", "rf", "irf", "linear", "knn", "boosting"):
        model = mlflow.pyfunc.load_model(str(directories[f"{task}-{name}"].resolve()))
        predictions = model.predict(rows, params={"probabilities": task == "classification"})
        assert_allclose(predictions, expected[f"{task}-{name}"], rtol=1e-4)
