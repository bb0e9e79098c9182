"""Convert the study and trial files of format 1 to the current format."""

from typing import Any

Document = dict[str, Any]

RENAMED_INFO_KEYS = {
    "test_to_train": "test_train_ratio",
    "all_features_can_win": "include_full_feature_set",
    "own_objective": "custom_objective",
}


def upgrade_study_document(document: Document) -> Document:
    """Return the contents of `study.json` with the current keys. `format` keeps the stored version."""
    if "format" in document:
        return document
    info = {RENAMED_INFO_KEYS.get(key, key): value for key, value in document.items()}
    info["notices"] = [{"code": "format_1", "message": message} for message in info["notices"]]
    if not info["data"]["rows"]:  # the sentinel for a custom objective that evaluated no pipeline
        info["data"] = None
    return info | {"format": 1}


def upgrade_trial_record(record: Document, number: int, state: str, custom_objective: bool) -> Document:
    """Return the contents of `trial.json` with the current keys. Format 1 had `number` and `state` only as tags."""
    if "number" in record:
        return record
    candidate = dict(record["candidate"])
    candidate["sampled_params"] = candidate.pop("draw")
    # The params of a custom objective were stored as those of its candidate, which was a sentinel without a pipeline.
    objective_params = candidate.pop("params") if custom_objective else {}
    return {
        "number": number,
        "state": state,
        "candidate": candidate if candidate["model"] else None,
        "objective_params": objective_params,
        "user_attrs": record["attributes"],
        "cause": record["cause"],
        "is_feasible": True,
        "start_time": None,
        "end_time": None,
        "metrics": record["metrics"],
        "fold_scores": record["fold_values"],
        "custom_scores": None,
        "has_probabilities": record["probabilities"],
        "fold_features": record["chosen"],
        "encoded_names": [],
        "final_features": None,
        "files": record["files"],
    }


def upgrade_pending_run(document: Document) -> Document:
    """Return `run.json` of a pending trial with the fields of `TrialRunData`."""
    if "start_time" in document:
        return document
    unchanged = {key: document[key] for key in ("number", "name", "status", "tags", "params")}
    return unchanged | {"start_time": document["time"], "end_time": document["time"], "metrics": document["points"]}
