"""The loader module that a model's `MLmodel` file names. It implements MLflow's pyfunc protocol without MLflow."""

import hashlib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]


class PyfuncModel:
    """Adapts a `FinalModel` to `predict(data, params)`, with the params `probabilities`, `interval` and `force`."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def get_raw_model(self) -> Any:
        return self.model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        data, params = _unwrap_request_arrays(data), params or {}
        force = bool(params.get("force"))
        import pandas as pd  # the logging process imports this module, and needs no pandas

        index = data.index if isinstance(data, pd.DataFrame) else None
        if coverage := params.get("interval"):
            block = self.model.encode_features(data, force=force)
            y_pred = self.model.predict_encoded(block)[0]
            lower, upper = self.model.predict_encoded_interval(block, y_pred, coverage).T
            return pd.DataFrame({"prediction": y_pred, "lower": lower, "upper": upper}, index)
        if not params.get("probabilities"):
            return self.model.predict(data, force=force)
        if not self.model.schema.classes:
            raise ValueError("probabilities=True requires a classifier, but this is a regression model.")
        return pd.DataFrame(self.model.predict_proba(data, force=force), index, self.model.classes_)


def _unwrap_request_arrays(data: Any) -> Any:
    """Undo the scoring server's conversion of JSON records and scalars to arrays."""
    if isinstance(data, np.ndarray) and data.ndim == 0:
        return data.item()
    is_object_vector = isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype == object
    if (is_object_vector or isinstance(data, list)) and any(isinstance(item, dict | np.ndarray) for item in data):
        return [_unwrap_request_arrays(item) for item in data]
    if type(data) is dict:
        return {name: _unwrap_request_arrays(values) for name, values in data.items()}
    return data


def hash_sources(package_directory: Path) -> str:
    """Return a digest of the Python files under `package_directory`."""
    digest = hashlib.sha256()
    for path in sorted(package_directory.rglob("*.py")):
        digest.update(path.relative_to(package_directory).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def _load_pyfunc(path: str) -> PyfuncModel:
    # If the bundle was copied from the installed fstrack, use that: its kernels are already compiled.
    spec = find_spec("fstrack")
    installed_digest = hash_sources(Path(spec.origin).parent) if spec and spec.origin else ""
    package = "fstrack" if installed_digest == getattr(import_module(_PACKAGE), "SOURCE_DIGEST", None) else _PACKAGE
    return PyfuncModel(import_module(f"{package}.serving.storage").read_model(path))
