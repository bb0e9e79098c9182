"""Random forests (Breiman 2001), and extremely randomized trees (Geurts, Ernst and Wehenkel 2006)."""

from dataclasses import field
from typing import ClassVar

import numpy as np
from joblib import effective_n_jobs

from fstrack.exceptions import InputError
from fstrack.forest._base import BaseTreeEstimator, TreeClassifierMixin, TreeRegressorMixin, generate_init
from fstrack.forest._docstrings import CLASSIFIER_PARAMETERS, FOREST_ATTRIBUTES, FOREST_PARAMETERS, format_docstring
from fstrack.forest._out_of_bag import compute_permutation_importances, predict_oob_outputs
from fstrack.forest._params import make_bagging, make_tree_params, resolve_seed
from fstrack.forest._random import Bagging
from fstrack.forest._structures import RankedData, TreeParams, build_ranked_data
from fstrack.forest._training import grow_forest
from fstrack.utils.jit import to_readonly

OPTIONAL_ATTRIBUTE_PREFIXES = ("oob_", "permutation_importances_", "scaled_permutation_importances_")
OOB_PARAMETERS = ("oob_score", "permutation_importance", "oob_selection")
EXTRA_TREES_SUMMARY = "trees that try one random threshold per feature. `bootstrap` is False by default."


@generate_init
class BaseForest(BaseTreeEstimator):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    permutation_importance: bool = False
    n_jobs: int | None = None

    def _fit_trees(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> None:
        for name in OOB_PARAMETERS:
            if getattr(self, name, False) and not self.bootstrap:
                raise InputError(f"{name}=True requires out-of-bag rows; set bootstrap=True.")
        params = make_tree_params(self, *X.shape)
        bagging = make_bagging(resolve_seed(self.random_state), self.bootstrap, self.max_samples, len(X), weights)
        for name in list(vars(self)):
            if name.startswith(OPTIONAL_ATTRIBUTE_PREFIXES) and name.endswith("_"):
                delattr(self, name)
        bagging = self._grow_forest(X, build_ranked_data(X, targets, params.criterion), params, bagging)
        if self.oob_score:
            self._set_oob_attributes(X, targets, bagging)
        if self.permutation_importance:
            is_classifier = isinstance(self, TreeClassifierMixin)
            self.permutation_importances_, self.scaled_permutation_importances_ = compute_permutation_importances(
                self._get_trees(), bagging, to_readonly(X), targets, is_classifier, self._get_thread_count()
            )

    def _grow_forest(self, X: np.ndarray, data: RankedData, params: TreeParams, bagging: Bagging) -> Bagging:
        """Grow and store the trees, and return the `Bagging` that reproduces their samples."""
        self._store_forest(grow_forest(data, params, bagging, int(self.n_estimators), self._get_thread_count()))
        return bagging

    def _set_oob_attributes(self, X: np.ndarray, targets: np.ndarray, bagging: Bagging) -> None:
        outputs = predict_oob_outputs(self._get_trees(), bagging, to_readonly(X), self._get_output_count())
        self.oob_error_ = self._compute_oob_error(outputs, targets)
        if isinstance(self, TreeClassifierMixin):
            self.oob_decision_function_, self.oob_score_ = outputs, 1 - self.oob_error_
        else:
            self.oob_prediction_ = outputs[:, 0]
            oob_targets = targets[~np.isnan(self.oob_prediction_)]
            variance = float(oob_targets.var()) if len(oob_targets) else 0.0
            self.oob_score_ = 1 - self.oob_error_ / variance if variance else np.nan

    def _compute_oob_error(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        """Return the error rate or MSE over the rows whose `outputs` are not NaN, or NaN if there are none."""
        has_output = ~np.isnan(outputs[:, 0])
        if isinstance(self, TreeClassifierMixin):
            losses = outputs.argmax(axis=1) != targets
        else:
            losses = (outputs[:, 0] - targets) ** 2
        return float(losses[has_output].mean()) if has_output.any() else np.nan

    def _get_thread_count(self) -> int:
        return 1 if self.n_jobs in (None, 1) else int(effective_n_jobs(self.n_jobs))


@generate_init
class RandomForestClassifier(TreeClassifierMixin, BaseForest):
    __doc__ = format_docstring(
        "A random forest classifier.", FOREST_PARAMETERS + CLASSIFIER_PARAMETERS, FOREST_ATTRIBUTES
    )


@generate_init
class RandomForestRegressor(TreeRegressorMixin, BaseForest):
    __doc__ = format_docstring("A random forest regressor.", FOREST_PARAMETERS, FOREST_ATTRIBUTES)


@generate_init
class BaseExtraTrees(BaseForest):
    _has_random_thresholds: ClassVar[bool] = True
    bootstrap: bool = False


@generate_init
class ExtraTreesClassifier(BaseExtraTrees, TreeClassifierMixin):
    __doc__ = format_docstring(
        f"A classifier of {EXTRA_TREES_SUMMARY}", FOREST_PARAMETERS + CLASSIFIER_PARAMETERS, FOREST_ATTRIBUTES
    )


@generate_init
class ExtraTreesRegressor(BaseExtraTrees, TreeRegressorMixin):
    __doc__ = format_docstring(f"A regressor of {EXTRA_TREES_SUMMARY}", FOREST_PARAMETERS, FOREST_ATTRIBUTES)
