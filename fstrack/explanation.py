"""Shapley contributions of each feature to a model's output for each row, computed by shap."""

from typing import Any

import numpy as np
import pandas as pd

from fstrack.data.table import deduplicate_names
from fstrack.data.target import find_class_index
from fstrack.exceptions import InputError
from fstrack.records.notice import Notify
from fstrack.serving import FinalModel
from fstrack.utils.extras import import_extra

MAX_EXACT_FEATURES = 6
MIN_EVALUATIONS = 40  # of subsets for each row, in forward and backward passes over random orders of the features
MAX_CELLS = 2e11  # rows × subsets × background rows × features


def explain_rows(
    model: FinalModel, X: Any, label: Any = None, *, force: bool = False, notify: Notify | None = None
) -> pd.DataFrame:
    """Return `base_value`, a contribution for each feature, and `output`, which is their sum.

    Parameters
    ----------
    model : FinalModel
    X : DataFrame, array-like or sparse matrix
    label : optional
        The class whose probability is the output. By default the positive class or, with more than two, each row's
        predicted class. In regression the output is the prediction.
    force, notify
        As in `FinalModel.predict_outputs`.
    """
    if model.background is None:
        raise InputError("This model was stored without background rows; run its study again to explain it.")
    block = model.encode_features(X, force=force, notify=notify)
    (row_count, feature_count), (y_pred, probabilities) = block.shape, model.predict_encoded(block)
    if row_count * (2 * feature_count + 1) * model.background.size > MAX_CELLS:
        max_rows = int(MAX_CELLS // ((2 * feature_count + 1) * model.background.size))
        raise InputError(f"With {feature_count:,} features, at most {max_rows:,} rows can be explained at once.")
    rows, targets = np.arange(row_count), _choose_outputs(model, y_pred, label)
    base_values, contributions = (
        _compute_shapley_values(model, block) if row_count else (block[:, :1], block[..., None])
    )
    outputs = y_pred if probabilities is None else probabilities[rows, targets]
    names = deduplicate_names(["base_value", "output", *model.features])[2:]
    values = np.column_stack([base_values[rows, targets], contributions[rows, :, targets], outputs])
    return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, ["base_value", *names, "output"])


def _choose_outputs(model: FinalModel, y_pred: np.ndarray, label: Any) -> np.ndarray:
    schema = model.schema
    if label is not None:
        return np.full(len(y_pred), find_class_index(label, schema))
    return y_pred if schema.classes and schema.positive is None else np.full(len(y_pred), schema.positive or 0)


def _compute_shapley_values(model: FinalModel, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the base values as rows × outputs, and the contributions as rows × features × outputs."""
    shap, background = import_extra("shap", "explain", "explain"), model.background
    assert background is not None
    table, feature_count = np.vstack([background, block]), block.shape[1]
    # shap takes values that are nearly equal for equal, so it gets each cell's row number in `table` instead.
    row_numbers = np.repeat(np.arange(len(table), dtype=float)[:, None], feature_count, axis=1)

    def predict_outputs(cells: np.ndarray) -> np.ndarray:
        y_pred, probabilities = model.predict_encoded(table[cells.astype(np.intp), np.arange(feature_count)])
        return y_pred[:, None] if probabilities is None else probabilities

    def mask_row(mask: np.ndarray, row: np.ndarray) -> np.ndarray:
        return np.where(mask, row, row_numbers[: len(background)])

    state = np.random.get_state()  # shap seeds NumPy's global generator
    try:
        if feature_count <= MAX_EXACT_FEATURES:
            explainer, evaluation_count = shap.ExactExplainer(predict_outputs, mask_row), 2**feature_count
        else:
            explainer = shap.PermutationExplainer(predict_outputs, mask_row, seed=0)
            evaluation_count = max(MIN_EVALUATIONS, 2 * feature_count + 1)
        batch_size = max(1, 2**22 // background.size)
        result = explainer(
            row_numbers[len(background) :], max_evals=evaluation_count, batch_size=batch_size, silent=True
        )
    finally:
        np.random.set_state(state)
    return result.base_values.reshape(len(block), -1), result.values.reshape(*block.shape, -1)
