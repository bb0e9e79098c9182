"""A model's predictions for a file or a DataFrame of new rows, with their labels, weights and groups if present."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fstrack.data import encode_features, encode_target, read_inference_data
from fstrack.data.arrays import make_column
from fstrack.data.normalization import find_indices
from fstrack.data.weights import read_weights
from fstrack.exceptions import InputError
from fstrack.records.dataset import ReadOptions, Schema
from fstrack.records.notice import Notify
from fstrack.serving import FinalModel


@dataclass(frozen=True, eq=False)
class LabeledRows:
    y_true: np.ndarray  # as `encode_target` returns it
    y_pred: np.ndarray
    probabilities: np.ndarray | None
    weights: np.ndarray | None
    groups: np.ndarray | None
    training_fraction: float | None  # of these rows that the model was trained on; None if it cannot tell


def predict_labeled_rows(
    model: FinalModel, data: Any, options: ReadOptions, notify: Notify, *, force: bool
) -> LabeledRows:
    """`data` is a path or a DataFrame, and must have the target."""
    schema, frame = model.schema, data
    if isinstance(data, str | Path):
        digested = [schema.columns[index].name for digests in model.row_digests or [] for index in digests.columns]
        extra_names = [name for name in (schema.group_column, schema.weight_column) if name]
        frame = read_inference_data(data, options, schema, [*model.features, *digested], optional_columns=extra_names)
        for notice in frame.attrs.pop("notices"):
            notify(notice)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"data must be a path or a DataFrame with the target, got {type(data).__name__}.")
    if (labels := find_column(frame, schema.target)) is None:
        raise InputError(f"The rows need their labels, but the table has no column {schema.target!r}.")
    y_true, groups = encode_target(labels, schema), find_column(frame, schema.group_column)
    if not np.isfinite(y_true).any():
        raise InputError(f"The rows need their labels, but column {schema.target!r} is empty.")
    return LabeledRows(
        y_true,
        *model.predict_outputs(frame, force=force, notify=notify),
        read_frame_weights(frame, schema, y_true),
        None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0],
        _estimate_training_fraction(model, frame, y_true),
    )


def find_column(frame: pd.DataFrame, name: str | None) -> pd.Series | None:
    [index] = find_indices([name], list(map(str, frame.columns))) if name else [None]
    return None if index is None else frame.iloc[:, index]


def read_frame_weights(frame: pd.DataFrame, schema: Schema, y_true: np.ndarray) -> np.ndarray | None:
    """Return the column that weighted the training rows, if `frame` has it."""
    if (values := find_column(frame, schema.weight_column)) is None:
        return None
    name = str(schema.weight_column)
    return read_weights(name, make_column(values, name, len(frame)), ReadOptions(na=schema.na), np.isfinite(y_true))


def _estimate_training_fraction(model: FinalModel, frame: pd.DataFrame, y_true: np.ndarray) -> float | None:
    for digests in model.row_digests or []:
        columns: Sequence[int] = digests.columns.tolist()
        if all(find_column(frame, model.schema.columns[index].name) is not None for index in columns):
            block = encode_features(frame, model.schema, columns, force=True, notify=lambda notice: None)
            return None if digests.duplicate_rate == 1 else digests.estimate_overlap(block, y_true)
    return None
