"""The numpydoc sections shared by the estimators."""

TREE_PARAMETERS = """
criterion : str
    "gini" (default), "entropy" or "log_loss" for classifiers; "squared_error" for regressors.
max_features : {"sqrt", "log2"}, int, float or None
    The number or fraction of features sampled per node. The default is all, and "sqrt" for forest classifiers.
max_depth : int, optional
    The maximum depth of a tree.
min_samples_split : int or float, default=2
    The minimum number or fraction of distinct samples required to split a node.
min_samples_leaf : int or float, default=1
    The minimum number or fraction of distinct samples in a leaf.
min_weight_fraction_leaf : float, default=0.0
    The minimum fraction of the total weight in a leaf.
random_state : int or RandomState, optional
    Seeds the sampling of rows and features."""

CLASSIFIER_PARAMETERS = """
class_weight : "balanced" or dict, optional
    Weights per class, multiplied by `sample_weight`."""

FOREST_PARAMETERS = f"""
n_estimators : int, default=100
    The number of trees.
bootstrap : bool, default=True
    Whether each tree is grown on a bootstrap sample.
max_samples : int or float, optional
    The size of each bootstrap sample, as a count or as a fraction of the total weight.
oob_score : bool, default=False
    Whether to compute the `oob_*` attributes.
permutation_importance : bool, default=False
    Whether to compute the out-of-bag permutation importances.
n_jobs : int, optional
    The number of threads. It does not affect the results.{TREE_PARAMETERS}"""

ITERATIVE_PARAMETERS = f"""
n_iterations : int, default=5
    The number of forests.
oob_selection : bool, default=False
    Whether to keep the forest with the lowest out-of-bag error instead of the last forest.{FOREST_PARAMETERS}"""

TREE_ATTRIBUTES = """
gini_importances_, feature_importances_ : ndarray of shape (n_features,)
    The weighted impurity decrease per feature, averaged over trees; and the same, normalized to sum to 1.
tree_roots_, node_columns_, node_values_, node_links_ : ndarray
    The nodes of all trees. See "Stored form" in docs/forest.md."""

FOREST_ATTRIBUTES = f"""{TREE_ATTRIBUTES}
oob_error_, oob_score_ : float
    The out-of-bag error rate and accuracy, or MSE and R².
oob_decision_function_, oob_prediction_ : ndarray
    The out-of-bag class probabilities or predictions. NaN for rows that are in every bootstrap sample.
permutation_importances_, scaled_permutation_importances_ : ndarray of shape (n_features,)
    The mean increase in a tree's out-of-bag error when a feature is permuted; and the same over its standard error."""

ITERATIVE_ATTRIBUTES = f"""{FOREST_ATTRIBUTES}
iteration_ : int
    The number of the kept forest, starting at 1.
feature_weights_ : ndarray of shape (n_features,)
    The feature sampling weights of the kept forest.
iteration_importances_, oob_errors_ : ndarray
    The normalized importances and the out-of-bag error of each forest."""


def format_docstring(summary: str, parameters: str, attributes: str) -> str:
    return f"{summary}\n\nParameters\n----------{parameters}\n\nAttributes\n----------{attributes}\n"
