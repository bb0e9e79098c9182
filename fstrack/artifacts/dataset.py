"""A study's table as the fields of an MLflow dataset."""

import json
from pathlib import PurePath

from fstrack.artifacts import names
from fstrack.records.study import StudyInfo

MAX_NAME_LENGTH = 100


def describe_dataset(info: StudyInfo) -> dict[str, str] | None:
    """Return None for a custom objective that has evaluated no table."""
    if (data := info.data) is None or not data.rows:
        return None
    is_file = bool(info.source) and not info.source.startswith("sklearn:")
    name = PurePath(info.source).name if is_file else info.source or data.target
    profile = {"num_rows": data.rows, "num_features": len(data.features), "target": data.target[:MAX_NAME_LENGTH]}
    # MLflow identifies a dataset by its name and digest.
    digest = info.definition.data_fingerprint if info.definition else names.compute_digest(repr(data))[:12]
    return {
        "name": names.sanitize_value(name)[:MAX_NAME_LENGTH] or "table",
        "digest": digest,
        "source_type": "local" if is_file else "code",
        "source": json.dumps({"uri": info.source} if is_file else {"tags": {}}),
        "profile": json.dumps(profile),
    }
