"""Fit and predict time of fstrack's SVM and scikit-learn's (libsvm) on one core, across the search space."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import make_parser, print_header, print_row
from scipy.stats import loguniform
from sklearn import svm as libsvm
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from fstrack import svm

# Each table's target is its last column.
TABLES = {
    "paper/wine.csv": "SVC",
    "paper/glass.csv": "SVC",
    "wide/isolet.csv.gz": "SVC",
    "wide/madelon.csv.gz": "SVC",
    "paper/whitewine.csv": "SVC",
    "paper/waveform.csv": "SVC",
    "mixed/diabetes.csv": "SVR",
    "mixed/concrete.csv": "SVR",
}
SAMPLE_COUNT = 30
# Predictions agree if they differ by less than this, in target standard deviations. Class codes differ by more.
AGREEMENT_TOLERANCE = 0.01


class Measurement(NamedTuple):
    seconds: float
    libsvm_seconds: float
    agreement_rate: float


def load_table(path: Path, estimator_name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path)
    target = table.iloc[:, -1]
    return scale(table.iloc[:, :-1]), scale(target) if estimator_name == "SVR" else pd.factorize(target, sort=True)[0]


def sample_params(
    feature_count: int, estimator_name: str, rng: np.random.Generator
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield random feature counts and hyperparameters."""
    for index in range(SAMPLE_COUNT):
        k = int(loguniform.rvs(1, feature_count + 1, random_state=rng))
        ranges = {"C": (0.03, 1000), "gamma": (0.01 / k, 30 / k)}
        if estimator_name == "SVR":
            ranges |= {"C": (0.03, 300), "epsilon": (0.01, 0.5)}
        params = {name: loguniform.rvs(*bounds, random_state=rng) for name, bounds in ranges.items()}
        yield k, params | ({"class_weight": "balanced"} if estimator_name == "SVC" and index % 2 else {})


def compare_solvers(
    X: np.ndarray, y: np.ndarray, estimator_name: str, k: int, params: dict[str, Any], rng: np.random.Generator
) -> Measurement:
    """Run both solvers on `k` random columns, with a tenth of the rows held out."""
    test, train = np.split(rng.permutation(len(X)), [len(X) // 10])
    X_subset = X[:, rng.permutation(X.shape[1])[:k]]
    X_train, y_train, X_test = X_subset[train], y[train], X_subset[test]
    start = time.process_time()
    predictions = getattr(svm, estimator_name)(**params).fit_arrays(X_train, y_train).predict_arrays(X_test)[0]
    middle = time.process_time()
    expected = getattr(libsvm, estimator_name)(**params).fit(X_train, y_train).predict(X_test)
    return Measurement(
        middle - start, time.process_time() - middle, np.mean(abs(predictions - expected) < AGREEMENT_TOLERANCE)
    )


def print_comparison(title: str, measurements: list[Measurement]) -> None:
    seconds, libsvm_seconds, agreement_rates = zip(*measurements, strict=True)
    ratio = geometric_mean(libsvm_seconds) / geometric_mean(seconds)
    print_row(
        title, f"{sum(seconds):.3f}", f"{sum(libsvm_seconds):.2f}", f"{ratio:.1f}×", f"{fmean(agreement_rates):.2%}"
    )


def main(data_directory: Path) -> None:
    rng = np.random.default_rng(0)
    for class_count in (2, 3):  # Exclude compilation from the timings.
        svm.SVC().fit(np.eye(class_count), range(class_count)).predict(np.eye(class_count))
    print_header("table", "fstrack, s", "libsvm, s", "ratio (geometric mean)", "equal predictions")
    all_measurements, large_c_measurements = [], []
    for name, estimator_name in TABLES.items():
        X, y = load_table(data_directory / name, estimator_name)
        measurements = [
            compare_solvers(X, y, estimator_name, k, params, rng)
            for k, params in sample_params(X.shape[1], estimator_name, rng)
        ]
        print_comparison(
            f"{Path(name).name.split('.')[0]}, {X.shape[0]:,} × {X.shape[1]}, {estimator_name}", measurements
        )
        all_measurements += measurements
        large_c_measurements.append(
            compare_solvers(
                X, y, estimator_name, 3, {"C": 300 if estimator_name == "SVR" else 1000, "gamma": 1 / 3}, rng
            )
        )
    print_comparison("**all**", all_measurements)
    print_comparison("largest C on 3 columns, all tables", large_c_measurements)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(make_parser(__doc__).parse_args().data)
