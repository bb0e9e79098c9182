"""Feature-selection studies with Optuna, tracked in MLflow.

The names load on first use, so `fstrack --help` is quick and a served model imports only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fstrack.exceptions import FstrackError, FstrackWarning, InputError, StoreError
    from fstrack.models import Model
    from fstrack.selectors.top_k import TopK
    from fstrack.study.compare import compare_studies
    from fstrack.study.estimator import FeatureSearchCV
    from fstrack.study.load import load_study
    from fstrack.study.promote import promote_model
    from fstrack.study.tracker import Tracker

__all__ = [
    "FeatureSearchCV",
    "FstrackError",
    "FstrackWarning",
    "InputError",
    "Model",
    "StoreError",
    "TopK",
    "Tracker",
    "compare_studies",
    "load_study",
    "promote_model",
]

_MODULES = {
    "FeatureSearchCV": "study.estimator",
    "FstrackError": "exceptions",
    "FstrackWarning": "exceptions",
    "InputError": "exceptions",
    "Model": "models",
    "StoreError": "exceptions",
    "TopK": "selectors.top_k",
    "Tracker": "study.tracker",
    "compare_studies": "study.compare",
    "load_study": "study.load",
    "promote_model": "study.promote",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"fstrack.{_MODULES[name]}"), name)
    if name in ("forest", "svm"):
        return import_module(f"fstrack.{name}")
    raise AttributeError(f"module 'fstrack' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
