"""What the benchmarks share: tables, whole-process timing and Markdown output."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
FSTRACK = [sys.executable, "-m", "fstrack"]
POLL_SECONDS = 0.1


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, default=DATA_DIRECTORY, help="the directory of public tables")
    return parser


def load_table(directory, name, target=None):
    """Return a DataFrame, with text as categories and without identifiers, and its target."""
    from fstrack.data import load_dataset
    from fstrack.records.dataset import ColumnRoles, ReadOptions

    source = name if name.startswith("sklearn:") else directory / name
    dataset = load_dataset(source, ReadOptions(), ColumnRoles(target=target))
    columns = {
        column.name: pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), column.categories)
        if column.kind == "text"
        else values
        for column, values in zip(dataset.schema.columns, dataset.X.T, strict=True)
    }
    return pd.DataFrame(columns), pd.Series(dataset.y, name="class")


def get_table_stem(name):
    return Path(name).name.split(".")[0]


def make_synthetic_table(row_count, column_count):
    """Return three classes that depend on five columns."""
    from sklearn.datasets import make_classification

    X, y = make_classification(row_count, column_count, n_informative=5, n_classes=3, flip_y=0.05, random_state=0)
    return pd.DataFrame(X.round(4)).add_prefix("x"), pd.Series(y, name="class")


def run_study(X, y, **params):
    """Return a fitted FeatureSearchCV whose store is deleted."""
    from fstrack import FeatureSearchCV

    with tempfile.TemporaryDirectory() as directory:
        return FeatureSearchCV(tracking_uri=f"sqlite:///{directory}/mlflow.db", **params).fit(X, y)


@dataclass
class ProcessResult:
    seconds: float
    cpu_seconds: float  # of the process and its children
    megabytes: float  # peak resident memory of the process and its children together
    output: str


def time_process(command, directory, environment=None):
    """Run `command` in `directory`. Its children, such as the logging process, are sampled while it runs."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_time, peak_bytes, cpu_seconds = time.perf_counter(), 0, {}
        process = psutil.Popen(list(map(str, command)), cwd=directory, stdout=output, stderr=errors, env=environment)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(POLL_SECONDS)
                break
            with suppress(psutil.Error):
                members = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in members))
                cpu_seconds |= {member.pid: sum(member.cpu_times()[:2]) for member in members}
        seconds = time.perf_counter() - start_time
        output.seek(0)
        errors.seek(0)
        if status:
            raise subprocess.SubprocessError(f"{command} failed: {errors.read()[-2000:]}")
        return ProcessResult(seconds, sum(cpu_seconds.values()), peak_bytes / 2**20, output.read())


def measure_best_time(function, clock=time.process_time):
    """Return the shortest of up to ten calls, as many as fit in a second."""
    durations = []
    while sum(durations) < 1 and len(durations) < 10:
        start_time = clock()
        function()
        durations.append(clock() - start_time)
    return min(durations)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells):
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
