"""How a study's time and memory grow with ten times the rows, columns or trials."""

import tempfile

import numpy as np
import pandas as pd
from common import FSTRACK, make_synthetic_table, print_header, print_row, time_process

import fstrack

SPACE = ["--models", "cart,linear,rf", "--selectors", "fscore,cmim,rf_importance", "--sampler", "random", "--k", "1:20"]
SHAPES = [(2_000, 30), (20_000, 30), (200_000, 30), (100, 200), (100, 2_000), (100, 20_000)]
WINDOW = 100


def time_study(shape, options, directory):
    pd.concat(make_synthetic_table(*shape), axis=1).to_parquet(f"{directory}/table.parquet")
    return time_process([*FSTRACK, "run", "table.parquet", *options], directory)


def measure_table_sizes():
    print_header("rows × columns", "10 trials of 3 folds, s", "peak MB")
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as directory:
            process = time_study(shape, [*SPACE, "--trials", 10, "--folds", 3], directory)
        print_row("{:,} × {:,}".format(*shape), f"{process.seconds:.1f}", f"{process.megabytes:,.0f}")


def measure_trial_counts():
    import mlflow

    print_header("trials", "s", "peak MB", f"ms a trial over the last {WINDOW}")
    for trials in (200, 2_000):
        with tempfile.TemporaryDirectory() as directory:
            process = time_study((200, 60), ["--models", "svm", "--trials", trials], directory)
            uri = f"sqlite:///{directory}/mlflow.db"
            run_ids = fstrack.load_study(tracking_uri=uri).trials.run_id[-WINDOW:]
            start_times = [mlflow.MlflowClient(uri).get_run(run).info.start_time for run in run_ids]
        print_row(
            f"{trials:,}", f"{process.seconds:.1f}", f"{process.megabytes:,.0f}", f"{np.diff(start_times).mean():.0f}"
        )


if __name__ == "__main__":
    measure_table_sizes()
    measure_trial_counts()
