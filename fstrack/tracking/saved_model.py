"""The files that make a stored model an MLflow model, and its loading.

Imports are deferred: the user's process loads models without MLflow, and the logging process needs no estimator.
"""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fstrack.exceptions import InputError
from fstrack.serving.bundle import write_bundle
from fstrack.serving.manifest import MANIFEST_FILE, read_manifest

if TYPE_CHECKING:
    from fstrack.serving import FinalModel

# MLflow refuses skops archives if either variable is false.
CODE_EXECUTION_VARIABLES = ("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "MLFLOW_ALLOW_PICKLE_DESERIALIZATION")


def add_mlflow_files(directory: str | Path, run_id: str) -> None:
    """Add `MLmodel`, the environment files and the bundled code to the output of `write_model`.

    No estimator is loaded, so the calling process need not be able to import a user's classes.

    Parameters
    ----------
    directory : str or Path
        The model directory.
    run_id : str
        The study's parent run.
    """
    import yaml
    from mlflow.models import Model

    directory = Path(directory)
    manifest = read_manifest(directory)
    loader_module = write_bundle(manifest, directory / "code")
    _write_environment(directory, [f"mlflow=={version('mlflow')}", *manifest["requirements"]])
    schema = manifest["schema"]
    model = Model(
        run_id=run_id,
        metadata={"features": [schema["columns"][index]["name"] for index in manifest["columns"]]},
        model_size_bytes=sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()),
    )
    # `mlflow.pyfunc.add_to_model` and `ModelSignature` write the same fields, but import pandas and SciPy.
    model.add_flavor(
        "python_function",
        loader_module=loader_module,
        code="code",
        env={"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        python_version=platform.python_version(),
    )
    document = {key: value for key, value in model.to_dict().items() if value is not None}
    document |= {"signature": _build_signature(schema["classes"])}
    (directory / "MLmodel").write_text(yaml.safe_dump(document), encoding="utf-8")


def load_model(directory: str | Path) -> FinalModel:
    """Return the model in the local `directory`, in either format."""
    if not Path(directory, MANIFEST_FILE).exists():
        from fstrack.migration.models import read_format_1_model

        _check_code_execution_allowed()
        return read_format_1_model(directory)

    from fstrack.serving.storage import read_model

    if any(member["kind"] == "skops" for member in read_manifest(directory)["members"]):
        _check_code_execution_allowed()
    return read_model(directory)


def set_model_id(directory: Path, model_id: str) -> None:
    """Name the logged model in `MLmodel`, so that MLflow links later evaluations to it."""
    with (directory / "MLmodel").open("a", encoding="utf-8") as file:
        file.write(f"model_id: {model_id}\n")


def _check_code_execution_allowed() -> None:
    for name in CODE_EXECUTION_VARIABLES:
        if os.environ.get(name, "true").lower() not in ("true", "1"):
            raise InputError(f"Loading this model can execute code, which {name}={os.environ[name]} disallows.")


def _build_signature(classes: list[Any]) -> dict[str, str | None]:
    """Declare no input schema: MLflow would reject arrays and integer column labels. The model validates its input."""
    from mlflow.types import Schema, TensorSpec

    dtype = np.array(classes).dtype if classes else np.dtype(float)
    outputs = Schema([TensorSpec(np.dtype(str) if dtype.kind == "U" else dtype, (-1,))])
    defaults = [("probabilities", False, "boolean"), ("force", False, "boolean"), ("interval", 0.0, "double")]
    params = [{"name": name, "default": default, "shape": None, "type": kind} for name, default, kind in defaults]
    return {"inputs": None, "outputs": outputs.to_json(), "params": json.dumps(params)}


def _write_environment(directory: Path, requirements: list[str]) -> None:
    python_version = platform.python_version()
    environments = {
        "python_env.yaml": {
            "python": python_version,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python_version}", "pip", {"pip": requirements}],
        },
    }
    (directory / "requirements.txt").write_text("\n".join(requirements) + "\n")
    for name, environment in environments.items():
        (directory / name).write_text(json.dumps(environment, indent=2))  # JSON is valid YAML
