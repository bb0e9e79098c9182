"""Read a format-1 model, which is a skops archive of classes that no longer exist."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fstrack.preprocessing.preprocessor import Preprocessor
from fstrack.preprocessing.target_encoding import TargetEncoding
from fstrack.records.dataset import Schema
from fstrack.records.serialization import from_json
from fstrack.serving.estimator import FittedEstimator
from fstrack.serving.kinds import import_kind
from fstrack.serving.kinds.skops import get_public_path, load_archive
from fstrack.serving.model import FinalModel, Member

ARCHIVE_FILE = "model.skops"

# Instances of the classes in these modules are loaded as namespaces that hold their attributes.
_REMOVED_MODULES = {
    "fstrack.winner.model",
    "fstrack.prepare.transform",
    "fstrack.prepare.levels",
    "fstrack.models.fitted",
    "fstrack.models.boosting",
}


def read_format_1_model(directory: str | Path) -> FinalModel:
    """Return the model in `directory`. Its predictions are unchanged. Like unpickling, this can execute code."""
    stored = load_archive(Path(directory, ARCHIVE_FILE).read_bytes(), _rename_type)
    schema = json.loads(stored.schema)
    for column in schema["columns"]:
        column["categories"] = column.pop("levels")
    transform = stored.preparation
    encodings = {index: TargetEncoding(levels.slot_of, levels.target_means) for index, levels in transform.text.items()}
    preprocessor = Preprocessor(transform.fill, transform.gap_share, transform.centre, transform.spread, encodings)
    estimator = _convert_estimator(stored.fitted.estimator)
    member = Member(FittedEstimator(estimator, stored.fitted.n_classes, stored.fitted.calibration), stored.inputs)
    return FinalModel(from_json(Schema, json.dumps(schema)), stored.columns, preprocessor, [member], stored.threshold)


def _rename_type(module: str, name: str) -> tuple[str, str]:
    return ("types", "SimpleNamespace") if module in _REMOVED_MODULES else get_public_path(module, name)


def _convert_estimator(estimator: Any) -> Any:
    if not isinstance(estimator, SimpleNamespace):
        return estimator
    state = {"booster": estimator.trees_.tobytes(), "classes": getattr(estimator, "classes_", None)}
    return import_kind("lightgbm").from_state(state | {"target_offset": 0.0, "target_scale": 1.0})
