"""The stored forms of fitted estimators. Each kind is a module that is imported and bundled only where it is used.

A kind defines `to_state(estimator)`, `from_state(state)` and `REQUIREMENTS`. A state is a dict of JSON values, arrays
and bytes. Its keys are part of the model format.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

from fstrack.exceptions import InputError

KINDS = ("tree_ensemble", "svm", "linear", "neighbors", "lightgbm", "mlp", "skops")

# The built-in estimators, by (top-level package, subpackage). A subclass from another package may predict differently.
_KIND_BY_PACKAGE = {("fstrack", "forest"): "tree_ensemble", ("fstrack", "svm"): "svm"}
_KIND_BY_SKLEARN_CLASS = {
    "LogisticRegression": "linear",
    "Ridge": "linear",
    "KNeighborsClassifier": "neighbors",
    "KNeighborsRegressor": "neighbors",
}


def detect_kind(estimator: Any) -> str:
    """Return the kind that stores `estimator`."""
    estimator_class = type(estimator)
    package, _, submodule = estimator_class.__module__.partition(".")
    if "storage_kind" in vars(estimator_class):
        return estimator_class.storage_kind
    if package != "sklearn":
        return _KIND_BY_PACKAGE.get((package, submodule.partition(".")[0]), "skops")
    kind = _KIND_BY_SKLEARN_CLASS.get(estimator_class.__name__, "skops")
    return "skops" if kind == "neighbors" and not import_kind(kind).has_json_params(estimator) else kind


def import_kind(kind: str) -> ModuleType:
    """Return the module of `kind`."""
    if kind not in KINDS:
        raise InputError(f"The model has an estimator of unknown kind {kind!r}; upgrade fstrack.")
    return import_module(f"{__package__}.{kind}")
