"""Builders of predictions, trials and leaderboards, without fitting a model."""

import numpy as np

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.records.result import DataSummary
from fstrack.records.study import StudyInfo
from fstrack.records.trial import Candidate, Predictions, Trial, ValidationIndex


def make_index(y, n_classes=2, fold_count=5, group_size=1):
    rows = np.arange(len(y))
    folds, positive = rows * fold_count // len(y), 1 if n_classes == 2 else None
    return ValidationIndex(rows, folds, rows * 0, rows // group_size, np.asarray(y), n_classes, positive)


def make_binary_predictions(index, logits):
    probabilities = 1 / (1 + np.exp(-logits))
    return Predictions(index, (logits > 0).astype(int), np.column_stack([1 - probabilities, probabilities]), True)


def make_trial(number, error, selector="anova", k=3, model="svm", params=None, **fields):
    fields.setdefault("fold_scores", error + 0.01 * np.random.default_rng(abs(number)).normal(size=5))
    candidate = Candidate(selector, k, model, params or {})
    return Trial(number, candidate, "complete", {"error": error, "error_se": 0.02}, **fields)


def make_leaderboard(trials, **fields):
    data = DataSummary(100, list("abcdefghi"), "classification", {"no": 50, "yes": 50}, "y", "yes")
    return Leaderboard(StudyInfo(data, "error", False, test_train_ratio=0.25, **fields), trials)
