"""The coverage of 90% prediction intervals on held-out rows of the suite's regression tables."""

import numpy as np
from common import make_parser, print_header, print_row, run_study
from suite import split_table

TABLES = ("airfoil", "communities_crime", "abalone", "cpu_act", "bike_sharing", "california_housing")
SECONDS = 10


def main():
    directory = make_parser(__doc__).parse_args().data
    print_header("table", "held-out rows", "coverage", "mean error of the widest third over the narrowest third's")
    for name in TABLES:
        train, test = split_table(directory, name, 0)
        search, y = run_study(train, "target", task="regression", timeout=SECONDS), test["target"].to_numpy()
        lower, upper = search.predict_interval(test, 0.9).T
        narrow, _, wide = np.array_split(np.abs(y - search.predict(test))[np.argsort(upper - lower)], 3)
        coverage = np.mean((lower <= y) & (y <= upper))
        print_row(name, f"{len(y):,}", f"{coverage:.1%}", f"{wide.mean() / narrow.mean():.1f}")


if __name__ == "__main__":
    main()
