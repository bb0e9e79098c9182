"""Synthetic records, for testing the store without running a search."""

from contextlib import contextmanager
from dataclasses import fields, is_dataclass

import numpy as np

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.analysis.result import build_answer
from fstrack.records.result import DataSummary
from fstrack.records.study import RefitResult, StudyInfo, StudyLocation, StudyResult
from fstrack.records.trial import Candidate, ClassResults, Predictions, Selection, Trial, ValidationIndex
from fstrack.tracking.process_writer import MlflowWriter

ROW_COUNT = 12
INFO = StudyInfo(DataSummary(ROW_COUNT, ["a", "b", "c"], "classification", {"n": 6, "y": 6}, "t", "y"), "error", False)
ROWS = np.arange(ROW_COUNT)
VALIDATION_INDEX = ValidationIndex(ROWS, ROWS // 6, ROWS * 0, ROWS, ROWS % 2, 2, 1)


def make_trial(number, **overrides):
    generator = np.random.default_rng(number)
    probability = generator.random(ROW_COUNT)
    y_pred = (probability > 0.5).astype(np.int64)
    errors = y_pred != VALIDATION_INDEX.y_true
    scores = np.column_stack([1 - probability, probability])
    curves = np.sort(generator.random((2, 2, 101)))
    values = {
        "candidate": Candidate("anova", 2, "svm", {"C": number + 0.5}, {"svm.C": 0.5}, {"bins": 4}, 0.5),
        "state": "complete",
        "metrics": {"error": float(errors.mean()), "error_se": 0.1},
        "fold_scores": errors.reshape(2, -1).mean(axis=1),
        "predictions": Predictions(VALIDATION_INDEX, y_pred, scores, True),
        "selection": Selection(np.array([1.0, 2.5, 2.5]), np.array([3, np.nan, 1]), (ROWS[:2], ROWS[:3:2])),
        "classes": ClassResults(np.full((2, 2), 3), *generator.random((10, 2)), *curves),
        "start_time": 1_700_000_000.0 + 10 * number,
        "end_time": 1_700_000_007.0 + 10 * number,
    }
    return Trial(number, **values | overrides)


def make_result(trials, **overrides):
    answer = build_answer(Leaderboard(INFO, trials), RefitResult())
    return StudyResult(INFO, trials, answer, **{"key": "key"} | overrides)


@contextmanager
def open_writer(name="study", uri=None, experiment=None):
    """Yield a writer and its stored state, and close it as a study does."""
    writer = MlflowWriter(StudyLocation(uri, experiment, "test", name), lambda: False)
    try:
        yield writer, writer.open()
    except BaseException as error:
        writer.close(error)
        raise
    writer.close()


def write_study(trial_count=3, name="study", uri=None, experiment=None, **overrides):
    """Create or resume a study with the trial numbers below `trial_count`, and return its logged result."""
    with open_writer(name, uri, experiment) as (writer, _):
        trials = {trial.number: trial for trial in writer.read_trials()}
        writer.start(INFO, {"metric": "error"}, f"trials = {trial_count}")
        for number in sorted(set(range(trial_count)) - set(trials)):
            trials[number] = make_trial(number)
            writer.log_trial(trials[number])
        return writer.log_result(make_result([trials[number] for number in sorted(trials)], **overrides))


def assert_records_equal(actual, expected):
    if is_dataclass(expected):
        for field in fields(expected):
            assert_records_equal(getattr(actual, field.name), getattr(expected, field.name))
    else:
        np.testing.assert_equal(actual, expected)
        assert getattr(actual, "dtype", None) == getattr(expected, "dtype", None)
