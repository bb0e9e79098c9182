"""A whole study against the same trials in the scripts of baselines.py, each timed as a whole process."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import FSTRACK, get_table_stem, load_table, make_parser, print_header, print_row, time_process

import fstrack

OPTIONS = "--sampler random --groups none --selectors fscore,anova,mutual_info,rf_gini --models cart,svm,rf --json"
# The scripts build no ensemble and compress no feature.
CONFIG = 'pick = "best"\n[space.svm]\ncompress_tails = false\n[space.rf]\nn_estimators = 200\n'
BASELINES = {"typical": ["typical"], "expert": ["expert"], "expert --intelex": ["expert", "--intelex"]}
# The table, the rows and columns taken from it, and the trials.
CASES = [
    ("wide/isolet.csv.gz", 200, 60, 100),
    ("raw/Dry_Bean_Dataset.xlsx", 850, 16, 60),
    ("paper/waveform40.csv.gz", 4600, 40, 15),
]


def load_subset(directory, name, rows, columns):
    X, y = load_table(directory, name)
    if y.nunique() > 10:
        X, y = X[y < 4].iloc[:, :: X.shape[1] // columns], y[y < 4]
    return pd.concat([X.iloc[:, :columns], y], axis=1).sample(rows, random_state=0)


def read_trials(directory, feature_count):
    """The study's trials as the scripts take them, and their errors."""
    study = fstrack.load_study(tracking_uri=f"sqlite:///{directory}/mlflow.db")
    trials = []
    for trial in study.to_optuna().trials:
        params = dict(trial.params)
        selector, k, model = (params.pop(name) for name in ("selector", "k", "model"))
        params = {name.partition(".")[2]: value for name, value in params.items()}
        trials.append(
            {"selector": "anova" if k == feature_count else selector, "k": k, "model": model, "params": params}
        )
    return trials, study.trials["error"].to_numpy()


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--against", nargs="*", choices=BASELINES, default=list(BASELINES))
    arguments = parser.parse_args()
    print_header("table", "trials", "fstrack", *arguments.against)
    ratios = []
    for name, rows, columns, trial_count in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            data, trials_path = Path(scratch, "table.csv"), Path(scratch, "trials.json")
            load_subset(arguments.data, name, rows, columns).to_csv(data, index=False)
            (config := Path(scratch, "study.toml")).write_text(CONFIG)
            command = [*FSTRACK, "run", data, "--config", config, *OPTIONS.split(), "--trials"]
            # The first run after installing compiles the kernels, once.
            time_process([*command, 12], tempfile.mkdtemp(dir=scratch))
            fstrack_result = time_process([*command, trial_count], scratch)
            trials, errors = read_trials(scratch, columns)
            trials_path.write_text(json.dumps(trials))
            cells = []
            for baseline in arguments.against:
                kind, *flags = BASELINES[baseline]
                directory = tempfile.mkdtemp(dir=scratch)
                baseline_result = time_process(
                    [
                        sys.executable,
                        Path(__file__).with_name("baselines.py"),
                        kind,
                        data,
                        trials_path,
                        directory,
                        *flags,
                    ],
                    directory,
                )
                baseline_errors = json.loads(baseline_result.output.splitlines()[-1])
                ratios.append(baseline_result.seconds / fstrack_result.seconds)
                cells.append(
                    f"{baseline_result.seconds:.1f} s, **{ratios[-1]:.1f}×**, error {np.mean(baseline_errors):.3f}"
                )
            shape = f"{get_table_stem(name)} {rows:,} × {columns}"
            print_row(shape, trial_count, f"{fstrack_result.seconds:.1f} s, error {errors.mean():.3f}", *cells)
    by_baseline = np.reshape(ratios, (len(CASES), -1)).T
    print_row("geometric mean", "", "", *(f"**{geometric_mean(values):.1f}×**" for values in by_baseline))


if __name__ == "__main__":
    main()
