"""The cost of logging a trial whose fits are negligible, and so the maximum trial rate of one coordinator.

Pass --tracking-uri and --scheduler to measure your own server and cluster; docs/cluster.md starts both.
"""

import argparse
import tempfile
import time

import numpy as np
from common import make_synthetic_table, print_header, print_row

from fstrack import FeatureSearchCV
from fstrack.artifacts.trial import render_trial_files
from fstrack.records.study import StudyLocation
from fstrack.tracking.process_writer import MlflowWriter
from fstrack.tracking.reader import find_study

TRIAL_COUNT = 200
WARM_UP_TRIAL_COUNT = 60  # these may run ahead of the writer


def measure_logging(info, trials, uri):
    """Return the milliseconds for each trial of rendering its files, and of logging it, which includes rendering."""
    start_time = time.perf_counter()
    for trial in trials:
        render_trial_files(trial, info.data)
    render_seconds = time.perf_counter() - start_time

    writer = MlflowWriter(StudyLocation(uri, "coordinator", "coordinator", None), lambda: False)
    writer.open()
    writer.start(info, {}, "")
    assert writer.run_id  # waits for the parent run
    start_time = time.perf_counter()
    for trial in trials:
        writer.log_trial(trial)
    writer.close()
    return 1000 * np.array([render_seconds, time.perf_counter() - start_time]) / len(trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracking-uri")
    parser.add_argument("--scheduler")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        uri = arguments.tracking_uri or f"sqlite:///{directory}/mlflow.db"
        options = {"tracking_uri": uri, "scheduler": arguments.scheduler, "experiment": "coordinator"}
        search = FeatureSearchCV(TRIAL_COUNT, models="svm", selectors="fscore", in_flight=8, **options)
        search.fit(*make_synthetic_table(150, 10))
        info, trials = find_study(search.run_id_, uri).read_trials()
        end_times = sorted(trial.end_time for trial in trials)[WARM_UP_TRIAL_COUNT:]
        print_header("files and figures, ms a trial", "the whole run, ms a trial", "trials a second, at 10 folds")
        print_row(*(f"{value:.1f}" for value in (*measure_logging(info, trials, uri), 1 / np.diff(end_times).mean())))


if __name__ == "__main__":
    main()
