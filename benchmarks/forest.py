"""Benchmark fstrack's forest against scikit-learn and scikit-learn-intelex, and print Markdown tables.

Each forest is fitted on 80% of a table and predicts the rest, with default parameters and one thread. Times are CPU
seconds, the minimum over repeated runs. All libraries use the same number of trees.
"""

import time
import tracemalloc
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import make_parser, measure_best_time, print_header, print_row
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from fstrack.forest import IterativeRandomForestClassifier, RandomForestClassifier

LIBRARIES = {"fstrack": "fstrack.forest", "scikit-learn": "sklearn.ensemble", "intelex": "sklearnex.ensemble"}
MEDIUM_SIZES = range(2_000, 20_001)


class Case(NamedTuple):
    name: str
    table: tuple[np.ndarray, np.ndarray]
    is_regression: bool = False
    n_trees: int = 200


class Measurement(NamedTuple):
    seconds: float
    error: float


def read_table(path: Path, row_count: int | None = None, header_row: int | None = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return X and y (the last column), with text factorized and missing values set to -1."""
    table = pd.read_csv(path, nrows=row_count, header=header_row)
    for column in table.select_dtypes(exclude="number"):
        table[column] = pd.factorize(table[column])[0]
    values = table.fillna(-1).to_numpy(float)
    return values[:, :-1], values[:, -1]


def make_word_counts(n_samples: int, n_words: int) -> tuple[np.ndarray, np.ndarray]:
    """Return sparse Poisson counts whose rates depend on one of four topics."""
    rng = np.random.default_rng(0)
    topics = rng.integers(4, size=n_samples)
    rates = rng.gamma(0.5, 0.15, n_words) * rng.gamma(4, 0.25, (4, n_words))
    return rng.poisson(rates[topics]).astype(float), topics


def make_continuous_data(n_samples: int, n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(n_samples, 20, n_informative=10, n_classes=n_classes, random_state=0)


def iterate_cases(data: Path) -> Iterator[Case]:
    for name in "wine", "glass", "waveform", "whitewine":
        yield Case(name, read_table(data / "paper" / f"{name}.csv"))
    yield Case("mammography", read_table(data / "mixed/mammography.csv", header_row=None))
    yield Case("adult", read_table(data / "mixed/adult.csv.gz", row_count=20_000))
    yield Case("continuous", make_continuous_data(10_000), n_trees=100)
    yield Case("30 classes", make_continuous_data(5_000, n_classes=30), n_trees=100)
    yield Case("word counts", make_word_counts(4_000, 500), n_trees=100)
    yield Case("word counts, more rows", make_word_counts(16_000, 500), n_trees=100)
    yield Case("digits", load_digits(return_X_y=True))
    for name in "madelon.csv.gz", "isolet.csv.gz", "colon.csv", "leukemia.csv.gz", "prostate_ge.csv.gz":
        yield Case(name.split(".")[0], read_table(data / "wide" / name))
    yield Case("diabetes, regression", read_table(data / "mixed/diabetes.csv", row_count=200), is_regression=True)
    yield Case("concrete, regression", read_table(data / "mixed/concrete.csv"), is_regression=True)
    yield Case("whitewine, regression", read_table(data / "paper/whitewine.csv"), is_regression=True)
    yield Case("ames, regression", read_table(data / "mixed/ames_housing.csv"), is_regression=True, n_trees=100)
    yield Case("friedman, regression", make_friedman1(10_000, noise=1, random_state=0), is_regression=True, n_trees=50)
    yield Case("continuous, large", make_continuous_data(200_000), n_trees=20)


def run_case(module: str, case: Case) -> Measurement:
    forest = getattr(import_module(module), "RandomForestRegressor" if case.is_regression else "RandomForestClassifier")
    X, X_test, y, y_test = train_test_split(*case.table, test_size=0.2, random_state=0)
    forest(1, n_jobs=1).fit(X, y).predict(X_test)  # compiling and loading are not timed
    model, predictions = forest(case.n_trees, n_jobs=1, random_state=0), []
    seconds = measure_best_time(lambda: predictions.append(model.fit(X, y).predict(X_test)))
    error = (
        np.sqrt(np.mean((predictions[0] - y_test) ** 2)) if case.is_regression else np.mean(predictions[0] != y_test)
    )
    return Measurement(seconds, float(error))


def compare_libraries(cases: list[Case]) -> None:
    reference_libraries = list(LIBRARIES)[1:]
    print_header(
        "table", "shape", "trees", "fstrack s", *(f"× {name}" for name in reference_libraries), "error or RMSE of each"
    )
    medium_size_ratios = []
    for case in cases:
        runs = [run_case(module, case) for module in LIBRARIES.values()]
        ratios = [other.seconds / runs[0].seconds for other in runs[1:]]
        shape, errors = "{:,} × {:,}".format(*case.table[0].shape), ", ".join(f"{run.error:.3g}" for run in runs)
        print_row(case.name, shape, case.n_trees, f"{runs[0].seconds:.3g}", *(f"{x:.1f}" for x in ratios), errors)
        if len(case.table[0]) in MEDIUM_SIZES:
            medium_size_ratios.append(ratios)
    if medium_size_ratios:
        means = (f"{geometric_mean(column):.1f}" for column in zip(*medium_size_ratios, strict=True))
        print_row("geometric mean, 2,000–20,000 rows", "", "", "", *means, "")


def measure_scaling() -> None:
    print_header("rows × 20 columns", "fit of 200 trees, s", "peak allocated, MB", "stored forest, MB")
    for row_count in 2_000, 20_000, 200_000:
        X, y = make_continuous_data(row_count)
        tracemalloc.start()
        start = time.process_time()
        model = RandomForestClassifier(200, random_state=0).fit(X, y)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        stored = sum(getattr(value, "nbytes", 0) for value in vars(model).values())
        print_row(f"{row_count:,}", f"{seconds:.3g}", f"{peak / 1e6:.0f}", f"{stored / 1e6:.0f}")


def measure_operations(data: Path) -> None:
    X, y = read_table(data / "paper/waveform.csv")
    iterative = IterativeRandomForestClassifier(200, random_state=0).fit(X, y)
    operations = {
        "fit, one thread": lambda: RandomForestClassifier(200).fit(X, y),
        "fit, two threads": lambda: RandomForestClassifier(200, n_jobs=2).fit(X, y),
        "fit with permutation importance": lambda: RandomForestClassifier(200, permutation_importance=True).fit(X, y),
        "iterative fit": lambda: iterative.fit(X, y),
        "interactions": lambda: iterative.interactions(X, y),
    }
    print_header("waveform, 200 trees", "wall-clock s")
    for name, operation in operations.items():
        operation()
        print_row(name, f"{measure_best_time(operation, time.perf_counter):.3g}")


def main() -> None:
    arguments = make_parser(__doc__)
    arguments.add_argument("--only", default="", help="compare only the tables whose name contains this text")
    options = arguments.parse_args()
    with threadpool_limits(1):
        compare_libraries([case for case in iterate_cases(options.data) if options.only in case.name])
        if not options.only:
            measure_scaling()
            measure_operations(options.data)


if __name__ == "__main__":
    main()
