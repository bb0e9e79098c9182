"""A default study of a large table beside plain LightGBM, with twice its time and without a timeout.

Both are scored on 200,000 further rows. Of the 50 columns, 18 carry signal.
"""

import argparse
import json
import tempfile
import time

import numpy as np
import pandas as pd
from common import FSTRACK, print_header, print_row, time_process
from sklearn.datasets import make_classification

TEST_ROW_COUNT = 200_000
COLUMN_COUNT = 50
SIGNAL_COLUMN_COUNT = 18


def make_clusters(row_count, seed):
    options = {"n_informative": 14, "n_redundant": 4, "n_clusters_per_class": 8, "flip_y": 0.08}
    return make_classification(row_count, COLUMN_COUNT, random_state=seed, **options)


def make_products(row_count, seed):
    """The log-odds are a sum of smooth terms and products, of decreasing weight."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, COLUMN_COUNT))
    terms = X[:, generator.permutation(COLUMN_COUNT)[:SIGNAL_COLUMN_COUNT]].reshape(row_count, -1, 3)
    effects = np.sin(2 * terms[..., 0]) + terms[..., 1] * terms[..., 2]
    log_odds = effects @ np.linspace(3, 1, effects.shape[1])
    return X, (log_odds + generator.logistic(size=row_count) > 0).astype(int)


TABLES = {"clusters": make_clusters, "products": make_products}


def run_lightgbm(train, test):
    from lightgbm import LGBMClassifier

    start_time = time.perf_counter()
    model = LGBMClassifier(n_estimators=300, num_leaves=127, verbose=-1).fit(train.iloc[:, :-1], train["class"])
    return time.perf_counter() - start_time, np.mean(model.predict(test.iloc[:, :-1]) != test["class"])


def print_study(title, timeout, directory):
    process = time_process(
        [*FSTRACK, "run", "train.parquet", "--json", *(["--timeout", timeout] if timeout else [])], directory
    )
    answer = json.loads(process.output)
    prediction = time_process([*FSTRACK, "predict", "test.parquet", "-o", "out.csv", "--json"], directory)
    best, error = answer["best"], json.loads(prediction.output)["metrics"]["error"]
    model = best["model"] + " on a sample" * ("model_on_sample" in answer["notice_codes"])
    cells = answer["trials"]["complete"], model, best["k"], f"{error:.4f}", f"{answer['expected']['value']:.4f}"
    print_row(title, f"{process.seconds:.0f}", *cells, f"{process.megabytes:,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--table", choices=TABLES, default="products")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["timeout", "default"])
    arguments = parser.parse_args()
    X, y = TABLES[arguments.table](arguments.rows + TEST_ROW_COUNT, arguments.seed)
    table = pd.DataFrame(X.astype(np.float32)).add_prefix("x").assign(**{"class": y})
    train, test = table[: arguments.rows], table[arguments.rows :]
    print_header("", "seconds", "trials", "model", "columns", "test error", "expected error", "peak MB")
    seconds, error = run_lightgbm(train, test)
    print_row("LightGBM", f"{seconds:.0f}", "", "", COLUMN_COUNT, f"{error:.4f}", "", "")
    with tempfile.TemporaryDirectory() as directory:
        train.to_parquet(f"{directory}/train.parquet")
        test.to_parquet(f"{directory}/test.parquet")
        if arguments.only != "default":
            print_study(f"`--timeout {2 * seconds:.0f}`", round(2 * seconds), directory)
        if arguments.only != "timeout":
            print_study("No timeout", None, directory)


if __name__ == "__main__":
    main()
