"""Write and read a final model as JSON and arrays. docs/model-format.md specifies the files."""

import json
from dataclasses import replace
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from fstrack.exceptions import FstrackError, StoreError, format_cause
from fstrack.preprocessing.preprocessor import Preprocessor
from fstrack.preprocessing.target_encoding import TargetEncoding
from fstrack.records.dataset import Column, Schema
from fstrack.records.serialization import from_json, to_json
from fstrack.serving.estimator import FittedEstimator
from fstrack.serving.intervals import ResidualModel
from fstrack.serving.kinds import detect_kind, import_kind
from fstrack.serving.manifest import MANIFEST_FILE, MODEL_FORMAT_VERSION, read_manifest
from fstrack.serving.model import FinalModel, Member
from fstrack.serving.training_rows import RowDigests

ARRAYS_FILE = "arrays.npz"
BASE_REQUIREMENTS = ("numpy", "pandas", "pyarrow", "pydantic", "scikit-learn", "scipy")

_STATISTICS = ("fill_value", "missing_rate", "mean", "scale", "robust_scale")
_OPTIONAL_ARRAYS = ("calibration", "error_costs", "background")


def write_model(model: FinalModel, directory: str | Path) -> None:
    """Write `model` to `directory`, which is created if necessary, and verify that it loads.

    Raises
    ------
    StoreError
        If a file cannot be written.
    FstrackError
        If an estimator cannot be stored or loaded again. No file is written.
    """
    try:
        files = _serialize_state(_to_state(model))
        _deserialize_model(json.loads(files[MANIFEST_FILE]), files)
    except Exception as error:  # a third-party estimator can raise any exception
        cause = str(error) if isinstance(error, FstrackError) else format_cause(error)
        raise FstrackError(f"The model could not be stored: {cause}") from error
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            Path(directory, name).write_bytes(content)
    except OSError as error:
        raise StoreError(f"The model cannot be written to {directory}: {error}.") from error


def read_model(directory: str | Path) -> FinalModel:
    """Read the model that `write_model` wrote to `directory`. Only the kind "skops" can execute code."""
    manifest = read_manifest(directory)
    paths = [Path(directory, ARRAYS_FILE), *Path(directory).glob("member-*")]
    return _deserialize_model(manifest, {path.name: path.read_bytes() for path in paths})


def _to_state(model: FinalModel) -> dict[str, Any]:
    members, requirements = [], [*BASE_REQUIREMENTS]
    for member in model.members:
        kind = detect_kind(member.fitted.estimator)
        codec = import_kind(kind)
        state = codec.to_state(member.fitted.estimator)
        requirements += codec.REQUIREMENTS
        if kind == "skops":
            requirements += codec.list_distributions(state["modules"])
        members.append(
            {
                "kind": kind,
                "weight": member.weight,
                "inputs": member.inputs,
                "calibration": member.fitted.calibration,
                "log_scale": member.fitted.log_scale,
                "state": state,
            }
        )
    encodings = [
        {"feature": feature, "category_index": encoding.category_index, "target_means": encoding.target_means}
        for feature, encoding in model.preprocessor.encodings.items()
    ]
    return {
        "format": MODEL_FORMAT_VERSION,
        "requirements": [f"{name}=={version(name)}" for name in sorted(set(requirements))],
        "columns": model.columns.tolist(),
        "threshold": model.threshold,
        **{name: getattr(model, name) for name in _OPTIONAL_ARRAYS},
        "residual_model": model.residual_model and vars(model.residual_model),
        "row_digests": [vars(digests) for digests in model.row_digests or []],
        "preprocessor": {
            **{name: getattr(model.preprocessor, name) for name in _STATISTICS},
            "encodings": encodings,
            "periods": list(model.preprocessor.periods.items()),
        },
        "members": members,
        "schema": _to_schema_state(model.schema, model.columns.tolist()),
    }


def _to_schema_state(schema: Schema, selected: list[int]) -> dict[str, Any]:
    """Omit the default fields of the columns that are not `selected`, of which there can be 200,000."""
    state = json.loads(to_json(replace(schema, columns=tuple(schema.columns[index] for index in selected))))
    selected_columns, defaults = dict(zip(selected, state["columns"], strict=True)), vars(Column(""))
    state["columns"] = [
        selected_columns.get(index) or {key: value for key, value in vars(column).items() if value != defaults[key]}
        for index, column in enumerate(schema.columns)
    ]
    return state


def _serialize_state(state: dict[str, Any]) -> dict[str, bytes]:
    """Return the files of `state`. In the manifest, references replace arrays and bytes."""
    arrays: dict[str, Any] = {}
    files: dict[str, bytes] = {}

    def make_reference(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = value
            return {"$array": key}
        if isinstance(value, bytes):
            files[name := f"member-{len(files)}.bin"] = value
            return {"$file": name}
        return value.item()  # a NumPy scalar

    manifest, buffer = json.dumps(state, default=make_reference), BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return files | {ARRAYS_FILE: buffer.getvalue(), MANIFEST_FILE: manifest.encode()}


def _deserialize_model(manifest: dict[str, Any], files: dict[str, bytes]) -> FinalModel:
    arrays = np.load(BytesIO(files[ARRAYS_FILE]), allow_pickle=False)

    def resolve_references(value: Any) -> Any:
        match value:
            case {"$array": key}:
                return arrays[key]
            case {"$file": name}:
                return files[name]
            case dict():
                return {key: resolve_references(item) for key, item in value.items()}
            case list():
                return [resolve_references(item) for item in value]
        return value

    schema = from_json(Schema, json.dumps(manifest["schema"]))
    statistics = resolve_references(manifest["preprocessor"])
    encodings = {
        encoding["feature"]: TargetEncoding(encoding["category_index"], encoding["target_means"])
        for encoding in statistics["encodings"]
    }
    arguments = {name: statistics[name] for name in _STATISTICS}
    preprocessor = Preprocessor(**arguments, encodings=encodings, periods=dict(statistics["periods"]))
    members = []
    for member in resolve_references(manifest["members"]):
        estimator = import_kind(member["kind"]).from_state(member["state"])
        fitted = FittedEstimator(estimator, len(schema.classes), member["calibration"], log_scale=member["log_scale"])
        members.append(Member(fitted, member["inputs"], member["weight"]))
    options = {name: resolve_references(manifest[name]) for name in _OPTIONAL_ARRAYS}
    if manifest["residual_model"]:
        options["residual_model"] = ResidualModel(**resolve_references(manifest["residual_model"]))
    options["row_digests"] = [RowDigests(**state) for state in resolve_references(manifest["row_digests"])]
    columns = np.array(manifest["columns"], np.intp)
    return FinalModel(schema, columns, preprocessor, members, manifest["threshold"], **options)
