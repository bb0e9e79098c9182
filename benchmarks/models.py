"""The CPU time of one fold's fit and prediction: `linear` and `knn` against scikit-learn's defaults, on one thread."""

import argparse
import warnings
from functools import partial

import numpy as np
from common import measure_best_time, print_header, print_row
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from fstrack.models import MODELS, Problem
from fstrack.serving.estimator import fit_estimator

# Rows, columns and classes.
SHAPES = {
    "small": [(178, 13, 3), (300, 30, 2), (1000, 20, 2)],
    "medium": [(100, 20_000, 2), (20_000, 16, 26)],
    "large": [(1_000_000, 50, 2)],
}
MAX_TEST_ROWS = 200  # the time of knn is proportional to it


def make_fold(row_count, column_count, class_count):
    X, y = make_classification(row_count, column_count, n_informative=10, n_classes=class_count, random_state=0)
    X, test_count = scale(X, copy=False), min(row_count // 10, MAX_TEST_ROWS)
    return np.asfortranarray(X[test_count:]), y[test_count:], np.asfortranarray(X[:test_count])


def run_fold(build, X, y, X_test, class_count):
    return fit_estimator(build, X, y, class_count).predict_outputs(X_test)


def compare_models(shape):
    X, labels, X_test = make_fold(*shape)
    for title, name, reference, y, class_count, params in [
        ("logistic", "linear", LogisticRegression, labels, shape[2], {}),
        ("logistic, alpha=0.001", "linear", LogisticRegression, labels, shape[2], {"alpha": 1e-3}),
        ("ridge", "linear", Ridge, labels + X[:, 0], 0, {}),
        ("knn", "knn", KNeighborsClassifier, labels, shape[2], {"n_neighbors": 15, "algorithm": "brute"}),
    ]:
        build_lean = partial(MODELS.get(name).build_estimator, Problem(*X.shape, class_count), params, 0)
        seconds, reference_seconds = (
            measure_best_time(partial(run_fold, build, X, y, X_test, class_count))
            for build in (build_lean, partial(reference, **params))
        )
        table = "{:,} × {:,}, {} classes".format(*shape)
        print_row(table, title, 1e3 * seconds, 1e3 * reference_seconds, f"{reference_seconds / seconds:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    sizes = parser.parse_args().sizes
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_header("Table", "Model", "fstrack (ms)", "scikit-learn (ms)", "Speedup")
    with threadpool_limits(1):
        for size in sizes:
            for shape in SHAPES[size]:
                compare_models(shape)


if __name__ == "__main__":
    main()
