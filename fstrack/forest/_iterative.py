"""Iterative random forests (Basu, Kumbier, Brown & Yu 2018)."""

from collections import Counter, defaultdict
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, validate_params
from sklearn.utils.validation import check_consistent_length, column_or_1d

from fstrack.exceptions import InputError
from fstrack.forest._base import TreeClassifierMixin, TreeRegressorMixin, generate_init, normalize_sum
from fstrack.forest._docstrings import (
    CLASSIFIER_PARAMETERS,
    ITERATIVE_ATTRIBUTES,
    ITERATIVE_PARAMETERS,
    format_docstring,
)
from fstrack.forest._forest import BaseForest
from fstrack.forest._interactions import ScoredInteraction, score_interactions
from fstrack.forest._intersection_trees import IntersectionTreeParams, LabeledData, find_common_itemsets
from fstrack.forest._itemsets import Itemset
from fstrack.forest._out_of_bag import predict_oob_outputs
from fstrack.forest._parallel import map_in_threads, split_range
from fstrack.forest._params import POSITIVE_INTEGER, SEED_RANGE, apply_feature_weights, make_bagging, make_tree_params
from fstrack.forest._random import Bagging
from fstrack.forest._structures import RankedData, TreeParams, build_ranked_data
from fstrack.forest._training import grow_forest
from fstrack.utils.jit import to_readonly

SCORE_COLUMNS = ("stability", "prevalence", "contrast", "precision")
_FINITE_NUMBER = Interval(Real, None, None, closed="neither")
_INTERACTION_CONSTRAINTS = {
    "depth": [Interval(Integral, 2, None, closed="left")],
    **{name: [POSITIVE_INTEGER] for name in ("n_bootstraps", "n_estimators", "n_intersection_trees", "n_children")},
    **{name: [_FINITE_NUMBER] for name in ("min_stability", "min_contrast", "min_precision_gain")},
}


@generate_init
class BaseIterativeForest(BaseForest):
    n_iterations: int = 5
    oob_selection: bool = False

    def _grow_forest(self, X: np.ndarray, data: RankedData, params: TreeParams, bagging: Bagging) -> Bagging:
        weights = normalize_sum(np.ones(X.shape[1]))
        importances, errors = [], []
        for iteration in range(1, self.n_iterations + 1):
            iteration_params = _make_iteration_params(iteration, params, weights)
            forest = grow_forest(data, iteration_params, bagging, int(self.n_estimators), self._get_thread_count())
            if self.oob_selection or self.oob_score:
                outputs = predict_oob_outputs(forest.trees, bagging, to_readonly(X), self._get_output_count())
                errors.append(self._compute_oob_error(outputs, data.targets))
            if not (self.oob_selection and any(error < errors[-1] for error in errors)):
                self._store_forest(forest)
                self.iteration_, self.feature_weights_, self.bag_seed_ = iteration, weights, bagging.seed
            weights = normalize_sum(forest.importances)
            importances.append(weights)
            if not weights.any():
                break
            bagging = bagging._replace(seed=bagging.seed + SEED_RANGE)  # distinct from every valid random_state
        self.iteration_importances_, self.n_samples_fit_ = np.array(importances), len(X)
        if errors:
            self.oob_errors_ = np.array(errors)
        return bagging._replace(seed=self.bag_seed_)

    @validate_params(_INTERACTION_CONSTRAINTS, prefer_skip_nested_validation=True)
    def interactions(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        target_class: Any = None,
        n_bootstraps: int = 20,
        n_estimators: int = 30,
        n_intersection_trees: int = 500,
        depth: int = 5,
        n_children: int = 2,
        min_stability: float = 0.5,
        min_contrast: float = 0.05,
        min_precision_gain: float = 0.02,
    ) -> pd.DataFrame:
        """Find stable sets of signed features that jointly predict a class.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The arguments of `fit`, in the same row order.
        target_class : optional
            By default the second of two classes, each of three or more classes, or "high" (`y` above its median).
        n_bootstraps, n_estimators : int, default=20, 30
            The number of bootstrap samples, and of trees grown on each.
        n_intersection_trees, depth, n_children : int, default=500, 5, 2
            The number, depth and branching factor of the random intersection trees.
        min_stability : float, default=0.5
            The minimum fraction of bootstrap samples in which a set is recorded.
        min_contrast : float, default=0.05
            The minimum difference between the prevalence of a set in `target_class` and in the other classes.
        min_precision_gain : float, default=0.02
            The margin by which the precision of a set must exceed that of each subset with one item fewer.

        Returns
        -------
        DataFrame
            One row per set, by decreasing contrast, with the columns `features`, `signs` ("+" above a threshold, "-"
            below), `stability`, `prevalence`, `contrast`, `precision` and `target_class`.
        """
        data, targets, weights = self._validate_training_data(X, y, sample_weight)
        target_indices = self._resolve_target_indices(target_class)
        intersection_params = IntersectionTreeParams(n_intersection_trees, depth, n_children)
        params = _make_iteration_params(self.iteration_, make_tree_params(self, *data.X.shape), self.feature_weights_)

        def search_bootstrap_sample(batch: slice) -> list[tuple[int, Itemset]]:
            rng = np.random.default_rng([self.bag_seed_, batch.start])
            rows = _draw_stratified_bootstrap(data.class_indices, rng)
            sample = LabeledData(to_readonly(data.X[rows]), data.class_indices[rows], data.median)
            bagging = self._make_bagging(int(rng.integers(SEED_RANGE)), None if weights is None else weights[rows])
            ranked_sample = build_ranked_data(sample.X, targets[rows], params.criterion)
            forest = grow_forest(ranked_sample, params, bagging, int(n_estimators), n_threads=1)
            return find_common_itemsets(forest.trees, sample, target_indices, intersection_params, rng)

        batches = split_range(n_bootstraps, n_bootstraps)
        records = chain.from_iterable(map_in_threads(search_bootstrap_sample, batches, self._get_thread_count()))
        stabilities: dict[int, dict[Itemset, float]] = defaultdict(dict)
        for (target_index, itemset), count in Counter(records).items():
            if count / n_bootstraps >= min_stability:
                stabilities[target_index][itemset] = count / n_bootstraps
        trees, bagging = self._get_trees(), self._make_bagging(self.bag_seed_, weights)
        results = [
            result
            for target_index in stabilities
            for result in score_interactions(trees, bagging, data, target_index, stabilities[target_index])
            if result.contrast >= min_contrast and result.precision_gain > min_precision_gain
        ]
        results.sort(key=lambda result: (-result.contrast, result.target_index, result.itemset))
        return self._to_frame(results)

    def _validate_training_data(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[LabeledData, np.ndarray, np.ndarray | None]:
        X_array, y_array = to_readonly(self._validate_features(X)), column_or_1d(y)
        check_consistent_length(X_array, y_array)
        if not self.bootstrap:
            raise InputError("interactions requires out-of-bag rows; fit with bootstrap=True.")
        if len(X_array) != self.n_samples_fit_:
            raise InputError(f"X must have the {self.n_samples_fit_} rows passed to fit; got {len(X_array)}.")
        is_classifier = isinstance(self, TreeClassifierMixin)
        if is_classifier and not np.array_equal(classes := np.unique(y_array), self.classes_):
            raise InputError(f"y must have the classes passed to fit, {self.classes_}; got {classes}.")
        targets, weights = self._encode_targets(y_array, self._validate_sample_weight(sample_weight, X_array))
        median = np.nan if is_classifier else float(np.median(targets))
        class_indices = (targets if is_classifier else targets > median).astype(np.int64)
        return LabeledData(X_array, class_indices, median), targets, weights

    def _make_bagging(self, seed: int, weights: np.ndarray | None) -> Bagging:
        return make_bagging(seed, self.bootstrap, self.max_samples, self.n_samples_fit_, weights)

    def _get_class_labels(self) -> list[Any]:
        return self.classes_.tolist() if isinstance(self, TreeClassifierMixin) else ["low", "high"]

    def _resolve_target_indices(self, target_class: Any) -> list[int]:
        labels = self._get_class_labels()
        if target_class is None:
            return [1] if len(labels) == 2 else list(range(len(labels)))
        if target_class not in labels:
            raise InputError(f"target_class must be None or one of {labels}; got {target_class!r}.")
        return [labels.index(target_class)]

    def _to_frame(self, results: list[ScoredInteraction]) -> pd.DataFrame:
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        rows = [
            (
                tuple(names[item // 2] for item in result.itemset),
                tuple("-+"[item % 2] for item in result.itemset),
                *(getattr(result, column) for column in SCORE_COLUMNS),
                self._get_class_labels()[result.target_index],
            )
            for result in results
        ]
        frame = pd.DataFrame(rows, columns=["features", "signs", *SCORE_COLUMNS, "target_class"])
        return frame.astype(dict.fromkeys(SCORE_COLUMNS, float))


def _make_iteration_params(iteration: int, params: TreeParams, feature_weights: np.ndarray) -> TreeParams:
    """Apply `feature_weights` from the second iteration on. The first forest is a standard random forest."""
    return params if iteration == 1 else apply_feature_weights(params, feature_weights)


def _draw_stratified_bootstrap(class_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    strata = [np.flatnonzero(class_indices == class_index) for class_index in np.unique(class_indices)]
    return np.concatenate([rng.choice(rows, len(rows)) for rows in strata])


@generate_init
class IterativeRandomForestClassifier(TreeClassifierMixin, BaseIterativeForest):
    __doc__ = format_docstring(
        "A sequence of forest classifiers, each sampling features by the importances of its predecessor.",
        ITERATIVE_PARAMETERS + CLASSIFIER_PARAMETERS,
        ITERATIVE_ATTRIBUTES,
    )


@generate_init
class IterativeRandomForestRegressor(TreeRegressorMixin, BaseIterativeForest):
    __doc__ = format_docstring(
        "A sequence of forest regressors, each sampling features by the importances of its predecessor.",
        ITERATIVE_PARAMETERS,
        ITERATIVE_ATTRIBUTES,
    )
