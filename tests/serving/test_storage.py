import json
import pickle
import sys
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fstrack import FstrackError, InputError, StoreError
from fstrack.forest import RandomForestClassifier
from fstrack.serving import FinalModel
from fstrack.serving.manifest import read_manifest
from fstrack.serving.storage import read_model, write_model
from tests import tables
from tests.serving.models import fit_model

KINDS = {
    "cart": "tree_ensemble",
    "rf": "tree_ensemble",
    "irf": "tree_ensemble",
    "svm": "svm",
    "linear": "linear",
    "knn": "neighbors",
    "boosting": "lightgbm",
    "mlp": "mlp",
}


class InvertedLogisticRegression(LogisticRegression):
    def decision_function(self, X):
        return -super().decision_function(X)


def make_data(task):
    X, y = tables.make_mixed_data(120)
    age = X.age.fillna(50).to_numpy(float)
    targets = {"binary": y, "multiclass": np.digitize(age, [40, 60]) * 10, "regression": np.sqrt(age) + (y == ">50K")}
    return X, targets[task]


def assert_outputs_equal(actual_model, expected_model, X):
    for actual, expected in zip(actual_model.predict_outputs(X), expected_model.predict_outputs(X), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("name", KINDS)
def test_write_model_round_trip_is_exact(name, task):
    X, y = make_data(task)
    model = fit_model(name, X, y, ["age", "city", "plan", "joined"])
    write_model(model, "first")
    write_model(read_model("first"), "second")
    for restored in (read_model("first"), read_model("second"), pickle.loads(pickle.dumps(model))):
        assert_outputs_equal(restored, model, X)
    manifest = read_manifest("second")
    assert [member["kind"] for member in manifest["members"]] == [KINDS[name]]
    assert "fstrack" not in json.dumps(manifest)
    optional = {"numba", "lightgbm", "skops"} & {line.partition("==")[0] for line in manifest["requirements"]}
    assert optional == {"linear": set(), "knn": set(), "mlp": set(), "boosting": {"lightgbm"}}.get(name, {"numba"})


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_final_model_averages_members_by_weight(task):
    X, y = make_data(task)
    first, second = fit_model("svm", X, y), fit_model("cart", X, y)
    members = [replace(first.members[0], weight=3), second.members[0]]
    write_model(FinalModel(first.schema, first.columns, first.preprocessor, members), "model")
    model, method = read_model("model"), "predict_proba" if task == "binary" else "predict"
    expected = 0.75 * getattr(first, method)(X) + 0.25 * getattr(second, method)(X)
    assert_allclose(getattr(model, method)(X), expected)
    if task == "binary":
        assert_array_equal(model.predict(X), model.classes_[expected.argmax(1)])


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_final_model_supports_sklearn_inspection(task):
    X, y = make_data(task)
    model = fit_model("linear", X, y, ["age", "city"])
    is_binary = task == "binary"
    assert (is_classifier(model), is_regressor(model)) == (is_binary, not is_binary)
    assert hasattr(model, "predict_proba") == hasattr(model, "classes_") == is_binary
    importances = permutation_importance(model, X, y, n_repeats=1, random_state=0).importances_mean
    assert X.columns[importances > 0].tolist() == ["age", "city"]
    with pytest.raises(InputError, match="refitted"):
        model.fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [GaussianNB(), InvertedLogisticRegression(), KNeighborsClassifier(metric="minkowski", metric_params={"w": [1, 2]})],
    ids=["sklearn", "subclass", "array_param"],
)
def test_write_model_third_party_estimator_uses_skops(estimator):
    X, y = tables.make_synthetic_data(columns=2)
    model = fit_model(estimator, X, y)
    write_model(model, "model")
    assert read_manifest("model")["members"][0]["kind"] == "skops"
    assert_outputs_equal(read_model("model"), model, X)


def test_write_model_nested_forest_stores_public_path():
    X, y = tables.make_synthetic_data()
    model = fit_model(make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0)), X, y)
    write_model(model, "model")
    with ZipFile("model/member-0.bin") as archive:
        assert b"fstrack.forest._" not in archive.read("schema.json")
    assert_outputs_equal(read_model("model"), model, X)


def test_write_model_class_in_main_raises(monkeypatch):
    estimator_class = type("ScriptClassifier", (GaussianNB,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "ScriptClassifier", estimator_class, raising=False)
    with pytest.raises(FstrackError, match=r"__main__\.ScriptClassifier"):
        write_model(
            fit_model(make_pipeline(StandardScaler(), estimator_class()), *tables.make_synthetic_data()), "model"
        )
    assert not Path("model").exists()


def test_write_model_local_class_or_lambda_raises():
    class LocalClassifier(GaussianNB):
        pass

    for estimator in (LocalClassifier(), make_pipeline(FunctionTransformer(lambda X: X), GaussianNB())):
        with pytest.raises(FstrackError, match="could not be stored"):
            write_model(fit_model(estimator, *tables.make_synthetic_data()), "model")
    assert not Path("model").exists()


def test_write_model_unwritable_directory_raises_store_error():
    Path("file").touch()
    with pytest.raises(StoreError, match="file/model"):
        write_model(fit_model("linear", *tables.make_synthetic_data()), "file/model")


def test_read_model_missing_module_is_named(monkeypatch):
    write_model(fit_model(InvertedLogisticRegression(), *tables.make_synthetic_data()), "model")
    monkeypatch.setitem(sys.modules, __name__, None)
    with pytest.raises(InputError, match=__name__):
        read_model("model")


@pytest.mark.parametrize(("old", "new"), [('"format": 2', '"format": 3'), ('"kind": "linear"', '"kind": "os"')])
def test_read_model_newer_format_or_kind_raises(old, new):
    write_model(fit_model("linear", *tables.make_synthetic_data()), "model")
    path = Path("model/model.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match="upgrade fstrack"):
        read_model("model")
