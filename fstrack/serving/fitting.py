"""Fit the members of the final model, and add the statistics of its training rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fstrack.data import describe_columns
from fstrack.preprocessing import Inputs, PreprocessedFold
from fstrack.serving.estimator import fit_estimator
from fstrack.serving.model import FinalModel, Member
from fstrack.serving.training_rows import digest_rows, select_background
from fstrack.utils.weights import resample_rows

MAX_STATISTICS_ROWS = 100_000  # for the medians and column statistics that only inference uses
MAX_BACKGROUND_CELLS = 200_000  # from which the background rows are selected
MIN_BACKGROUND_ROWS = 200
MAX_DIGEST_COLUMNS = 30  # enough to distinguish rows


def fit_member(
    fold: PreprocessedFold, features: np.ndarray, build: Callable[[], Any], inputs: Inputs, **options: Any
) -> Member:
    """Fit the estimator that `build` returns on the `features` of `fold`. `options` are those of `fit_estimator`."""
    X, n_classes = fold.transform_train(features, inputs), len(fold.dataset.schema.classes)
    fitted = fit_estimator(build, X, fold.y, n_classes, fold.inner_folds, sample_weight=fold.weights, **options)
    return Member(fitted, inputs)


def assemble_model(fold: PreprocessedFold, features: np.ndarray, members: list[Member], **options: Any) -> FinalModel:
    """Return a model that can predict other rows of `fold.dataset`. `options` are those of `FinalModel`."""
    if not all(member.fitted.has_probabilities for member in members):
        raise ValueError("A member has only decision values; fit it with calibrate=True, or set its calibration.")
    return FinalModel(fold.dataset.schema, features, fold.preprocessor.select_features(features), members, **options)


def describe_training_rows(model: FinalModel, fold: PreprocessedFold) -> None:
    """Add to `model`, which was fitted on `fold`, the statistics, the background and the digests of those rows."""
    rows, dataset, features = fold.rows, fold.dataset, model.columns
    generator = np.random.default_rng(fold.seed)
    if len(rows) > MAX_STATISTICS_ROWS:
        rows = np.sort(generator.choice(rows, MAX_STATISTICS_ROWS, replace=False))
    block, columns = dataset.get_columns(rows, features), list(model.schema.columns)
    for index, column in zip(features, describe_columns(block, [columns[index] for index in features]), strict=True):
        columns[index] = column
        if len(rows) < len(fold.rows) and column.minimum is not None:  # a sample misses the extremes
            values = dataset.get_columns(fold.rows, np.array([index]))
            columns[index] = replace(column, minimum=float(np.nanmin(values)), maximum=float(np.nanmax(values)))
    model.schema = replace(model.schema, columns=tuple(columns))

    pool = np.arange(len(rows)) if dataset.sample_weight is None else resample_rows(dataset.sample_weight[rows])
    pool = generator.permutation(pool)[: max(MIN_BACKGROUND_ROWS, MAX_BACKGROUND_CELLS // len(features))]
    model.background = select_background(block[pool], model.schema, features)

    # Inference data can have a missing value in a feature that is complete in the training rows.
    preprocessor = model.preprocessor
    is_complete = (preprocessor.missing_rate == 0) & ~np.isnan(block[0])
    is_complete[list(preprocessor.encodings)] = False
    preprocessor.fill_value[is_complete] = np.median(block[:, is_complete], axis=0, overwrite_input=True)

    # All rows count, since those outside `fold` took part in the search. A table may have only the model's features.
    all_rows, others = np.arange(len(dataset.y)), np.setdiff1d(np.arange(len(columns)), features)
    subsets = [np.concatenate([features, others])[:MAX_DIGEST_COLUMNS]]
    subsets += [features] if len(features) < len(subsets[0]) else []
    model.row_digests = [digest_rows(dataset.get_columns(all_rows, subset), dataset.y, subset) for subset in subsets]
