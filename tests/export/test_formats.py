"""Exported models against fstrack's own."""

import runpy
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from fstrack import InputError
from fstrack.export import export_model
from tests import tables
from tests.runs import run_small_study
from tests.serving.models import fit_model

MODEL_NAMES = ["cart", "rf", "extra_trees", "irf", "svm", "linear", "knn", "boosting", "mlp"]


def make_data(classes, rows=200, seed=0):
    X, y = tables.make_mixed_data(rows, seed)
    age = X["age"].astype(float).fillna(50)
    targets = {2: y, 3: pd.cut(age, [0, 35, 60, 99], labels=["a", "b", "c"]).astype(str), 0: age / 7 + (y == ">50K")}
    return X, targets[classes]


def run_onnx(content, X):
    onnx.checker.check_model(content)
    session, feeds = onnxruntime.InferenceSession(content), {}
    for item in session.get_inputs():
        column = X[item.name]
        if item.type == "tensor(string)":
            values = column.astype(object).fillna("").astype(str).to_numpy(object)
        elif column.dtype.kind == "M":
            values = ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
        else:
            values = column.to_numpy(float, na_value=np.nan)
        feeds[item.name] = values[:, None]
    return session.run(None, feeds)


def assert_onnx_equal(model, answer, X):
    outputs = run_onnx(export_model(model, answer, "onnx"), X)
    if model.schema.classes:
        assert_allclose(outputs[1], model.predict_proba(X), atol=1e-6)
        assert_array_equal(outputs[0], model.predict(X))
    else:
        assert_allclose(outputs[0], model.predict(X), rtol=1e-6)


def build_exported_pipeline(result, directory):
    content = export_model(result.model, result.answer, "sklearn")
    assert b"import fstrack" not in content
    assert b"from fstrack" not in content
    (directory / "pipeline.py").write_bytes(content)
    return runpy.run_path(directory / "pipeline.py")["build_pipeline"]()


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_onnx_predicts_as_model(name, classes):
    answer = SimpleNamespace(ensemble=None, picked=SimpleNamespace(model=name))
    assert_onnx_equal(fit_model(name, *make_data(classes)), answer, make_data(classes, seed=1)[0])


@pytest.mark.parametrize("params", [{}, {"error_costs": "fn=4"}, {"threshold": 0.3}])
def test_ensemble_is_exported_with_its_decision_rule(params, tmp_path):
    (X, y), (X_new, _) = tables.make_ensemble_data(), tables.make_ensemble_data(seed=1)
    result = run_small_study(X, y, 8, models="linear,knn,svm", **params)
    assert_onnx_equal(result.model, result.answer, X_new)
    y_pred = build_exported_pipeline(result, tmp_path).fit(X, y).predict(X_new)
    assert np.mean(y_pred == result.model.predict(X_new)) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "classes"), [(name, classes) for name in MODEL_NAMES if name != "irf" for classes in (0, 2)]
)
def test_script_scores_as_model(name, classes, tmp_path):
    (X, y), (X_new, y_new) = make_data(classes), make_data(classes, 600, 1)
    result = run_small_study(X, y, 1, models=name, folds=2)
    predictions = build_exported_pipeline(result, tmp_path).fit(X, y).predict(X_new), result.model.predict(X_new)
    losses = [np.mean(item != y_new) if classes else np.mean((item - y_new) ** 2) / y.var() for item in predictions]
    assert losses[0] == pytest.approx(losses[1], abs=0.05)


@pytest.mark.parametrize("file_format", ["sklearn", "onnx"])
def test_unsupported_model_raises_with_its_name(file_format):
    result = run_small_study(*tables.make_synthetic_data(), 1, models=[GaussianNB()])
    with pytest.raises(InputError, match="GaussianNB"):
        export_model(result.model, result.answer, file_format)


def test_column_names_stay_text_in_script(tmp_path):
    X, y = tables.make_synthetic_data(columns=3)
    X.columns = ['a"""\nraise SystemExit', "b'\\", "{c}"]
    result = run_small_study(X, y, 1, models="linear")
    assert_array_equal(build_exported_pipeline(result, tmp_path).fit(X, y).predict(X), result.model.predict(X))


@pytest.mark.parametrize(
    "format_number",
    [
        lambda value: f"{value:,.2f}",
        lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
        lambda value: f"(${-value:,.2f})" if value < 0 else f"${value:,.2f}",
        lambda value: f"{value:.2f} kg/m3".replace("-", "−"),
        lambda value: "?" if value > 3000 else str(value),
    ],
    ids=["thousands", "decimal_comma", "accounting", "unit_with_digit", "missing_marker"],
)
def test_script_reads_formatted_numbers_as_model(format_number, tmp_path):
    values = np.random.default_rng(0).normal(scale=2000, size=80).round(2)
    X = pd.DataFrame({"amount": map(format_number, values)})
    result = run_small_study(X, values / 100, 1, models="linear")
    parsed = build_exported_pipeline(result, tmp_path)[0].transform(X)
    assert_allclose(parsed, result.model.encode_features(X))
