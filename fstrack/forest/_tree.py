"""Decision trees (CART)."""

import numpy as np

from fstrack.forest._base import BaseTreeEstimator, TreeClassifierMixin, TreeRegressorMixin, generate_init
from fstrack.forest._docstrings import CLASSIFIER_PARAMETERS, TREE_ATTRIBUTES, TREE_PARAMETERS, format_docstring
from fstrack.forest._params import make_bagging, make_tree_params, resolve_seed
from fstrack.forest._structures import build_ranked_data
from fstrack.forest._training import grow_forest


@generate_init
class BaseDecisionTree(BaseTreeEstimator):
    max_features: str | float | None = None

    def _fit_trees(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> None:
        params = make_tree_params(self, *X.shape)
        bagging = make_bagging(resolve_seed(self.random_state), False, None, len(X), weights)
        data = build_ranked_data(X, targets, params.criterion)
        self._store_forest(grow_forest(data, params, bagging, n_trees=1, n_threads=1))


@generate_init
class DecisionTreeClassifier(BaseDecisionTree, TreeClassifierMixin):
    __doc__ = format_docstring(
        "A classification tree whose splits equal scikit-learn's, up to ties.",
        TREE_PARAMETERS + CLASSIFIER_PARAMETERS,
        TREE_ATTRIBUTES,
    )


@generate_init
class DecisionTreeRegressor(BaseDecisionTree, TreeRegressorMixin):
    __doc__ = format_docstring(
        "A regression tree whose splits equal scikit-learn's, up to ties.", TREE_PARAMETERS, TREE_ATTRIBUTES
    )
