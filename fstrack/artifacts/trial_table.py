"""`trials.parquet`: the trials of a study in one file, which caches the artifacts of their runs."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fstrack.artifacts.trial_record import (
    TrialRecord,
    build_trial_record,
    restore_predictions,
    restore_selection,
    restore_trial,
)
from fstrack.records.trial import ClassResults, Trial, ValidationIndex, to_json_value

# Reading a larger trial is limited by bandwidth and not by the request count, so a second copy would gain nothing.
MAX_TRIAL_BYTES = 4 * 2**20
MAX_TABLE_BYTES = 128 * 2**20
INDEX_FIELDS = ("row", "fold", "repeat", "group", "y_true")
CLASS_FIELDS = tuple(ClassResults.__annotations__)
ARRAY_COLUMNS = (
    "y_pred",
    "scores",
    "mean_rank",
    "mean_score",
    *(f"class_{name}" for name in CLASS_FIELDS),
    *(f"validation_{name}" for name in (*INDEX_FIELDS, "weights")),
)


class TrialTable:
    """Collects trials up to the size limits, and serializes them with one row for each."""

    def __init__(self) -> None:
        self._trials: dict[int, Trial] = {}
        self._validation_index: ValidationIndex | None = None
        self._byte_count = 0

    def __len__(self) -> int:
        return len(self._trials)

    def add_trial(self, trial: Trial) -> None:
        byte_count = count_array_bytes(trial)
        if byte_count > MAX_TRIAL_BYTES or self._byte_count + byte_count > MAX_TABLE_BYTES:
            return
        if trial.predictions:
            self._validation_index = self._validation_index or trial.predictions.validation_index
            trial = replace(trial, predictions=replace(trial.predictions, validation_index=self._validation_index))
        self._trials[trial.number] = trial
        self._byte_count += byte_count

    def to_parquet(self) -> bytes:
        """Arrays are flattened to lists. The validation index, which all trials share, is in the first row only."""
        trials = [self._trials[number] for number in sorted(self._trials)]
        rows, metadata = [_get_arrays(trial) for trial in trials], {}
        if index := self._validation_index:
            rows[0] |= {f"validation_{name}": getattr(index, name) for name in INDEX_FIELDS}
            rows[0] |= {} if index.weights is None else {"validation_weights": index.weights}
            metadata = {"n_classes": index.n_classes, "positive": index.positive}
        columns = {
            "trial": [trial.number for trial in trials],
            "run_id": [trial.run_id for trial in trials],
            "state": [trial.state for trial in trials],
            "record": [json.dumps(build_trial_record(trial), default=to_json_value) for trial in trials],
        }
        for name in ARRAY_COLUMNS:
            arrays = [row[name].astype(float).ravel() if name in row else None for row in rows]
            columns[name] = pa.array(arrays, pa.list_(pa.float64()))
        table = pa.table(columns, metadata={"fstrack": json.dumps(metadata, default=to_json_value)})
        sink = pa.BufferOutputStream()
        parquet.write_table(table, sink, compression="zstd", use_dictionary=False, write_statistics=False)
        return sink.getvalue().to_pybytes()


def count_array_bytes(trial: Trial) -> int:
    return sum(array.nbytes for array in _get_arrays(trial).values())


def parse_trial_table(content: bytes) -> dict[str, Trial]:
    """Return the trials in the Parquet file `content` by run id."""
    table = parquet.ParquetFile(pa.BufferReader(content)).read()
    rows: list[dict[str, np.ndarray]] = [{} for _ in range(len(table))]
    for name in ARRAY_COLUMNS:
        for row, cell in zip(rows, table.column(name), strict=True):
            if cell.is_valid:
                row[name] = np.array(cell.values)
    index = None
    if metadata := json.loads(table.schema.metadata[b"fstrack"]):
        arrays = {name: rows[0][f"validation_{name}"] for name in INDEX_FIELDS}
        metadata["weights"] = rows[0].get("validation_weights")
        integer_fields = INDEX_FIELDS if metadata["n_classes"] else INDEX_FIELDS[:-1]
        index = ValidationIndex(**arrays | {name: arrays[name].astype(np.int64) for name in integer_fields} | metadata)
    cells = zip(table.column("run_id").to_pylist(), table.column("record").to_pylist(), rows, strict=True)
    return {run_id: _restore_row(json.loads(record), run_id, row, index) for run_id, record, row in cells}


def _get_arrays(trial: Trial) -> dict[str, np.ndarray]:
    arrays = {}
    if trial.predictions:
        arrays["y_pred"] = trial.predictions.y_pred
        if trial.predictions.scores is not None:
            arrays["scores"] = trial.predictions.scores
    if trial.selection:
        arrays |= {"mean_rank": trial.selection.mean_rank, "mean_score": trial.selection.mean_score}
    if trial.classes:
        arrays |= {f"class_{name}": getattr(trial.classes, name) for name in CLASS_FIELDS}
    return arrays


def _restore_row(record: TrialRecord, run_id: str, row: dict[str, np.ndarray], index: ValidationIndex | None) -> Trial:
    predictions = selection = classes = None
    if index and "y_pred" in row:
        y_pred = row["y_pred"].astype(index.y_true.dtype)
        scores = row["scores"].reshape(len(y_pred), -1) if "scores" in row else None
        predictions = restore_predictions(record, index, y_pred, scores)
    if "mean_rank" in row:
        selection = restore_selection(record, row["mean_rank"], row["mean_score"])
    if "class_f1" in row:
        arrays = {name: row[f"class_{name}"] for name in CLASS_FIELDS}
        arrays |= {name: arrays[name].reshape(len(arrays["f1"]), -1) for name in ("confusion", "roc", "pr")}
        classes = ClassResults(**arrays | {"confusion": arrays["confusion"].astype(np.int64)})
    return restore_trial(record, run_id, predictions, selection, classes)
