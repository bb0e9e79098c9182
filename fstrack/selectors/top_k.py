"""A scikit-learn transformer for any fstrack selector."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fstrack.data import make_dataset
from fstrack.data.limits import check_shape
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.preprocessing import preprocess_fold
from fstrack.records.dataset import ColumnRoles, Task
from fstrack.records.trial import NO_SELECTOR
from fstrack.selectors.base import apply_selector, rank_features
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.registry import SELECTORS

BINNING_METHODS = ("quantile", "width")
MAX_SEED = 2**31 - 1


class TopK(SelectorMixin, BaseEstimator):
    """Select the `k` best columns, unchanged and in their original order.

    `X` may contain text columns and missing values. A large sparse `X` is screened by an F-test: `selector` reorders
    the best 500 to 1,000 columns, and the others follow in F-test order without a score.

    Parameters
    ----------
    selector : str, callable or selector object, default="anova"
        The name of a selector, a function `score(X, y)` that returns one score per column, or a scikit-learn selector
        such as `RFE`, whose own number of features `k` replaces.
    k : int, default=5
        The number of columns to select. All are selected if `X` has fewer.
    task : {"classification", "regression"}, optional
        Inferred from `y` by default.
    binning : {"quantile", "width"}, default="quantile"
        How the information filters discretize numeric columns.
    random_state : int or None, default=0
        The seed of the forests and of the target encoding of text columns. None is equivalent to 0.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        The score of each column, or NaN if it is undefined.
    ranking_ : ndarray of shape (n_features,)
        The rank of each column, from 1. The ranks of a greedy selector need not be monotonic in `scores_`.
    """

    ranking_: np.ndarray

    def __init__(
        self,
        selector: Any = "anova",
        k: int = 5,
        *,
        task: Task | None = None,
        binning: str = "quantile",
        random_state: int | None = 0,
    ) -> None:
        self.selector = selector
        self.k = k
        self.task = task
        self.binning = binning
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> TopK:
        """Rank the columns of `X`.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            The training data.
        y : array-like of shape (n_samples,)
            Class labels or regression targets. Rows with a missing target are ignored.

        Returns
        -------
        self : TopK
        """
        self._check_params()
        selector, seed = SELECTORS.get(self.selector), int(self.random_state or 0)
        roles = ColumnRoles(task=self.task, groups="none", time_column="none", detect_entities=False)
        if (matrix := _to_finite_matrix(X)) is not None:
            # Parsing each column would dominate the time on wide input, so only the target is parsed.
            target = make_dataset(np.zeros((len(matrix), 1)), y, roles, every_column=True)
            if len(target.y) < len(matrix):
                matrix = np.asfortranarray(matrix[target.source_rows])
            data = SelectorInput(matrix, target.y, target.schema.task == "regression", self.k, seed, self.binning)
            ranking = apply_selector(selector, data)
        else:
            dataset = make_dataset(X, y, roles, every_column=True)
            fold = preprocess_fold(dataset, np.arange(len(dataset.y)), seed)
            ranking = rank_features(selector, fold, self.k, seed, self.binning)
        validate_data(self, X, skip_check_array=True)
        self.scores_, self.ranking_ = ranking.scores, np.argsort(ranking.order) + 1
        return self

    def _check_params(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k must be an integer of at least 1; got {self.k!r}.")
        if self.binning not in BINNING_METHODS:
            raise make_unknown_name_error("binning", self.binning, BINNING_METHODS)
        seed: Any = self.random_state
        if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) <= MAX_SEED):
            raise InputError(f"random_state must be None or an integer from 0 to {MAX_SEED}; got {seed!r}.")

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.ranking_ <= (len(self.ranking_) if self.selector == NO_SELECTOR else self.k)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _to_finite_matrix(X: Any) -> np.ndarray | None:
    """Return a column-major float64 copy of a finite numeric array or DataFrame, and None for any other `X`."""
    dtypes = set(X.dtypes.tolist()) if isinstance(X, pd.DataFrame) else {X.dtype} if type(X) is np.ndarray else {None}
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes) or X.ndim != 2 or not X.size:
        return None
    check_shape(X.shape[0], X.shape[1], "X")
    matrix = np.array(X.to_numpy(np.float64) if isinstance(X, pd.DataFrame) else X, np.float64, order="F")
    return matrix if np.isfinite(matrix).all() else None
