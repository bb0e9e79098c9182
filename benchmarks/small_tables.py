"""Default studies on small tables against an earlier checkout, each timed as a whole process.

Both sides are copied and compiled to bytecode, as an installation is. A first study, which compiles the numba kernels,
is not timed. Held-out rows are scored through `fstrack predict`.
"""

import compileall
import os
import shutil
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import FSTRACK, get_table_stem, make_parser, print_header, print_row, time_process
from sklearn.model_selection import train_test_split

TEST_FRACTION = 0.15
# The table, its target, and whether the task is classification.
TABLES = [
    ("paper/wine.csv", "class", True),
    ("paper/glass.csv", "class", True),
    ("mixed/auto_mpg.csv", "mpg", False),
    ("suite/credit_approval.csv.gz", "target", True),
    ("mixed/concrete.csv", "strength", False),
]


def install_checkout(checkout, directory):
    """Copy the package in `checkout` to `directory`, and return the environment in which Python imports it."""
    shutil.copytree(checkout / "fstrack", directory / "fstrack", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(directory, quiet=1)
    return os.environ | {"PYTHONPATH": str(directory), "NUMBA_CACHE_DIR": str(directory / "kernels")}


def measure_study(environment, train, test, target, is_classification, seed):
    """Return the `ProcessResult` of a default study on `train`, and its error or RMSE on `test`."""
    with tempfile.TemporaryDirectory() as directory:
        train.to_csv(Path(directory, "train.csv"), index=False)
        test.drop(columns=target).to_csv(Path(directory, "test.csv"), index=False)
        command = [*FSTRACK, "run", "train.csv", "--target", target, "--seed", seed]
        result = time_process(command, directory, environment)
        time_process([*FSTRACK, "predict", "test.csv", "-o", "predictions.csv"], directory, environment)
        y_pred = pd.read_csv(Path(directory, "predictions.csv"))["prediction"].to_numpy()
    y_true = test[target].to_numpy()
    return result, np.mean(y_pred != y_true) if is_classification else np.sqrt(np.mean((y_pred - y_true) ** 2))


def measure_table(environments, table, target, is_classification, seed_count):
    """Return the mean seconds, CPU seconds and held-out loss in each of `environments`."""
    measurements = []
    for seed in range(seed_count):
        strata = table[target] if is_classification else None
        train, test = train_test_split(table, test_size=TEST_FRACTION, random_state=seed, stratify=strata)
        studies = [measure_study(item, train, test, target, is_classification, seed) for item in environments]
        measurements.append([(result.seconds, result.cpu_seconds, loss) for result, loss in studies])
    return np.mean(measurements, axis=0)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--baseline", type=Path, required=True, metavar="DIRECTORY", help="a checkout of b0b8753")
    parser.add_argument("--seeds", type=int, default=1, help="the number of splits of each table")
    parser.add_argument("--tables", nargs="*", help="the names of the tables to run; all by default")
    arguments = parser.parse_args()
    print_header("table", "baseline", "now", "speed-up", "CPU", "held-out loss", "baseline", "now")
    ratios, cpu_percentages, warm_cases = [], [], set()
    with tempfile.TemporaryDirectory() as scratch:
        checkouts = {"baseline": arguments.baseline, "current": Path(__file__).resolve().parents[1]}
        environments = [install_checkout(checkout, Path(scratch, name)) for name, checkout in checkouts.items()]
        for name, target, is_classification in TABLES:
            if arguments.tables and get_table_stem(name) not in arguments.tables:
                continue
            table = pd.read_csv(arguments.data / name)
            # Each task, and text columns, may need other kernels.
            case = (is_classification, table.select_dtypes(exclude="number").empty)
            if case not in warm_cases:
                warm_cases.add(case)
                for environment in environments:
                    command = [*FSTRACK, "run", (arguments.data / name).resolve(), "--target", target, "--trials", 20]
                    time_process(command, tempfile.mkdtemp(dir=scratch), environment)
            (old_seconds, _, old_loss), (seconds, cpu_seconds, loss) = measure_table(
                environments, table, target, is_classification, arguments.seeds
            )
            ratios.append(old_seconds / seconds)
            cpu_percentages.append(100 * cpu_seconds / seconds)
            print_row(
                f"{get_table_stem(name)} {int(len(table) * (1 - TEST_FRACTION)):,} × {table.shape[1] - 1}",
                f"{old_seconds:.1f} s",
                f"{seconds:.1f} s",
                f"**{ratios[-1]:.1f}×**",
                f"{cpu_percentages[-1]:.0f}%",
                "error" if is_classification else "RMSE",
                old_loss,
                loss,
            )
    print_row(
        "geometric mean",
        "",
        "",
        f"**{geometric_mean(ratios):.1f}×**",
        f"{geometric_mean(cpu_percentages):.0f}%",
        "",
        "",
        "",
    )


if __name__ == "__main__":
    main()
