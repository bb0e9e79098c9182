import json
import site
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from mlflow.pyfunc.scoring_server import infer_and_parse_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fstrack
from fstrack.data import read_inference_data
from fstrack.exceptions import FstrackWarning
from fstrack.forest import RandomForestClassifier
from fstrack.records.dataset import ReadOptions
from fstrack.serving import FinalModel, build_snippet, bundle
from fstrack.serving.storage import write_model
from tests import tables
from tests.processes import HOST, find_free_port, is_responding, run_process, wait_until
from tests.serving.models import fit_model, save_mlflow_model


@pytest.fixture
def load_pyfunc(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda model, name="model": mlflow.pyfunc.load_model(save_mlflow_model(model, tmp_path / name))


def test_pyfunc_accepts_inputs_of_final_model(load_pyfunc):
    X, y = tables.make_mixed_data()
    model = fit_model("linear", X, y, ["age", "city"])
    served = load_pyfunc(model)
    assert isinstance(served.get_raw_model(), FinalModel)
    text_columns = {name: X[name].astype("string").fillna("").to_numpy(str) for name in ("age", "city")}
    for data in (X, X[["city", "age"]], X.to_numpy(), X.to_dict("records"), text_columns):
        assert_array_equal(served.predict(data), model.predict(X))
        assert_array_equal(served.predict(data, params={"probabilities": True}), model.predict_proba(X))


@pytest.mark.parametrize("labels", [[3, 1, 0, 2], [2007, 2008, 2010, 2009]])
def test_pyfunc_matches_integer_column_labels(load_pyfunc, labels):
    X, y = tables.make_synthetic_data(columns=4)
    X.columns = labels
    model = fit_model("linear", X, y)
    served = load_pyfunc(model)
    for data in (X, X.sort_index(axis=1), X.to_numpy()):
        assert_array_equal(served.predict(data), model.predict(X))


def test_pyfunc_accepts_parsed_request_bodies(load_pyfunc):
    model = fit_model("linear", *tables.make_mixed_data(), ["age", "city"])
    served, records = load_pyfunc(model), [{"city": "Lima", "age": 70}, {"city": None, "age": None}]
    expected = model.predict_proba(records)
    for body, row_count in [
        ({"dataframe_records": records}, 2),
        ({"inputs": records}, 2),
        ({"instances": records}, 2),
        ({"inputs": {"city": ["Lima", None], "age": [70, None]}}, 2),
        ({"inputs": {"city": ["Lima", ""], "age": ["70", ""]}}, 2),
        ({"inputs": records[0]}, 1),
    ]:
        data = infer_and_parse_data(body, served.metadata.get_input_schema())
        assert_allclose(served.predict(data, params={"probabilities": True}), expected[:row_count])


def test_pyfunc_force_param_overrides_validation(load_pyfunc):
    X, y = tables.make_mixed_data()
    model = fit_model("linear", X, y, ["age", "city"])
    served, renamed = load_pyfunc(model), X.assign(city=X.city.str[:1] + "-")
    with pytest.raises(fstrack.InputError, match="city"):
        served.predict(renamed)
    with pytest.warns(FstrackWarning, match="city"):
        assert_array_equal(served.predict(renamed, params={"force": True}), model.predict(renamed, force=True))


def test_pyfunc_regression_probabilities_raises(load_pyfunc):
    X, y = tables.make_synthetic_data(classes=0)
    with pytest.raises(ValueError, match="regression"):
        load_pyfunc(fit_model("linear", X, y)).predict(X, params={"probabilities": True})


def test_pyfunc_models_of_different_releases_use_separate_bundles(load_pyfunc, monkeypatch):
    X, y = tables.make_mixed_data()
    model, packages = fit_model("linear", X, y), set()
    for release in ("earlier", "later"):
        monkeypatch.setattr(bundle, "hash_sources", lambda directory, digest=release: digest)
        served = load_pyfunc(model, release)
        assert_array_equal(served.predict(X), model.predict(X))
        packages.add(type(served.get_raw_model()).__module__.partition(".")[0])
    assert len(packages - {"fstrack"}) == 2


def test_bundle_of_linear_model_omits_training_code(tmp_path):
    save_mlflow_model(fit_model("linear", *tables.make_mixed_data()), tmp_path / "model")
    (package,) = Path("model/code").iterdir()
    subpackages = {path.name for path in package.iterdir() if path.is_dir()}
    assert subpackages == {"data", "preprocessing", "records", "serving", "utils"}
    assert not (package / "data/readers").exists()


@pytest.mark.parametrize("has_header", [True, False])
def test_snippet_matches_file_prediction(tmp_path, monkeypatch, has_header):
    monkeypatch.setattr(sys, "path", list(sys.path))
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"veneer": generator.choice(["None", "Stone", "Brick"], 90), "area": generator.normal(size=90)})
    y = X.area + 2 * (X.veneer == "None") > 1
    X.loc[::9, "veneer"] = None
    X.to_csv("new_rows.csv", index=False, header=has_header)
    model = fit_model("linear", X if has_header else X.to_numpy(), y)
    assert "None" in model.schema.columns[0].categories
    namespace = {}
    exec(build_snippet(save_mlflow_model(model, tmp_path / "model"), "", model), namespace)
    rows = read_inference_data("new_rows.csv", ReadOptions(), model.schema)
    assert_array_equal(namespace["predictions"], model.predict(rows))
    assert_array_equal(namespace["probabilities"], model.predict_proba(rows))


@pytest.mark.slow
def test_scoring_server_matches_final_model(tmp_path):
    X, y = tables.make_mixed_data()
    model, port = fit_model("linear", X, y, ["age", "city"]), find_free_port()
    uri = save_mlflow_model(model, tmp_path / "model")
    rows = pd.DataFrame({"city": ["Lima", "Atlantis", None, "Oslo"], "extra": 1, "age": [70, 75, None, 20]})
    records, expected = json.loads(rows.to_json(orient="records")), model.predict(rows).tolist()

    def post_json(**body):
        return requests.post(f"http://{HOST}:{port}/invocations", json=body, timeout=120)

    with run_process(
        sys.executable, *f"-m mlflow models serve -m {uri} --env-manager local -h {HOST} -p {port}".split()
    ):
        wait_until(lambda: is_responding(f"http://{HOST}:{port}/ping"))
        for key in ("dataframe_records", "inputs"):
            assert post_json(**{key: records}).json()["predictions"] == expected
        assert post_json(inputs={"city": ["Lima"], "age": ["70"]}).json()["predictions"] == expected[:1]
        assert post_json(inputs={"city": "Lima", "age": 70}).json()["predictions"] == expected[:1]
        response = post_json(dataframe_records=records, params={"probabilities": True})
        assert_allclose(pd.DataFrame(response.json()["predictions"])[model.classes_], model.predict_proba(rows))
        assert post_json(dataframe_records=[{"city": "Lima"}]).status_code == 400


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "unexpected_modules"),
    [("add_mlflow_files('model', 'id')", ["sklearn", "numba"]), ("load_model('model')", ["mlflow", "numba"])],
)
def test_saved_model_imports_are_minimal(call, unexpected_modules):
    write_model(fit_model("linear", *tables.make_synthetic_data()), "model")
    script = f"import sys; from fstrack.tracking.saved_model import *; {call}; print(*sys.modules)"
    assert not set(unexpected_modules) & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.slow
def test_pyfunc_load_does_not_shadow_installed_fstrack(tmp_path):
    uri = save_mlflow_model(fit_model("linear", *tables.make_mixed_data()), tmp_path / "model")
    script = f"import mlflow; mlflow.pyfunc.load_model({uri!r}); import fstrack; print(fstrack.__file__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == fstrack.__file__


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    ["linear", "knn", "svm", "rf", "boosting", make_pipeline(StandardScaler(), RandomForestClassifier(5))],
    ids=lambda estimator: estimator if isinstance(estimator, str) else "pipeline",
)
def test_pyfunc_loads_with_requirements_only(tmp_path, estimator):
    X, y = tables.make_mixed_data()
    model = fit_model(estimator, X, y)
    uri = save_mlflow_model(model, tmp_path / "model")
    X.to_parquet("rows.parquet")
    requirements = Path(uri, "requirements.txt").read_text()
    assert "fstrack" not in requirements
    excluded = ["fstrack", "optuna", "clevercsv", "chardet", "arff", "python_calamine", "plotly", "tomli_w"]
    excluded += [name for name in ("lightgbm", "numba", "skops") if name not in requirements]
    Path("site").mkdir()
    for package in (package for directory in site.getsitepackages() for package in Path(directory).glob("*")):
        if not any(name in package.name for name in excluded):
            Path("site", package.name).symlink_to(package)
    script = (
        "import sys; sys.path.append('site'); import json, mlflow, pandas; "
        f"model, rows = mlflow.pyfunc.load_model({uri!r}), pandas.read_parquet('rows.parquet'); "
        "print(json.dumps(model.predict(rows, params={'probabilities': True}).to_numpy().tolist()))"
    )
    output = subprocess.check_output([sys.executable, "-I", "-S", "-c", script])
    assert_allclose(json.loads(output), model.predict_proba(X), rtol=1e-12)
