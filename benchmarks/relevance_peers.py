"""Boruta and ipss with their documented settings, on one thread."""

import json
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor


def encode_table(X):
    """Return category codes and median-imputed numbers, since neither peer accepts text or missing values."""
    X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column).astype(float)
    return X.fillna(X.median()).to_numpy()


def run_boruta(X, y, seed, fdr):
    from boruta import BorutaPy

    forest = RandomForestRegressor() if y.dtype.kind == "f" else RandomForestClassifier(class_weight="balanced")
    return BorutaPy(forest.set_params(max_depth=5), n_estimators="auto", random_state=seed).fit(X, y).support_


def run_ipss(X, y, seed, fdr):
    from ipss import ipss

    np.random.seed(seed)  # ipss uses the global generator
    q_values = ipss(X, y)["q_values"]
    return np.array([q_values[index] <= fdr for index in range(X.shape[1])])


PEERS = {"Boruta": run_boruta, "ipss": run_ipss}


def load_peer_result(cache_directory, peer, table, seed, fdr):
    """Return the peer's selection mask and CPU seconds on `table`, computing them unless `seed` is cached."""
    path = cache_directory / f"{peer}-{seed}.json"
    if not path.exists():
        X, start_time = encode_table(table.X), time.process_time()
        mask = PEERS[peer](X, table.y, seed, fdr)
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([mask.tolist(), time.process_time() - start_time]))
    mask, seconds = json.loads(path.read_text())
    return np.array(mask), seconds
