"""Conversion between a trial and the artifacts of its run."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from fstrack.artifacts.csv import build_arrow_table, build_prediction_columns, build_text_column, to_csv_bytes
from fstrack.artifacts.names import TRIAL_FILE
from fstrack.artifacts.trial_record import (
    TrialRecord,
    build_trial_record,
    restore_predictions,
    restore_selection,
    restore_trial,
)
from fstrack.records.result import DataSummary
from fstrack.records.trial import (
    CURVE_GRID,
    ClassResults,
    Predictions,
    Selection,
    Trial,
    ValidationIndex,
    to_json_value,
)
from fstrack.report.trial_plots import render_trial_plots

MAX_CSV_CELLS = 500_000  # larger prediction tables are stored as Parquet, which is smaller and faster to write
MAX_COMPLETE_RANKING_ROWS = 1_000  # a longer ranking omits the features that have no rank
PER_CLASS_FIELDS = [name for name in ClassResults.__annotations__ if name not in ("confusion", "roc", "pr")]

ReadFile = Callable[[str], bytes]


def render_result_files(trial: Trial, data: DataSummary) -> dict[str, bytes]:
    """Return the tables and plots of `trial` by file name."""
    class_names = tuple(data.classes)
    files: dict[str, bytes] = {}
    if trial.predictions:
        files |= _render_predictions(trial.predictions, class_names)
    if trial.classes:
        files |= _render_class_results(trial.classes, class_names)
    if trial.classes or (trial.predictions and not class_names):
        files |= {name: svg.encode() for name, svg in render_trial_plots(trial, class_names).items()}
    if trial.selection:
        files["ranking.csv"] = _render_ranking(trial.selection, tuple(data.features))
    return files


def render_trial_files(trial: Trial, data: DataSummary | None) -> dict[str, bytes]:
    """Return all artifacts of `trial` by file name."""
    files = render_result_files(trial, data) if data else {}
    record = build_trial_record(trial) | {"files": sorted(files)}
    return files | {TRIAL_FILE: json.dumps(record, default=to_json_value).encode()}


def read_trial_files(
    record: TrialRecord,
    run_id: str,
    read_file: ReadFile,
    data: DataSummary | None,
    validation_index: ValidationIndex | None = None,
) -> Trial:
    """Rebuild a trial from `record` and the files that it lists, sharing `validation_index` if one is passed."""
    predictions = selection = classes = None
    name = next((name for name in record["files"] if name.startswith("predictions.")), None)
    if name and data:
        table = _read_table(name, read_file)
        validation_index = validation_index or _parse_validation_index(table, data)
        y_pred = _parse_targets(table, "predicted", data)
        scores = [
            _get_column(table, index) for index, column in enumerate(table.column_names) if column.startswith("score_")
        ]
        predictions = restore_predictions(record, validation_index, y_pred, np.column_stack(scores) if scores else None)
    if "classes.csv" in record["files"]:
        classes = _read_class_results(read_file)
    if "ranking.csv" in record["files"]:
        table = _read_table("ranking.csv", read_file)
        indices = _get_column(table, "position", np.int64)
        mean_rank, mean_score = np.full((2, indices.max(initial=-1) + 1), np.nan)
        mean_rank[indices], mean_score[indices] = _get_column(table, "mean_rank"), _get_column(table, "score")
        selection = restore_selection(record, mean_rank, mean_score)
    return restore_trial(record, run_id, predictions, selection, classes)


def _render_predictions(predictions: Predictions, class_names: tuple[str, ...]) -> dict[str, bytes]:
    index = predictions.validation_index
    columns: dict[str, Any] = {"row": index.row, "fold": index.fold, "repeat": index.repeat, "group": index.group}
    columns |= build_prediction_columns("actual", index.y_true, None, class_names)
    columns |= build_prediction_columns("predicted", predictions.y_pred, predictions.scores, class_names)
    if class_names:
        columns |= {"actual_position": index.y_true, "predicted_position": predictions.y_pred}
    if index.weights is not None:
        columns["weight"] = index.weights
    if len(columns) * len(index.row) <= MAX_CSV_CELLS:
        return {"predictions.csv": to_csv_bytes(columns)}
    sink = pa.BufferOutputStream()
    parquet.write_table(build_arrow_table(columns), sink, compression="zstd", use_dictionary=["actual", "predicted"])
    return {"predictions.parquet": sink.getvalue().to_pybytes()}


def _render_class_results(classes: ClassResults, class_names: tuple[str, ...]) -> dict[str, bytes]:
    labels = build_text_column(class_names)
    confusion = {f"predicted_{name}": classes.confusion[:, index] for index, name in enumerate(class_names)}
    curves = {
        "class": labels.take(np.repeat(np.arange(len(labels)), len(CURVE_GRID))),
        "fpr": np.tile(CURVE_GRID.round(2), len(labels)),
        "tpr": classes.roc.ravel(),
        "recall": np.tile(CURVE_GRID.round(2), len(labels)),
        "precision": classes.pr.ravel(),
    }
    return {
        "classes.csv": to_csv_bytes({"class": labels} | {name: getattr(classes, name) for name in PER_CLASS_FIELDS}),
        "confusion.csv": to_csv_bytes({"actual": labels} | confusion),
        "curves.csv": to_csv_bytes(curves),
    }


def _render_ranking(selection: Selection, features: tuple[str, ...]) -> bytes:
    frequency, indices = selection.frequency, np.arange(len(selection.mean_rank))
    if len(indices) > MAX_COMPLETE_RANKING_ROWS:
        # The last feature is always listed, because its position gives the feature count.
        indices = np.flatnonzero(~np.isnan(selection.mean_rank) | (frequency > 0) | (indices == indices[-1]))
    order = indices[np.argsort(selection.mean_rank[indices], kind="stable")]
    columns = {
        "feature": build_text_column(features).take(order),
        "mean_rank": selection.mean_rank[order],
        "score": selection.mean_score[order],
        "share": frequency[order],
        "position": order,
    }
    if selection.encoded_names:
        columns["encoded_as"] = build_text_column(selection.encoded_names).take(order)
    return to_csv_bytes(columns)


def _read_table(name: str, read_file: ReadFile) -> pa.Table:
    source = pa.BufferReader(read_file(name))
    if name.endswith(".parquet"):
        return parquet.ParquetFile(source).read()
    options = csv.ReadOptions(use_threads=False, block_size=source.size() + 1)
    return csv.read_csv(source, options, csv.ParseOptions(newlines_in_values=True))


def _get_column(table: pa.Table, column: str | int, dtype: type = float) -> np.ndarray:
    return table.column(column).to_numpy().astype(dtype)


def _parse_targets(table: pa.Table, column: str, data: DataSummary) -> np.ndarray:
    return _get_column(table, f"{column}_position", np.int64) if data.classes else _get_column(table, column)


def _parse_validation_index(table: pa.Table, data: DataSummary) -> ValidationIndex:
    row, fold, repeat, group = (_get_column(table, name, np.int64) for name in ("row", "fold", "repeat", "group"))
    positive = None if data.positive is None else list(data.classes).index(data.positive)
    y_true = _parse_targets(table, "actual", data)
    weights = _get_column(table, "weight") if "weight" in table.column_names else None
    return ValidationIndex(row, fold, repeat, group, y_true, len(data.classes), positive, weights)


def _read_class_results(read_file: ReadFile) -> ClassResults:
    scores, confusion, curves = (_read_table(f"{name}.csv", read_file) for name in ("classes", "confusion", "curves"))
    counts = [_get_column(confusion, index, np.int64) for index in range(1, confusion.num_columns)]
    return ClassResults(
        confusion=np.column_stack(counts),
        roc=_get_column(curves, "tpr").reshape(len(scores), -1),
        pr=_get_column(curves, "precision").reshape(len(scores), -1),
        **{name: _get_column(scores, name) for name in PER_CLASS_FIELDS},
    )
