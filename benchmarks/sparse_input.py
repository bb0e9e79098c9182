"""Wall time and peak memory of a default study on a wide sparse matrix, from Python and from a LIBSVM file."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import FSTRACK, print_header, print_row, time_process
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

SIGNAL_COUNT, SIGNAL_DENSITY, DENSITY = 40, 0.03, 0.001
PYTHON_STUDY = """
import json, sys
import numpy as np
from scipy import sparse
from fstrack import FeatureSearchCV

X, y = sparse.load_npz("X.npz"), np.load("y.npy")
search = FeatureSearchCV(**json.loads(sys.argv[1])).fit(X, y)
search.predict(X)
print(json.dumps({"best": {"features": search.best_features_}}))
"""


def make_sparse_table(row_count, column_count):
    """Return a matrix whose last `SIGNAL_COUNT` columns are denser than the others and decide the class."""
    rng = np.random.default_rng(0)
    signal = sparse.random_array((row_count, SIGNAL_COUNT), density=SIGNAL_DENSITY, rng=rng)
    noise = sparse.random_array((row_count, column_count - SIGNAL_COUNT), density=DENSITY, rng=rng)
    weights = rng.choice([-1, 1], SIGNAL_COUNT) * rng.uniform(0.5, 1.5, SIGNAL_COUNT)
    y = signal @ weights + rng.normal(0, 0.2, row_count) > 0
    return sparse.hstack([noise, signal], format="csr"), y.astype(int)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=100_000)
    parser.add_argument("--timeout", type=int, help="of each study, in seconds; by default there is none")
    parser.add_argument("--only", choices=["Python", "LIBSVM"])
    arguments = parser.parse_args()
    X, y = make_sparse_table(arguments.rows, arguments.columns)
    signal_names = {f"x{index}" for index in range(arguments.columns - SIGNAL_COUNT, arguments.columns)}
    timeout_options = ["--timeout", arguments.timeout] if arguments.timeout else []
    commands = {
        "Python": [sys.executable, "-c", PYTHON_STUDY, json.dumps({"timeout": arguments.timeout})],
        "LIBSVM": [*FSTRACK, "run", "table.svm", "--json", *timeout_options],
    }
    print_header("Input", "Seconds", "CPU seconds", "Peak MB", "Features", f"Of the {SIGNAL_COUNT} informative")
    for name in [arguments.only] if arguments.only else commands:
        with tempfile.TemporaryDirectory() as directory:
            if name == "Python":
                sparse.save_npz(Path(directory, "X.npz"), X, compressed=False)
                np.save(Path(directory, "y.npy"), y)
            else:
                dump_svmlight_file(X, y, str(Path(directory, "table.svm")))
            result = time_process(commands[name], directory)
        features = json.loads(result.output)["best"]["features"]
        signal_count = len(signal_names.intersection(features))
        print_row(name, result.seconds, result.cpu_seconds, round(result.megabytes), len(features), signal_count)


if __name__ == "__main__":
    main()
