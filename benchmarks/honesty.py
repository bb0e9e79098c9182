"""Compare the expected score with the true one: on noise, held-out rows, new entities and the next period."""

from pathlib import Path

import numpy as np
import pandas as pd
from common import load_table, make_parser, print_header, print_row, run_study
from sklearn.metrics import mean_squared_error, zero_one_loss

SEED_COUNT = 20
NOISE_SHAPE = (80, 300)
TABLES = {
    "paper/glass.csv": None,
    "paper/wine.csv": None,
    "raw/Heart.csv": None,
    "raw/bankloan.xls": None,
    "mixed/titanic.csv": "Survived",
    "wide/colon.csv": None,
}
SPLIT_COUNT = 4
ENTITY_COUNT, NEW_ENTITY_COUNT = 60, 2_000
DAY_COUNT, NEXT_DAY_COUNT = 500, 100
LOSSES = {"error": zero_one_loss, "mse": mean_squared_error}


def make_entity_table(kind, rng):
    """Return X, y and a mask of the training rows. The other rows belong to new entities."""
    entity_count = ENTITY_COUNT + NEW_ENTITY_COUNT
    sizes = rng.integers(2, 15, entity_count) if kind == "unequal sizes, any name" else 5
    entities = rng.permutation(np.repeat(np.arange(entity_count), sizes))
    profiles, effects = rng.normal(size=(entity_count, 10)), rng.normal(size=entity_count)[entities]
    X = pd.DataFrame(profiles[entities] + 0.2 * rng.normal(size=(len(entities), 10))).add_prefix("x")
    if kind == "random labels":
        X["patient_id"], y = entities, effects > 0
    elif kind == "unequal sizes, any name":
        X["tag"], y = [f"t{entity}" for entity in entities], profiles[entities, 0] + effects > 0
    else:
        X["x10"], y = 1_000 + 17 * entities, X["x0"] + effects + 0.3 * rng.normal(size=len(entities))
    return X, np.asarray(y), entities < ENTITY_COUNT


def make_drifting_table(kind, rng):
    """Return X, y and a mask of the training rows, in random order. The other rows are the next period."""
    store_count = 4 if kind == "panel of stores" else 1
    days, stores = np.divmod(rng.permutation((DAY_COUNT + NEXT_DAY_COUNT) * store_count), store_count)
    X = pd.DataFrame(rng.normal(size=(len(days), 5))).add_prefix("x")
    X["date"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")
    noise, walk = rng.normal(size=len(days)), rng.normal(size=days.max() + 1).cumsum()[days]
    if kind == "random walk":
        y = walk + X["x0"] + noise
    elif kind == "trend and season":
        y = days / 50 + 4 * np.sin(days / 30 + rng.uniform(0, 2 * np.pi)) + X["x0"] + noise
    elif kind == "rotating class boundary":
        y = X["x0"] * np.cos(days / 150) + X["x1"] * np.sin(days / 150) + 0.3 * noise > 0
    else:
        X["store"] = [f"s{store}" for store in stores]
        y = walk + 5 * rng.normal(size=store_count)[stores] + X["x0"] + noise
    return X, np.asarray(y), days < DAY_COUNT


def run_seeds(make_table, kind, seed_count):
    """Return, for each seed, the expected score with its interval and the final model's score on the other rows."""
    results = []
    for seed in range(seed_count):
        X, y, is_training = make_table(kind, np.random.default_rng(seed))
        search = run_study(X[is_training], y[is_training], random_state=seed)
        truth = LOSSES[search.answer_.metric](y[~is_training], search.predict(X[~is_training]))
        expected = search.answer_.expected
        results.append((expected.value, expected.low, expected.high, truth))
    return pd.DataFrame(results, columns=["expected", "low", "high", "truth"])


def run_noise_benchmark(arguments):
    answers = []
    for seed in range(arguments.seeds):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(NOISE_SHAPE[0]) % 2)
        answers.append(run_study(rng.normal(size=NOISE_SHAPE), y, random_state=seed).answer_)
    print_header(
        "studies on noise", "best CV error", "expected error", "intervals that cover 0.5", "said to have no signal"
    )
    print_row(
        len(answers),
        float(np.mean([answer.best.value for answer in answers])),
        float(np.mean([answer.expected.value for answer in answers])),
        sum(answer.expected.low <= 0.5 <= answer.expected.high for answer in answers),
        sum(not answer.signal for answer in answers),
    )


def run_tables_benchmark(arguments):
    print_header("table", "best CV error", "expected error", "test error", "expected − test")
    means = []
    for name, target in TABLES.items():
        X, y = load_table(arguments.data, name, target)
        answers = [run_study(X, y, test_size=0.4, random_state=seed).answer_ for seed in range(SPLIT_COUNT)]
        best, expected, test = np.mean(
            [(answer.best.value, answer.expected.value, answer.test.value) for answer in answers], axis=0
        )
        means.append((best, expected, test, expected - test))
        print_row(Path(name).stem, *(f"{value:.3f}" for value in means[-1]))
    print_row("mean", *(f"{value:.3f}" for value in np.mean(means, axis=0)))


def run_entities_benchmark(arguments):
    print_header("grouped table", "studies", "expected loss", "loss on new entities", "intervals that cover it")
    for kind in ("random labels", "unequal sizes, any name", "regression, integer codes"):
        results = run_seeds(make_entity_table, kind, arguments.seeds)
        covered_count = results["truth"].between(results["low"], results["high"]).sum()
        print_row(kind, len(results), results["expected"].mean(), results["truth"].mean(), covered_count)


def run_drift_benchmark(arguments):
    print_header("drifting table", "studies", "median expected loss", "median loss in the next period", "median ratio")
    for kind in ("random walk", "trend and season", "rotating class boundary", "panel of stores"):
        results = run_seeds(make_drifting_table, kind, arguments.seeds)
        ratio = (results["expected"] / results["truth"]).median()
        print_row(kind, len(results), results["expected"].median(), results["truth"].median(), ratio)


BENCHMARKS = {
    "noise": run_noise_benchmark,
    "tables": run_tables_benchmark,
    "entities": run_entities_benchmark,
    "drift": run_drift_benchmark,
}

if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, help="run one benchmark")
    parser.add_argument("--seeds", type=int, default=SEED_COUNT, help="studies for each kind of synthetic table")
    arguments = parser.parse_args()
    for name, benchmark in BENCHMARKS.items():
        if arguments.only in (None, name):
            benchmark(arguments)
