"""Final models fitted without a study."""

from functools import partial

import numpy as np
from sklearn.base import clone

from fstrack.data import make_dataset
from fstrack.models import MODELS, Problem
from fstrack.preprocessing import preprocess_fold
from fstrack.records.dataset import ColumnRoles
from fstrack.serving import assemble_model, describe_training_rows, fit_member
from fstrack.serving.storage import write_model
from fstrack.tracking.saved_model import add_mlflow_files


def fit_final_model(dataset, features, build, inputs, threshold=None, rows=None):
    fold = preprocess_fold(dataset, np.arange(len(dataset.y)) if rows is None else rows, 0, features=features)
    model = assemble_model(fold, features, [fit_member(fold, features, build, inputs)], threshold=threshold)
    describe_training_rows(model, fold)
    return model


def fit_model(estimator, X, y, features=None, threshold=None):
    """Fit a built-in model, given by name, or a scikit-learn `estimator` on the `features` of `X`."""
    dataset = make_dataset(X, y, ColumnRoles())
    names = dataset.schema.features
    indices = np.array([index for index, name in enumerate(names) if features is None or name in features])
    if not isinstance(estimator, str):
        return fit_final_model(dataset, indices, partial(clone, estimator), "scaled", threshold)
    model, problem = MODELS.get(estimator), Problem(*dataset.X.shape, len(dataset.schema.classes))
    params = {"n_estimators": 10} if estimator in ("rf", "extra_trees", "irf", "boosting") else {}
    return fit_final_model(
        dataset, indices, partial(model.build_estimator, problem, params, 0), model.inputs, threshold
    )


def save_mlflow_model(model, directory):
    """Store `model` in `directory` and return its URI."""
    write_model(model, directory)
    add_mlflow_files(directory, "0" * 32)
    return str(directory)
