import json

import numpy as np
from numpy.testing import assert_array_equal

from fstrack.artifacts.trial import read_trial_files, render_trial_files
from fstrack.records.result import DataSummary
from fstrack.records.trial import Candidate, Selection, Trial


def test_wide_ranking_omits_unranked_features_and_round_trips():
    mean_rank, mean_score = np.full((2, 5_000), np.nan)
    mean_rank[[70, 8, 900]], mean_score[[70, 8]] = [1, 2, 3], [9.5, 4]
    selection = Selection(mean_rank, mean_score, (np.array([8, 70]),))
    trial = Trial(0, Candidate("cmim", 2, "svm"), "complete", selection=selection)
    data = DataSummary(10, [f"x{index}" for index in range(5_000)], "regression", {}, "y")
    files = render_trial_files(trial, data)
    assert files["ranking.csv"].count(b"\n") == 5  # the header, the ranked features and the last feature
    restored = read_trial_files(json.loads(files["trial.json"]), "run", files.__getitem__, data).selection
    assert_array_equal(restored.mean_rank, mean_rank)
    assert_array_equal(restored.mean_score, mean_score)
