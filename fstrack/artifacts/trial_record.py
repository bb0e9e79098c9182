"""The fields of a trial that `trial.json` holds."""

from typing import Any

import numpy as np

from fstrack.records.trial import Candidate, ClassResults, Predictions, Selection, Trial, ValidationIndex

TrialRecord = dict[str, Any]


def build_trial_record(trial: Trial) -> TrialRecord:
    """Return the JSON fields of `trial`, whose params and user attrs must be JSON values."""
    predictions, selection = trial.predictions, trial.selection
    fold_features = None  # also if every fold keeps every feature
    if selection and any(len(subset) < len(selection.mean_rank) for subset in selection.fold_features):
        fold_features = [subset.tolist() for subset in selection.fold_features]
    final_features = selection.final_features if selection else None
    custom_scores = predictions.custom_scores if predictions else None
    return {
        "number": trial.number,
        "state": trial.state,
        "candidate": trial.candidate and vars(trial.candidate),
        "objective_params": trial.objective_params,
        "user_attrs": trial.user_attrs,
        "cause": trial.cause,
        "is_feasible": trial.is_feasible,
        "start_time": trial.start_time,
        "end_time": trial.end_time,
        "metrics": trial.metrics,
        "fold_scores": _to_json_list(trial.fold_scores),
        "custom_scores": None if custom_scores is None else _to_json_list(custom_scores),
        "has_probabilities": predictions is not None and predictions.has_probabilities,
        "fold_features": fold_features,
        "encoded_names": list(selection.encoded_names) if selection else [],
        "final_features": None if final_features is None else final_features.tolist(),
    }


def restore_trial(
    record: TrialRecord,
    run_id: str,
    predictions: Predictions | None,
    selection: Selection | None,
    classes: ClassResults | None,
) -> Trial:
    json_fields = ("number", "state", "objective_params", "user_attrs", "cause", "is_feasible", "metrics")
    return Trial(
        candidate=record["candidate"] and Candidate(**record["candidate"]),
        fold_scores=np.array(record["fold_scores"], dtype=float),
        predictions=predictions,
        selection=selection,
        classes=classes,
        run_id=run_id,
        **{name: record[name] for name in (*json_fields, "start_time", "end_time")},
    )


def restore_predictions(
    record: TrialRecord, validation_index: ValidationIndex, y_pred: np.ndarray, scores: np.ndarray | None
) -> Predictions:
    custom_scores = None if record["custom_scores"] is None else np.array(record["custom_scores"], dtype=float)
    return Predictions(validation_index, y_pred, scores, record["has_probabilities"], custom_scores)


def restore_selection(record: TrialRecord, mean_rank: np.ndarray, mean_score: np.ndarray) -> Selection:
    if record["fold_features"] is None:
        fold_features = (np.arange(len(mean_rank)),) * max(1, len(record["fold_scores"]))
    else:
        fold_features = tuple(np.array(subset, np.int64) for subset in record["fold_features"])
    final_features = np.array(record["final_features"], np.int64) if record["final_features"] else None
    return Selection(mean_rank, mean_score, fold_features, tuple(record["encoded_names"]), final_features)


def _to_json_list(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
