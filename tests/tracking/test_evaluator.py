import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from tests import tables
from tests.runs import get_artifact_directory, get_client, make_small_search


def evaluate_in_run(mlflow, model, rows, **options):
    with mlflow.start_run(experiment_id="0") as run:
        result = mlflow.models.evaluate(model, rows, targets="target", **{"evaluators": "fstrack"} | options)
    return result, get_client().get_run(run.info.run_id)


def test_evaluator_logs_metrics_and_curves_of_sklearn_classifier(fluent_mlflow):
    X, y = tables.make_synthetic_data(200)
    model = LogisticRegression().fit(X[:100], y[:100])
    fluent_mlflow.sklearn.save_model(model, "model", pip_requirements=[])
    X, y = X[100:], y[100:]
    options = {"model_type": "classifier", "evaluator_config": {"pos_label": 1}}
    result, run = evaluate_in_run(fluent_mlflow, "model", X.assign(target=y), **options)
    assert run.data.metrics["f1"] == result.metrics["f1"] == pytest.approx(metrics.f1_score(y, model.predict(X)))
    assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, model.decision_function(X)))
    assert (get_artifact_directory(run) / "roc.svg").read_bytes() == result.artifacts["roc.svg"].content


@pytest.mark.parametrize(("kind", "metric"), [("classifier", "accuracy"), ("regressor", "r2")])
def test_evaluator_scores_final_model(fluent_mlflow, kind, metric):
    X, y = tables.make_synthetic_data(200, classes=3 if kind == "classifier" else 0)
    search = make_small_search(2).fit(X[:100], y[:100])
    result, _ = evaluate_in_run(fluent_mlflow, search.model_uri_, X.assign(target=y)[100:], model_type=kind)
    assert result.metrics[metric] == pytest.approx(search.score(X[100:], y[100:]))


def test_evaluator_scores_predictions_without_model(fluent_mlflow):
    X, y = tables.make_synthetic_data()
    rows = X.assign(target=y, y_pred=(X.c0 > 0).astype(int))
    result, _ = evaluate_in_run(fluent_mlflow, None, rows, predictions="y_pred", model_type="classifier")
    assert result.metrics["error"] == pytest.approx((rows.y_pred != y).mean())


def test_evaluator_is_skipped_unless_named(fluent_mlflow):
    X, y = tables.make_synthetic_data(classes=0)
    rows = X.assign(target=y, y_pred=X.c0)
    result, _ = evaluate_in_run(
        fluent_mlflow, None, rows, predictions="y_pred", model_type="regressor", evaluators=None
    )
    assert "r2_score" in result.metrics
    assert "mse" not in result.metrics
