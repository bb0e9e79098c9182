import time
from concurrent.futures import CancelledError, Future
from typing import ClassVar

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from fstrack.search.cancellation import CancellationToken
from fstrack.search.prediction_store import PredictionStore
from fstrack.search.runner import TrialRunner
from fstrack.search.workers import start_worker_pool
from tests import tables
from tests.runs import make_plan


class CountingClassifier(GaussianNB):
    fit_shapes: ClassVar[list] = []

    def fit(self, X, y):
        self.fit_shapes.append(X.shape)
        return super().fit(X, y)


@pytest.fixture
def runner():
    CountingClassifier.fit_shapes.clear()
    X, y = tables.make_synthetic_data(400)
    plan = make_plan(X, y, models=CountingClassifier(), selectors="anova,fscore", prune=True)
    with start_worker_pool(plan.settings, plan.context) as pool:
        yield TrialRunner(plan, pool)


def run_trial(runner, selector, k, token=None, reference_trial=None):
    candidate = runner.plan.space.make_candidate({"model": "CountingClassifier", "selector": selector, "k": k})
    return runner.run_trial(0, candidate, token or CancellationToken(), reference_trial)


def test_selectors_that_agree_share_their_fits(runner):
    first, second = (run_trial(runner, selector, 2) for selector in ("anova", "fscore"))
    assert first.metrics == second.metrics
    assert CountingClassifier.fit_shapes == [(360, 2)] * 10


def test_clearly_worse_trial_is_pruned_before_its_last_fold(runner):
    trial = run_trial(runner, "anova", 1, reference_trial=run_trial(runner, "anova", 2))
    assert trial.state == "pruned"
    assert CountingClassifier.fit_shapes.count((360, 1)) == len(trial.fold_scores) < 10


def test_cancelled_token_starts_no_fit(runner):
    token = CancellationToken()
    runner.cancel_trials(token)
    with pytest.raises(CancelledError):
        run_trial(runner, "anova", 2, token.create_child())
    assert CountingClassifier.fit_shapes == []


def test_child_token_has_its_own_deadline():
    token = CancellationToken(time.monotonic() - 1)
    assert (token.stop_reason, token.create_child(extra_seconds=60).stop_reason) == ("timeout", None)
    assert not token.wait_for(Future())


def test_predictions_past_the_memory_limit_are_memory_mapped(runner):
    trial = run_trial(runner, "anova", 2)
    assert PredictionStore().add_trial(trial).predictions.scores is trial.predictions.scores
    stored = PredictionStore(max_bytes=0).add_trial(trial).predictions
    assert not np.shares_memory(stored.scores, trial.predictions.scores)
    assert runner.plan.scorer.score(stored).metrics == runner.plan.scorer.score(trial.predictions).metrics
