import json

import numpy as np
import pytest

from fstrack.analysis.leaderboard import Leaderboard, find_improving_trials
from fstrack.analysis.result import build_answer
from fstrack.records.notice import Notice
from fstrack.records.result import Answer
from fstrack.records.serialization import from_json, to_json
from fstrack.records.study import RefitResult, StudyInfo
from fstrack.records.trial import Predictions, Trial
from tests.analysis.builders import make_index, make_leaderboard, make_trial


def test_leaderboard_breaks_ties_by_feature_count():
    rows = [(9, 0.3), (7, 0.1 + 0.2), (3, 0.315), (3, 0.31), (1, 0.33)]
    leaderboard = make_leaderboard([make_trial(number, error, k=k) for number, (k, error) in enumerate(rows)])
    assert (leaderboard.best_trial.number, leaderboard.simplest_trial.number) == (1, 3)
    assert [trial.number for trial in leaderboard.tied_trials] == [1, 0, 3, 2]


def test_infeasible_trial_is_not_eligible():
    leaderboard = make_leaderboard([make_trial(0, 0.3), make_trial(1, 0.1, is_feasible=False), make_trial(2, 0.2)])
    assert leaderboard.best_trial.number == 2
    assert [trial.number for trial in find_improving_trials(leaderboard.eligible_trials, leaderboard.metric)] == [0, 2]


@pytest.mark.parametrize(
    ("validation", "expected"),
    [
        ("stratified 10-fold", "on new rows (95%"),
        ("5-fold forward in 'date'", "on new rows that come later in 'date' (95%"),
        ("stratified 10-fold grouped by 'patient_id', 2 times", "on new rows from unseen groups of 'patient_id' (95%"),
    ],
)
def test_headline_describes_validation_scheme(validation, expected):
    y = np.arange(40) % 2
    trials = [make_trial(0, 0, predictions=Predictions(make_index(y), y))]
    verdict = build_answer(make_leaderboard(trials, validation=validation), RefitResult(threshold=0.99)).verdict
    assert expected in verdict[0]
    assert "0.9900 or more, which was set in advance; the scores above use the same threshold" in verdict[-1]


def test_custom_objective_json_has_empty_pipeline_fields():
    trials = [Trial(x, None, "complete", {"value": x * x}, objective_params={"x": x}) for x in range(25)]
    info = StudyInfo(None, "value", False, custom_objective=True, notices=[Notice("code", "Message.")])
    result = json.loads(to_json(build_answer(Leaderboard(info, trials), RefitResult())))
    assert [result["best"][key] for key in ("selector", "k", "model", "params")] == ["", 0, "", {"x": 0}]
    assert (result["data"]["rows"], result["expected"], result["importance"]) == (0, None, {"x": 1})
    assert (result["notices"], result["notice_codes"]) == (["Message."], ["code"])


def test_format_1_answer_parses_without_added_fields():
    leaderboard = make_leaderboard([make_trial(0, 0.3, "none", 9), make_trial(1, 0.2)])
    stored = json.loads(to_json(build_answer(leaderboard, RefitResult())))
    del stored["ranking"], stored["uncompared_selectors"], stored["notice_codes"]
    del stored["selection_gain"]["selection_won"], stored["selection_gain"]["same_params"]
    answer = from_json(Answer, json.dumps(stored))
    assert (answer.selection_gain.gain, answer.notice_codes) == (pytest.approx(0.1), [])
