"""Tables whose relevant columns are known. Each `make_` function draws a `Table` from `rng`."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import DATA_DIRECTORY, load_table
from sklearn.datasets import make_classification, make_friedman1

ROW_COUNT = 300
load_cached_table = cache(load_table)


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray  # integers for classification
    relevant_count: int  # the relevant columns come first
    groups: np.ndarray | None = None
    times: np.ndarray | None = None


def make_real_table(name, copy_count, rng, directory=DATA_DIRECTORY):
    """Sample rows of a real table and append row-shuffled copies, which keep its types and correlations."""
    X, y = load_cached_table(directory, name)
    rows = rng.permutation(len(y))[:ROW_COUNT]
    orders = [rows, *(rng.permutation(rows) for _ in range(copy_count))]
    copies = pd.concat([X.iloc[order].reset_index(drop=True) for order in orders], axis=1, ignore_index=True)
    return Table(copies, y.to_numpy()[rows], X.shape[1])


def draw_correlated_noise(rng, column_count, row_count=ROW_COUNT):
    """Return normal columns in blocks of five with a correlation of 0.8."""
    factors = rng.normal(size=(row_count, column_count // 5)).repeat(5, axis=1)
    return 0.8**0.5 * factors + 0.2**0.5 * rng.normal(size=factors.shape)


def append_noise(rng, X, y):
    return Table(pd.DataFrame(np.hstack([X, draw_correlated_noise(rng, 45)])), y, X.shape[1])


def make_thin_linear_table(rng):
    X = rng.normal(size=(ROW_COUNT, 15))
    return append_noise(rng, X, X @ rng.uniform(0.5, 1.5, 15) + 3 * rng.normal(size=ROW_COUNT))


def make_logistic_table(rng):
    X = rng.normal(size=(ROW_COUNT, 10))
    return append_noise(rng, X, (X @ rng.uniform(0.4, 1.2, 10) + rng.logistic(size=ROW_COUNT) > 0).astype(int))


def make_friedman_table(rng):
    return append_noise(rng, *make_friedman1(ROW_COUNT, 5, noise=2, random_state=rng.integers(2**31)))


def make_interaction_table(rng):
    X = rng.normal(size=(ROW_COUNT, 5))
    logits = 2 * np.sign(X[:, 0] * X[:, 1]) + 2 * X[:, 2] * X[:, 3] + X[:, 4]
    return append_noise(rng, X, (logits + rng.logistic(size=ROW_COUNT) > 0).astype(int))


def make_cluster_table(rng):
    """Return a small Madelon: clusters on the corners of a hypercube, and linear combinations of its axes."""
    params = {"n_informative": 5, "n_redundant": 5, "n_clusters_per_class": 8, "random_state": rng.integers(2**31)}
    return append_noise(rng, *make_classification(ROW_COUNT, 10, class_sep=1.5, **params))


def make_mixed_noise(rng):
    X = pd.DataFrame(np.hstack([draw_correlated_noise(rng, 20), rng.lognormal(0, 2, (ROW_COUNT, 10))]))
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.03, 0.4], X.shape[1]))
    for level_count in (2, 3, 10, 50, 150):
        X[f"text_{level_count}"] = pd.Categorical(rng.integers(level_count, size=ROW_COUNT))
        X[f"rare_{level_count}"] = 1.0 * (rng.random(ROW_COUNT) < 1 / level_count)
    return Table(X, (rng.random(ROW_COUNT) < rng.choice([0.05, 0.5])).astype(int), 0)


def make_wide_noise(rng):
    return Table(pd.DataFrame(draw_correlated_noise(rng, 1000, 60)), rng.lognormal(size=60), 0)


def make_grouped_noise(rng, group_count=60):
    """Return columns that range from constant within a group to independent, and a target with a group effect."""
    groups = rng.integers(group_count, size=ROW_COUNT)
    X = pd.DataFrame(
        rng.normal(size=(group_count, 40))[groups] + rng.normal(size=(ROW_COUNT, 40)) * np.r_[:4].repeat(10)
    )
    X["text"] = pd.Categorical(rng.integers(8, size=group_count)[groups])
    X["rare"] = 1.0 * (rng.random(group_count) < 0.15)[groups]
    y = rng.normal(size=group_count)[groups]
    return Table(X, (y > 0.5).astype(int) if rng.random() < 0.5 else y + rng.normal(size=ROW_COUNT) / 2, 0, groups)


def make_random_walks(rng):
    walks = rng.normal(size=(ROW_COUNT, 41)).cumsum(axis=0) + rng.normal(size=(ROW_COUNT, 41)) * rng.choice([0, 2], 41)
    X, y = pd.DataFrame(walks[:, 1:]), walks[:, 0]
    X["text"] = pd.Categorical(walks[:, 1] // 3)
    return Table(X, (y > np.median(y)).astype(int) if rng.random() < 0.5 else y, 0, times=np.arange(float(ROW_COUNT)))


REAL_TABLES = {
    "diabetes": partial(make_real_table, "sklearn:diabetes", 4),
    "breast_cancer": partial(make_real_table, "sklearn:breast_cancer", 1),
    "credit_approval": partial(make_real_table, "suite/credit_approval.csv.gz", 3),
    "qsar_biodeg": partial(make_real_table, "suite/qsar_biodeg.csv.gz", 1),
    "cpu_act": partial(make_real_table, "suite/cpu_act.csv.gz", 2),
}
SYNTHETIC_TABLES = {
    "thin linear": make_thin_linear_table,
    "logistic": make_logistic_table,
    "Friedman 1": make_friedman_table,
    "interactions": make_interaction_table,
    "clusters": make_cluster_table,
}
NOISE_TABLES = {
    "mixed types": make_mixed_noise,
    "60 × 1,000": make_wide_noise,
    "60 groups": make_grouped_noise,
    "8 groups": partial(make_grouped_noise, group_count=8),
    "random walks": make_random_walks,
}
