"""The suite of real tables: its two halves, its splits and the losses on held-out rows. Imports no fstrack module."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

TEST_FRACTION = 0.3
MIN_PROBABILITY = 1e-6
# Every other table in the order of the suite's index, which is sorted by task and size.
HALVES = {
    "tuning": "credit_approval ilpd phoneme jm1 coupon credit_card_default anneal yeast myocardial theorem_proving "
    "communities_crime cpu_act california_housing pcmac lung",
    "report": "cylinder_bands qsar_biodeg polish_bankruptcy online_shoppers hr_job_change bank_marketing cmc "
    "steel_plates student_dropout airfoil abalone bike_sharing arcene fbis",
}


def split_table(directory, name, seed):
    """Return the training and the test rows of a table, whose label is the column `target`."""
    table = pd.read_csv(Path(directory, "suite", f"{name}.csv.gz"))
    strata = table["target"] if is_classification(table) else None
    return train_test_split(table, test_size=TEST_FRACTION, random_state=seed, stratify=strata)


def is_classification(table):
    return not pd.api.types.is_numeric_dtype(table["target"])


def compute_losses(y_true, y_pred, probabilities=None, classes=None):
    """Return the error and the log loss, or the RMSE. The columns of `probabilities` are `classes`."""
    y_true, y_pred = np.asarray(y_true), np.asarray(y_pred)
    if probabilities is None:
        return {"loss": float(np.sqrt(np.mean((y_true - y_pred) ** 2)))}
    likelihoods = (np.asarray(probabilities) * (y_true[:, None] == np.asarray(classes))).sum(1)
    log_loss = -np.log(np.maximum(likelihoods, MIN_PROBABILITY)).mean()
    return {"loss": float(np.mean(y_true != y_pred)), "log_loss": float(log_loss)}


class ScoreCache:
    """Results by key in a JSON file, so that a peer runs once. Without a `path` they stay in memory."""

    def __init__(self, path):
        self.path = path
        self.results = json.loads(path.read_text()) if path and path.exists() else {}

    def get_or_compute(self, key, compute):
        if key not in self.results:
            self.results[key] = compute()
            if self.path:
                lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(self.results.items()))
                self.path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return self.results[key]
