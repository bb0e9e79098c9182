"""What `FeatureSearchCV` and `Tracker` share: the user's arguments as a dataset, and notices as warnings."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from fstrack.config.settings import Settings
from fstrack.data import make_dataset
from fstrack.data.arrays import make_table, to_matrix
from fstrack.exceptions import FstrackWarning
from fstrack.records.dataset import ColumnRoles, Dataset, SourceData
from fstrack.records.notice import Notice
from fstrack.search.callbacks import Callback

PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class WarningCallback(Callback):
    """Emits the notices that affect how far a result can be trusted. All notices are in the answer."""

    def on_notice(self, notice: Notice) -> None:
        if notice.is_warning:
            warnings.warn(notice.render("python"), FstrackWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))


def load_arguments(
    X: Any, y: Any, groups: Any, settings: Settings, roles: ColumnRoles, sample_weight: Any = None
) -> Dataset:
    """Return the dataset for `fit(X, y, groups)`, where `y` may name a column of X."""
    if isinstance(y, str):
        y, roles = None, replace(roles, target=y)
    dataset = make_dataset(
        X, y, roles, groups, settings.na, case_sensitive=bool(settings.case_sensitive), sample_weight=sample_weight
    )
    if not settings.has_custom_cv and isinstance(settings.metric, str | None):
        return dataset
    if not hasattr(X, "shape") or y is None:
        X = to_matrix(X)
    if groups is None and roles.groups not in (None, "none", "duplicates"):
        groups = _get_column(X, str(roles.groups))
    if y is None:
        y = _get_column(X, str(roles.target))
        X = X.drop(columns=y.name) if isinstance(X, pd.DataFrame) else X
    return attach_source(dataset, X, y, groups)


def attach_source(dataset: Dataset, X: Any, y: Any, groups: Any) -> Dataset:
    """Keep the user's arguments, which a custom splitter, scorer or pipeline receives in place of encoded ones."""
    y, groups = (values if values is None or hasattr(values, "iloc") else np.ravel(values) for values in (y, groups))
    return replace(dataset, source=SourceData(*indexable(X, y, groups)))


def _get_column(X: Any, name: str) -> Any:
    matrix = to_matrix(X)
    [index] = make_table(matrix).find_columns([name])
    return matrix.iloc[:, index] if isinstance(matrix, pd.DataFrame) else matrix[:, index]
