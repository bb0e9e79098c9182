"""A short script that rebuilds a final model's columns, preprocessing and hyperparameters."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fstrack.exceptions import InputError
from fstrack.export.script_columns import write_column_steps, write_read_function
from fstrack.models.base import PIPELINE_PARAMS
from fstrack.serving import FinalModel, Member
from fstrack.serving.calibration import apply_calibration, to_logits

HEADER = '"""Exported by fstrack. `build_pipeline().fit(X, y)` takes a DataFrame with the columns below."""'
LINE_LENGTH = 110
# By model: the module, the classifier and the regressor.
ESTIMATORS = {
    "cart": ("sklearn.tree", "DecisionTreeClassifier", "DecisionTreeRegressor"),
    "rf": ("sklearn.ensemble", "RandomForestClassifier", "RandomForestRegressor"),
    "extra_trees": ("sklearn.ensemble", "ExtraTreesClassifier", "ExtraTreesRegressor"),
    "svm": ("sklearn.svm", "SVC", "SVR"),
    "linear": ("sklearn.linear_model", "LogisticRegression", "Ridge"),
    "knn": ("sklearn.neighbors", "KNeighborsClassifier", "KNeighborsRegressor"),
    "boosting": ("lightgbm", "LGBMClassifier", "LGBMRegressor"),
    "mlp": ("sklearn.neural_network", "MLPClassifier", "MLPRegressor"),
}
SEEDED_MODELS = ("cart", "rf", "extra_trees", "boosting", "mlp")


class Script:
    """Collects the imports and the definitions that the expressions of a script need."""

    def __init__(self) -> None:
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.definitions: dict[str, None] = {}

    def call(self, module: str, name: str, *arguments: str, **params: Any) -> str:
        """Return a call of `name` with the expressions `arguments` and the values `params`."""
        self.imports[module].add(name)
        items = [*arguments, *(f"{key}={_format_value(value)}" for key, value in params.items())]
        if len(line := f"{name}({', '.join(items)})") <= LINE_LENGTH - 20 and "\n" not in line:
            return line
        return f"{name}(\n{textwrap.indent(',\n'.join(items), '    ')},\n)"

    def define(self, source: str) -> None:
        self.definitions[source] = None


def write_script(model: FinalModel, members: Sequence[tuple[str, dict[str, Any]]]) -> str:
    """`members` has the name and the hyperparameters of each of `model.members`."""
    if unknown := [name for name, _ in members if name not in ESTIMATORS]:
        raise InputError(f"Model {unknown[0]} has no equivalent in scikit-learn or LightGBM, so it cannot be exported.")
    if model.error_costs is not None:
        raise InputError("scikit-learn has no step for error_costs with more than two classes; export as onnx.")
    script, is_classifier = Script(), bool(model.schema.classes)
    constants = write_read_function(script, model)
    needs_probabilities = len(members) > 1 or model.threshold is not None
    statements = []
    for index, (member, (name, params)) in enumerate(zip(model.members, members, strict=True)):
        estimator = _write_estimator(script, member, name, params, is_classifier)
        if name == "svm" and is_classifier and needs_probabilities:
            estimator = script.call("sklearn.calibration", "CalibratedClassifierCV", estimator, cv=3, ensemble=False)
        pipeline = script.call(
            "sklearn.pipeline", "make_pipeline", write_column_steps(script, model, member.inputs), estimator
        )
        statements.append(f"{f'{name}_{index}' if len(members) > 1 else 'model'} = {pipeline}")
    options: dict[str, Any]
    if len(members) > 1:
        pairs = f"[{', '.join(f'("{name}_{i}", {name}_{i})' for i, (name, _) in enumerate(members))}]"
        options = {"voting": "soft"} if is_classifier else {}
        options["weights"] = [member.weight for member in model.members]
        voting = script.call(
            "sklearn.ensemble", f"Voting{'Classifier' if is_classifier else 'Regressor'}", pairs, **options
        )
        statements.append(f"model = {voting}")
    if model.threshold is not None and model.schema.positive is not None:
        options = {"threshold": _find_raw_threshold(model), "pos_label": model.schema.classes[model.schema.positive]}
        statements.append(
            f"model = {script.call('sklearn.model_selection', 'FixedThresholdClassifier', 'model', **options)}"
        )
    elif model.calibration is not None:
        options = {"method": "temperature", "cv": 3, "ensemble": False}
        statements.append(f"model = {script.call('sklearn.calibration', 'CalibratedClassifierCV', 'model', **options)}")
    reader = script.call("sklearn.preprocessing", "FunctionTransformer", "read_columns")
    statements.append(f"return make_pipeline({reader}, model)")
    body = "def build_pipeline():\n" + textwrap.indent("\n".join(statements), "    ")
    imports = [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(script.imports.items())]
    uses_numpy = any("np." in source for source in script.definitions)
    imports[:0] = ["import numpy as np"] * uses_numpy + ["import pandas as pd"]
    return "\n\n\n".join(["\n\n".join([HEADER, "\n".join(imports), constants]), *script.definitions, body]) + "\n"


def _write_estimator(script: Script, member: Member, name: str, params: dict[str, Any], is_classifier: bool) -> str:
    module, classifier, regressor = ESTIMATORS[name]
    params = {key: value for key, value in params.items() if key not in PIPELINE_PARAMS}
    params = ({"random_state": 0} if name in SEEDED_MODELS else {}) | params
    if name == "boosting" and params.pop("early_stopping_rounds", None):
        params["n_estimators"] = getattr(member.fitted.estimator, "predictor_", member.fitted.estimator).round_count
    if name == "mlp":
        params["hidden_layer_sizes"] = (params.pop("width", 64),) * params.pop("depth", 2)
    params |= {"boosting": {"verbose": -1}, "linear": {"max_iter": 1000} if is_classifier else {}}.get(name, {})
    estimator = script.call(module, classifier if is_classifier else regressor, **params)
    if name == "mlp" and not is_classifier:
        scaler = script.call("sklearn.preprocessing", "StandardScaler")
        estimator = script.call("sklearn.compose", "TransformedTargetRegressor", estimator, f"transformer={scaler}")
    if (log_scale := member.fitted.log_scale) is None:
        return estimator
    script.define(f"def to_log_scale(y):\n    return np.log(y) / {_format_value(float(log_scale[0]))}")
    script.define(f"def from_log_scale(z):\n    return np.exp(z * {_format_value(float(log_scale[0]))})")
    functions = "func=to_log_scale", "inverse_func=from_log_scale"
    return script.call("sklearn.compose", "TransformedTargetRegressor", estimator, *functions, check_inverse=False)


def _find_raw_threshold(model: FinalModel) -> float:
    """Return the equivalent of `model.threshold` on the probabilities before calibration."""
    assert model.threshold is not None and model.schema.positive is not None
    if model.calibration is None:
        return model.threshold
    grid, positive = np.linspace(0, 1, 10_001), model.schema.positive
    probabilities = np.column_stack([1 - grid, grid] if positive else [grid, 1 - grid])
    calibrated = apply_calibration(model.calibration, to_logits(probabilities))[:, positive]
    return float(np.interp(model.threshold, calibrated, grid))


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    return repr(float(f"{value:.6g}") if isinstance(value, float) else value)
