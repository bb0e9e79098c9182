"""The entry point of `mlflow.models.evaluate(..., evaluators="fstrack")`. MLflow imports it for every evaluation."""

from typing import Any

from mlflow.models import EvaluationResult
from mlflow.models.evaluation import ModelEvaluator


class FstrackEvaluator(ModelEvaluator):
    """Logs the metrics, tables and plots of a trial for any MLflow classifier or regressor."""

    _query_count = 0

    def can_evaluate(self, *, model_type: str | None, evaluator_config: Any, **_: Any) -> bool:  # type: ignore[override]
        # MLflow calls this once for an evaluator named in `evaluators`, and twice if it runs all installed ones.
        self._query_count += 1
        return model_type in ("classifier", "regressor")

    def evaluate(
        self, *, model_type: str, dataset: Any, run_id: str, evaluator_config: Any, model: Any = None, **_: Any
    ) -> EvaluationResult | None:
        is_named, flavors = self._query_count == 1, getattr(getattr(model, "metadata", None), "flavors", {})
        is_study_model = flavors.get("python_function", {}).get("loader_module", "").startswith("fstrack")
        if not is_named and not (is_study_model and model_type == "classifier"):
            return None

        from fstrack.tracking.evaluator_impl import evaluate_and_log, log_probability_metrics

        positive = (evaluator_config or {}).get("pos_label")
        if not is_named:  # the default evaluator asks only a few of MLflow's own flavors for probabilities
            return log_probability_metrics(model, dataset, positive, run_id)
        return evaluate_and_log(model, dataset, model_type == "classifier", positive, run_id)
