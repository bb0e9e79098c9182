"""False discovery rate, power and CPU time of the relevance test, beside Boruta and ipss, on one thread.

Needs `pip install Boruta ipss`. The peers run on one table per seed; their results are cached in --cache.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import get_table_stem, load_table, make_parser, measure_best_time, print_header, print_row, run_study
from relevance_peers import PEERS, load_peer_result
from relevance_tables import NOISE_TABLES, REAL_TABLES, SYNTHETIC_TABLES
from threadpoolctl import threadpool_limits

from fstrack.data import make_dataset
from fstrack.records.dataset import Column, ColumnRoles, Dataset, Schema
from fstrack.relevance import compute_q_values

FDR = 0.1
PEER_SEED_COUNT = 20
STUDY_TABLES = ["paper/wine.csv", "suite/qsar_biodeg.csv.gz", "wide/colon.csv"]


def run_fstrack(table, seed):
    """Return the selection mask and the CPU seconds."""
    is_text = (table.X.dtypes == "category").to_numpy()
    X = table.X.apply(lambda column: column.cat.codes.replace(-1, np.nan) if column.dtype == "category" else column)
    columns = tuple(Column(str(index), "text" if value else "number") for index, value in enumerate(is_text))
    schema = Schema(columns, "y", "regression" if table.y.dtype.kind == "f" else "classification")
    dataset = Dataset(np.asfortranarray(X, float), table.y, schema, np.arange(len(X)), table.groups, times=table.times)
    start_time = time.process_time()
    return compute_q_values(dataset, seed) <= FDR, time.process_time() - start_time


def count_discoveries(table, mask, seconds):
    """Return the true and false discovery counts, the false discovery proportion and `seconds`."""
    true_count, false_count = mask[: table.relevant_count].sum(), mask[table.relevant_count :].sum()
    return true_count, false_count, false_count / max(mask.sum(), 1), seconds


def print_error_rates(makers, seeds):
    print_header("table", "relevant columns", "true discoveries", "false discoveries", "false discovery rate")
    for name, make_table in makers.items():
        tables = [make_table(np.random.default_rng(seed)) for seed in seeds]
        counts = [
            count_discoveries(table, *run_fstrack(table, seed)) for table, seed in zip(tables, seeds, strict=True)
        ]
        print_row(name, tables[0].relevant_count, *np.mean(counts, axis=0)[:3])


def print_peer_comparison(makers, cache_directory):
    counts = {method: [] for method in ("fstrack", *PEERS)}
    for seed in range(PEER_SEED_COUNT):
        table = list(makers.values())[seed % len(makers)](np.random.default_rng(seed))
        counts["fstrack"].append(count_discoveries(table, *run_fstrack(table, seed)))
        for peer in PEERS:
            counts[peer].append(count_discoveries(table, *load_peer_result(cache_directory, peer, table, seed, FDR)))
    print_header("method", *makers, "true", "false", "false discovery rate", "CPU seconds")
    for method, rows in counts.items():
        true_counts, false_counts, proportions, seconds = np.transpose(rows)
        by_table = true_counts.reshape(-1, len(makers)).sum(axis=0)
        print_row(method, *by_table, true_counts.sum(), false_counts.sum(), proportions.mean(), seconds.sum())


def print_study_shares(directory):
    print_header("table", "relevance, CPU seconds", "default study, CPU seconds", "fraction")
    for name in STUDY_TABLES:
        X, y = load_table(directory, name)
        start_time = time.process_time()
        run_study(X, y)
        study_seconds = time.process_time() - start_time
        seconds = measure_best_time(partial(compute_q_values, make_dataset(X, y, ColumnRoles()), 0))
        title = f"{get_table_stem(name)} {len(X):,} × {X.shape[1]:,}"
        print_row(title, f"{seconds:.2f}", f"{study_seconds:.1f}", f"{seconds / study_seconds:.1%}")


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "fstrack-relevance-peers")
    parser.add_argument("--seeds", type=int, default=40, help="the number of seeds per table for the error rates")
    arguments = parser.parse_args()
    real_makers = {name: partial(maker, directory=arguments.data) for name, maker in REAL_TABLES.items()}
    # Without a relevant column, the false discovery rate is the fraction of tables with a discovery.
    print_error_rates(real_makers | SYNTHETIC_TABLES | NOISE_TABLES, range(arguments.seeds))
    print_peer_comparison(real_makers | SYNTHETIC_TABLES, arguments.cache)
    print_study_shares(arguments.data)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
