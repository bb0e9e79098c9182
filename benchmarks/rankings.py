"""Time of `TopK.fit`, including input validation, and of equivalent Python libraries, on one thread."""

import sys
from functools import partial

from common import make_synthetic_table, measure_best_time, print_header, print_row
from lightgbm import LGBMClassifier
from mrmr import mrmr_classif
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, f_classif, mutual_info_classif
from sklearn.inspection import permutation_importance
from sklearn.linear_model import RidgeClassifier, enet_path
from sklearn.preprocessing import label_binarize, scale
from skrebate import ReliefF
from threadpoolctl import threadpool_limits

from fstrack import TopK
from fstrack.selectors.forests import get_tree_count
from fstrack.selectors.linear import L1_RATIO

K = 20
SHAPES = [(200, 60), (20_000, 50), (100, 5_000)]


def compute_permutation_importance(X, y):
    forest = RandomForestClassifier(get_tree_count(*X.shape)).fit(X.to_numpy(), y)
    # permutation_importance predicts once per column, which takes minutes on a wide table, so only the fit is timed.
    return permutation_importance(forest, X.to_numpy(), y, n_repeats=1) if X.shape[1] <= 100 else forest


def compute_enet_path(X, y):
    return enet_path(scale(X), scale(label_binarize(y, classes=y.unique())), l1_ratio=L1_RATIO, alphas=60, tol=1e-3)


def fit_rfe(X, y):
    return RFE(RidgeClassifier(), n_features_to_select=1, step=max(1, X.shape[1] // 200)).fit(scale(X), y)


def fit_relieff(X, y):
    # skrebate needs minutes for more rows, so its time is for these.
    return ReliefF(n_neighbors=10).fit(X.to_numpy()[:1000], y.to_numpy()[:1000])


def fit_lightgbm(X, y):
    return LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(X, y)


REFERENCES = {
    "fscore": ("f_classif", f_classif),
    "fscore_chen_lin": ("f_classif", f_classif),
    "anova": ("f_classif", f_classif),
    "mutual_info": ("mutual_info_classif", mutual_info_classif),
    "mrmr": ("mrmr-selection", partial(mrmr_classif, K=K, n_jobs=1, show_progress=False)),
    "rf_importance": ("permutation_importance", compute_permutation_importance),
    "lasso": ("enet_path", compute_enet_path),
    "rfe": ("RFE", fit_rfe),
    "relieff": ("skrebate, on at most 1,000 rows", fit_relieff),
    "boosting_gain": ("LGBMClassifier, 60 trees", fit_lightgbm),
}


def main():
    print_header(
        "selector", "reference", *(f"{row_count:,} × {feature_count:,}" for row_count, feature_count in SHAPES)
    )
    tables = [make_synthetic_table(*shape) for shape in SHAPES]
    for selector in sys.argv[1:] or REFERENCES:
        (name, reference), cells = REFERENCES[selector], []
        for X, y in tables:
            fit_selector = partial(TopK(selector, K).fit, X, y)
            fit_selector()
            seconds, reference_seconds = measure_best_time(fit_selector), measure_best_time(partial(reference, X, y))
            speedup = reference_seconds / seconds
            cells.append(f"{1000 * seconds:,.1f} ms against {1000 * reference_seconds:,.1f}, **{speedup:.1f}×**")
        print_row(selector, name, *cells)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
