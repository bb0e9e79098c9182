"""False alarms of `compare_studies` between seeds, and the error and bias of a warm start."""

import tempfile
from functools import partial
from itertools import combinations
from statistics import geometric_mean

import numpy as np
from common import make_parser, print_header, print_row
from sklearn.model_selection import KFold
from suite import split_table

from fstrack import FeatureSearchCV, compare_studies

TABLES = ("credit_approval", "ilpd", "qsar_biodeg", "cmc", "yeast")
SEED_COUNT = 4
COLD_TRIAL_COUNT = 45
EARLIER_FRACTION = 0.75  # of the refreshed table's rows


def fit_study(uri, rows, trial_count, **params):
    return FeatureSearchCV(trial_count, tracking_uri=uri, metric="error", **params).fit(rows, "target")


def print_false_alarms(directory, uri):
    print_header("table", "pairs of seeds", "called different on the same folds", "on held-out rows")
    for name in TABLES:
        train, test = split_table(directory, name, 0)
        folds = KFold(5, shuffle=True, random_state=0)
        names = [fit_study(uri, train, 30, cv=folds, random_state=seed).study_name_ for seed in range(SEED_COUNT)]
        pairs = list(combinations(names, 2))
        alarms = [
            sum(compare_studies(*pair, data, tracking_uri=uri).better is not None for pair in pairs)
            for data in (None, test)
        ]
        print_row(name, len(pairs), *alarms)


def print_warm_start(directory, uri):
    titles = ["cold", "warm, a third of the trials", "cold, a third"]
    print_header("table", *(f"test error: {title}" for title in titles), "expected − test: cold", "warm")
    results = []
    for name in TABLES:
        train, test = split_table(directory, name, 1)
        earlier_rows = train[: int(EARLIER_FRACTION * len(train))].drop(columns=train.columns[0])
        earlier, fit_refreshed = fit_study(uri, earlier_rows, COLD_TRIAL_COUNT), partial(fit_study, uri, train)
        searches = [
            fit_refreshed(COLD_TRIAL_COUNT),
            fit_refreshed(COLD_TRIAL_COUNT // 3, warm_start=earlier.study_name_),
            fit_refreshed(COLD_TRIAL_COUNT // 3),
        ]
        errors = [1 - search.score(test, test["target"]) for search in searches]
        results.append([*errors, *(searches[index].expected_score_ - errors[index] for index in (0, 1))])
        print_row(name, *(f"{value:.3f}" for value in results[-1]))
    print_row("mean", *(f"{value:.3f}" for value in np.mean(results, axis=0)))
    print(f"\nWarm over cold test error: {geometric_mean(row[1] / row[0] for row in results):.3f}")


def main():
    directory = make_parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        print_false_alarms(directory, f"sqlite:///{scratch}/mlflow.db")
        print_warm_start(directory, f"sqlite:///{scratch}/mlflow.db")


if __name__ == "__main__":
    main()
