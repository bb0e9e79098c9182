"""Shapley contributions, effects and scikit-learn's inspection tools."""

import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fstrack import FstrackError
from fstrack.explanation import explain_rows
from tests import tables
from tests.runs import run_small_study
from tests.serving.models import fit_model

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")


@pytest.mark.slow  # shap compiles its kernels in each process
def test_contributions_equal_exact_shapley_values():
    X, y = tables.make_ensemble_data()
    model = fit_model("rf", X, y)
    row, expected = X.to_numpy()[0], np.zeros(4)
    for order in permutations(range(4)):
        block = model.background.copy()
        for feature in order:
            before = model.predict_encoded(block)[1][:, model.schema.positive].mean()
            block[:, feature] = row[feature]
            expected[feature] += (model.predict_encoded(block)[1][:, model.schema.positive].mean() - before) / 24
    assert_allclose(explain_rows(model, X[:1])[list(X)].iloc[0], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("columns", [3, 12])
def test_contributions_add_up_to_output(classes, columns):
    X, y = tables.make_synthetic_data(columns=columns, classes=classes)
    model = fit_model("boosting", X, y)
    table = explain_rows(model, X[:20])
    assert list(table) == ["base_value", *X, "output"]
    assert_allclose(table.drop(columns="output").sum(axis=1), table["output"], atol=1e-9)
    assert set(table[list(X)].abs().mean().nlargest(2).index) == {"c0", "c1"}
    if not classes:
        assert_allclose(table["output"], model.predict(X[:20]))


@pytest.mark.slow
def test_commands_explain_predict_and_export(cli):
    X, y = tables.make_mixed_data()
    table = X.assign(customer_id=[f"C{index}" for index in range(len(X))])
    path = tables.save_table(table, X["age"].astype(float).fillna(50) / 7 + (y == ">50K"))
    assert cli(f"run {path} --trials 2 --models linear --folds 3").status == 0
    assert cli(f"predict {path} --interval 0.9 -o predictions.csv").status == 0
    assert cli(f"explain {path} -o reasons.csv").status == 0
    predictions, reasons = pd.read_csv("predictions.csv"), pd.read_csv("reasons.csv")
    assert list(predictions) == ["customer_id", "prediction", "lower", "upper"]
    assert list(predictions["customer_id"]) == list(table["customer_id"])
    assert_allclose(reasons["output"], predictions["prediction"], rtol=1e-5)
    assert cli(f"predict {path} --id-columns plan").out.startswith('"plan","prediction"')
    assert cli(f"predict {path} --id-columns plam").status == 2
    for file_format in ("sklearn", "onnx"):
        assert cli(f"export --format {file_format} -o model.{file_format}").status == 0
        assert cli(f"export --format {file_format} -o model.{file_format}").status == 0
        assert cli(f"export --format {file_format} -o {path}").status == 2


def test_missing_extra_names_install_command(monkeypatch):
    X, y = tables.make_synthetic_data()
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(FstrackError, match=r"pip install.*\[explain\]"):
        explain_rows(fit_model("linear", X, y), X)


def test_effects_use_original_names_and_categories():
    answer = run_small_study(*tables.make_mixed_data(400), 1, models="linear", positive=">50K").answer
    effects = {effect.feature: effect for effect in answer.effects}
    assert {effect.feature for effect in answer.effects[:2]} == {"age", "city"}
    assert effects["age"].curves[">50K"][-1] > effects["age"].curves[">50K"][0] + 0.5
    assert effects["city"].values[np.argmax(effects["city"].curves[">50K"])] == "Lima"
